#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/accessors.hpp"
#include "ir/reduction.hpp"

namespace fw::ir {

/// Whether operations may be hoisted out of the region in which they are built.
enum class Hoisting : std::uint8_t {
  on,   ///< An operation that cannot fail moves to the outermost region that has all its operands.
  off,  ///< Operations stay, as in a fused group, or in a branch whose purpose is to skip them.
};

/// Builds a function, with common subexpression elimination: an operation equal to one in scope is reused.
/// Constants, inputs and views are hoisted as far as their operands allow, regardless of `Hoisting`.
class Builder {
 public:
  [[nodiscard]] const Function& function() const { return function_; }
  [[nodiscard]] const Type& type(ValueId value) const { return function_.type(value); }
  [[nodiscard]] DType dtype(ValueId value) const { return function_.dtype(value); }
  [[nodiscard]] const Shape& shape(ValueId value) const { return function_.shape(value); }

  /// Sets the source offset of the operations that are built from now on.
  void set_source_offset(SourceOffset source_offset) { source_offset_ = source_offset; }
  /// Operations built from now on have the source offset, the error site and the piece of `op`.
  void inherit_origin(const Op& op) {
    source_offset_ = op.source_offset;
    error_site_ = op.error_site;
    piece_ = op.piece;
  }
  void set_piece(std::uint32_t piece) { piece_ = piece; }

  /// Builds any operation, with explicit result types. `regions` must be closed.
  OpId create(Opcode code, Values operands, std::span<const Type> results, Attributes attributes = {},
              std::vector<RegionId> regions = {});
  /// Like `create`, for an operation with one result.
  ValueId emit(Opcode code, Values operands, const Type& result, Attributes attributes = {});

  ValueId input(std::int64_t index, const Type& type, const Dims& strides);
  ValueId constant_bits(DType dtype, std::uint64_t bits);
  /// Builds a constant: `value` is rounded to a float `dtype`, or wrapped to an integer `dtype`.
  ValueId integer(DType dtype, std::int64_t value);
  /// Builds a constant: `value` is rounded to the float `dtype`.
  ValueId real(DType dtype, double value);
  ValueId boolean(bool value) { return constant_bits(DType::boolean, value ? 1 : 0); }
  ValueId index(const Shape& shape, Access access);

  /// Builds an elementwise operation, comparison or math function, and infers its type from `operands`.
  ValueId apply(Opcode code, Values operands, Attributes attributes = {});
  /// Builds a conversion, or returns `value` if it has the dtype `to` already.
  ValueId convert(Opcode code, ValueId value, DType to, Attributes attributes = {});
  ValueId cast(ValueId value, DType dtype) { return convert(Opcode::cast, value, dtype); }
  ValueId bitcast(ValueId value, DType dtype) { return convert(Opcode::bitcast, value, dtype); }
  ValueId where(ValueId condition, ValueId if_true, ValueId if_false) {
    return apply(Opcode::where, {condition, if_true, if_false});
  }
  /// Builds a `copy`, or returns `value` if it has the shape `to` already.
  ValueId broadcast_to(ValueId value, const Shape& to);

  /// Folds a view of a view or of an `index`, and returns `value` if `map` is the identity.
  ValueId view(ValueId value, const ViewMap& map);
  ValueId gather(ValueId table, ValueId index);
  /// Returns the elements of `value` in C order with the shape `to`: a view, of a `reshape` if axes merge.
  ValueId reshape(ValueId value, const Shape& to);
  /// Returns `base`, broadcast to `shape`, with `value` at the injective view `map`, to which it broadcasts.
  ValueId insert(ValueId base, const Shape& shape, ValueId value, const ViewMap& map);
  /// `base` broadcasts to `length`, and `index` and `value` with each other.
  ValueId scatter(ValueId base, std::int64_t length, ValueId index, ValueId value, Opcode combine);
  /// `body` is closed. Its arguments have the types of the results.
  Values scan(const Values& initial, RegionId body, std::int64_t axis);
  Values reduce(Opcode code, Values operands, Attributes axes, ReductionOrder order = ReductionOrder::any);

  /// Opens a region inside the current one, and returns its arguments.
  Values open(std::span<const Type> arguments = {}, Hoisting hoisting = Hoisting::on);
  /// Closes the current region. The caller may pass it to an operation, or discard it.
  RegionId close(Values yields);
  [[nodiscard]] RegionId get_current_region() const { return open_regions_.back().region; }

  Values if_(ValueId condition, RegionId then_region, RegionId else_region, bool rare = false);
  Values while_(ValueId condition, const Values& initial, RegionId body, std::int64_t max_trip_count,
                std::int64_t limit);

  /// Returns the function. The builder must not be used afterwards.
  Function finish(Values results);

 private:
  struct OpenRegion {
    RegionId region;
    std::uint32_t min_depth;  // An operation that is built here is not hoisted above this depth.
  };
  static constexpr std::uint32_t closed_depth = UINT32_MAX;

  [[nodiscard]] RegionId select_region(Opcode code, const Values& operands) const;
  [[nodiscard]] ValueId skip_broadcast(ValueId value) const;
  [[nodiscard]] Shape broadcast_shapes(const Values& values) const;

  Function function_;
  SourceOffset source_offset_ = no_source_offset;
  std::uint32_t error_site_ = 0;
  std::uint32_t piece_ = 0;
  std::vector<OpenRegion> open_regions_{{body_region, 0}};
  std::vector<std::uint32_t> depths_{0};  // By region; `closed_depth` once it is closed.
  std::unordered_multimap<std::size_t, OpId> cse_table_;
};

}  // namespace fw::ir
