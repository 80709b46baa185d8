#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "frontend/emitter.hpp"

// `x[mask]` is evaluated lazily. A masked value holds the *full value*, which has the mask's axes in place of
// the compacted axis, and whose elements are arbitrary where the mask is false. Elementwise operations,
// reductions and assignments use the full value. Any other use compacts it.
namespace fw::frontend {

/// A bool array of rank 1 or more, and its position among the axes of a full value.
struct Mask {
  ir::ValueId id = ir::no_value;
  std::size_t trailing_rank = 0;  ///< The number of axes after those of the mask.

  friend bool operator==(const Mask&, const Mask&) = default;
};

inline bool is_masked(const Value& value) { return value.is(Value::Kind::masked); }
inline Mask get_mask(const Value& masked) { return {masked.mask, masked.trailing_rank}; }
/// Whether `value` is masked, or is a tuple with a masked item at any depth.
bool contains_masked(const Value& value);

/// `full_value` is broadcast along the axes of `mask`.
Value make_masked(Emitter& emitter, const Value& full_value, const Mask& mask);
Value get_full_value(const Value& masked);
/// Returns the number of axes before those of the mask, which is the index of the compacted axis.
std::size_t get_leading_rank(Emitter& emitter, const Value& masked);
/// Returns `mask` with trailing axes of extent 1, so that it broadcasts with a full value.
Term emit_aligned_mask(Emitter& emitter, const Mask& mask);
/// Returns the number of true elements of `mask`, as a 0-d int64.
Term emit_mask_count(Emitter& emitter, const Mask& mask);
/// Returns NumPy's `nonzero` of a bool array: a masked index for each axis.
std::vector<Value> emit_nonzero_indices(Emitter& emitter, Term mask);

/// Converts a masked value to an array. With `is_result` the array may only be returned, once.
Value compact_masked(Emitter& emitter, const Value& masked, bool is_result = false);
/// Compacts `value` if it is masked, and the masked items of a tuple.
Value compact_masked_items(Emitter& emitter, const Value& value);

/// Converts a number or an array that broadcasts with the values of `mask` to one that broadcasts with their
/// full values. Returns `nullopt` if it varies along the compacted axis.
std::optional<Value> align_with_mask(Emitter& emitter, const Value& operand, const Mask& mask);
/// Replaces the operands of an elementwise operation with full values, and returns their common mask. If they
/// have none, it compacts them and returns `nullopt`.
std::optional<Mask> align_masked_operands(Emitter& emitter, std::span<Value> operands);
/// Calls the elementwise `operation` with operands that are not masked, and masks its results.
Value apply_under_mask(Emitter& emitter, std::vector<Value> operands,
                       const std::function<Value(std::span<const Value>)>& operation);

/// While it exists, operations on arrays fail only for the elements that `mask` selects.
class MaskScope {
 public:
  MaskScope(Emitter& emitter, const std::optional<Mask>& mask)
      : emitter_(emitter),
        saved_mask_(std::exchange(emitter.element_mask,
                                  mask ? emit_aligned_mask(emitter, *mask).id : emitter.element_mask)) {}
  MaskScope(const MaskScope&) = delete;
  MaskScope& operator=(const MaskScope&) = delete;
  ~MaskScope() { emitter_.element_mask = saved_mask_; }

 private:
  Emitter& emitter_;
  ir::ValueId saved_mask_;
};

}  // namespace fw::frontend
