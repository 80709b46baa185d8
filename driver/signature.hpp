#pragma once

#include <span>
#include <vector>

#include "abi/overlap.hpp"
#include "driver/cache.hpp"

namespace fw::driver {

/// A call's arrays: the arguments, and then the outputs.
struct Operands {
  std::span<const Argument> arguments;
  std::span<const View> outputs;

  [[nodiscard]] std::size_t size() const { return arguments.size() + outputs.size(); }
  [[nodiscard]] const View& operator[](std::size_t k) const {
    return k < arguments.size() ? arguments[k].view() : outputs[k - arguments.size()];
  }
};

/// All that a plan depends on: the dtypes, shapes and strides of a call's arrays, and the overlaps of those
/// that may be written.
class Signature {
 public:
  /// What a cache key says of each array's shape and strides.
  enum class ShapeEncoding : std::uint8_t {
    exact,
    flat,  ///< Only whether it has any axis.
    rank,
  };

  /// The call must be well formed.
  void assign_from_call(std::int64_t formula_id, const Operands& operands);

  /// Whether the call has this signature, which implies that it is well formed. If so, this stores its
  /// addresses, and otherwise it is invalid until `assign_from_call`.
  [[nodiscard]] bool match_and_rebind(std::int64_t formula_id, const Operands& operands) {
    if (formula_id != formula_id_ || operands.arguments.size() != argument_count_ ||
        operands.size() != arrays_.size())
      return false;
    BoundArray* array = arrays_.data();
    const std::int64_t* axes = axes_.data();
    bool has_moved = false;
    const auto matches = [&](const View& view, const void* data, Role role) {
      const std::size_t rank = view.shape.size();
      if (array->tag != make_tag(view, role) || array->rank != rank || view.strides.size() != rank)
        return false;
      for (std::size_t axis = 0; axis < rank; ++axis, axes += 2) {
        if (axes[0] != view.shape[axis] || axes[1] != view.strides[axis]) return false;
      }
      const auto address = reinterpret_cast<std::int64_t>(data);
      has_moved = std::exchange(array++->address, address) != address || has_moved;
      return data != nullptr || role == Role::omitted;
    };
    bool all_match = true;
    for (const Argument& argument : operands.arguments)
      all_match = all_match && matches(argument.view(), argument.data(), get_role(argument));
    for (const View& output : operands.outputs)
      all_match =
          all_match && (output.writable ? matches(output, output.data, Role::plain)
                                        : output.is_omitted() && matches(output, nullptr, Role::omitted));
    if (all_match && (!has_moved || writers_.empty() || has_same_overlaps())) return true;
    invalidate();
    return false;
  }

  /// Whether arrays overlap only element for element, as a flat plan or a template requires.
  [[nodiscard]] bool has_only_exact_overlaps(const Operands& operands) const;
  void write_key(Key& key, ShapeEncoding encoding) const;

 private:
  enum class Role : std::uint8_t { plain, weak, scalar, donated, omitted };

  struct BoundArray {
    std::int64_t tag;
    std::size_t rank;
    std::int64_t address;
    abi::AddressRange extent_in_memory;  // relative to `address`
  };

  struct ArrayOverlap {
    std::size_t writer;
    std::size_t other;
    std::int64_t distance;

    friend bool operator==(const ArrayOverlap&, const ArrayOverlap&) = default;
  };

  void invalidate() { formula_id_ = -1; }
  static Role get_role(const Argument& argument) {
    if (argument.is_number()) return argument.weak() ? Role::weak : Role::scalar;
    return argument.donated() && argument.view().writable ? Role::donated : Role::plain;
  }
  static std::int64_t make_tag(const View& view, Role role) {
    return static_cast<std::int64_t>(view.dtype) | static_cast<std::int64_t>(role) << 8 |
           (view.swapped ? 1 << 11 : 0);
  }

  template <class Visit>
  void for_each_overlap(Visit visit) const;
  [[nodiscard]] bool has_same_overlaps() const;

  std::int64_t formula_id_ = -1;
  std::size_t argument_count_ = 0;
  std::vector<BoundArray> arrays_;
  std::vector<std::int64_t> axes_;    // an extent and a stride for each
  std::vector<std::size_t> writers_;  // the outputs and the donated arguments
  std::vector<ArrayOverlap> overlaps_;
};

}  // namespace fw::driver
