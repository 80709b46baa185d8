#include "driver/shape_pattern.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace fw::driver {
namespace {

/// The largest difference between extents that share a symbol.
constexpr std::int64_t max_symbol_offset = 4;
constexpr std::size_t max_symbol_count = 8;
/// Bounds the elements and the bytes of an operand, so that larger placeholders overflow nothing.
constexpr std::int64_t max_operand_size = std::int64_t{1} << 31;
constexpr std::int64_t placeholder_distance = std::int64_t{1} << 50;

/// How the magnitude of a stride follows from that of the next inner axis.
enum class StrideKind : std::uint8_t {
  detached,  ///< It is `stride_value`, and the axis is not nested: it is broadcast, or its extent is 1.
  constant,  ///< It is `stride_value`.
  multiple,  ///< It is the inner stride times `stride_value`.
  pitch,     ///< It is the inner stride times the sum of the inner extent and `stride_value`.
};

/// One axis in a pattern's key, which lists each operand's axes by ascending stride.
struct AxisPattern {
  static constexpr std::size_t word_count = 3;

  static AxisPattern decode(const std::int64_t* words) {
    return {words[0] & 0xff,
            words[0] >> 8 & 0xff,
            static_cast<StrideKind>(words[0] >> 16 & 0xff),
            words[0] >> 24 != 0,
            words[1],
            words[2]};
  }

  void append_to(Key& key) const {
    key.push_back(axis | symbol_number << 8 | std::to_underlying(stride_kind) << 16 |
                  (is_reversed ? 1 << 24 : 0));
    key.push_back(extent_offset);
    key.push_back(stride_value);
  }

  std::int64_t axis = 0;
  std::int64_t symbol_number = 0;  ///< The symbol's index plus 1, or 0 for a constant extent.
  StrideKind stride_kind = StrideKind::detached;
  bool is_reversed = false;
  std::int64_t extent_offset = 0;  ///< The extent minus its symbol.
  std::int64_t stride_value = 0;
};

/// Returns the symbol's index plus 1, or 0 for a constant. Adds a symbol if none is near `extent`.
std::int64_t assign_symbol(std::int64_t extent, Dims& symbol_values) {
  if (extent < ShapePattern::min_symbol_value) return 0;
  for (std::size_t index = 0; index < symbol_values.size(); ++index) {
    if (std::abs(extent - symbol_values[index]) <= max_symbol_offset)
      return static_cast<std::int64_t>(index) + 1;
  }
  if (symbol_values.size() == max_symbol_count) return 0;
  symbol_values.push_back(extent);
  return std::ssize(symbol_values);
}

/// An axis of extent 1 precedes another of the same stride.
Dims sort_axes_innermost_first(const View& view) {
  const auto get_sort_key = [&](std::int64_t axis) {
    return std::pair(std::abs(view.strides[axis]), view.shape[axis]);
  };
  Dims axes;
  for (std::int64_t axis = std::ssize(view.shape); axis-- > 0;) {
    axes.push_back(axis);
    for (std::size_t index = axes.size() - 1; index > 0 && get_sort_key(axis) < get_sort_key(axes[index - 1]);
         --index)
      std::swap(axes[index], axes[index - 1]);
  }
  return axes;
}

bool append_axis_patterns(const View& view, Key& key, Dims& symbol_values) {
  std::int64_t element_count = 1;
  std::int64_t inner_stride = 0;
  std::int64_t inner_extent = 0;
  bool has_symbolic_inner_extent = false;
  bool has_symbolic_inner_stride = false;
  for (const std::int64_t axis : sort_axes_innermost_first(view)) {
    const std::int64_t extent = view.shape[axis];
    const std::int64_t stride = std::abs(view.strides[axis]);
    if (extent == 0 || extent > max_operand_size || stride > max_operand_size) return false;
    element_count *= extent;
    if (element_count > max_operand_size || stride * extent > max_operand_size) return false;
    AxisPattern pattern{.axis = axis,
                        .symbol_number = assign_symbol(extent, symbol_values),
                        .is_reversed = view.strides[axis] < 0,
                        .stride_value = stride};
    pattern.extent_offset =
        extent - (pattern.symbol_number != 0 ? symbol_values[pattern.symbol_number - 1] : 0);
    const std::int64_t gap_bytes = stride - inner_stride * inner_extent;
    if (stride == 0 || (extent == 1 && gap_bytes < 0)) {
      pattern.append_to(key);
      continue;
    }
    if (gap_bytes < 0) return false;
    if (has_symbolic_inner_extent && gap_bytes <= max_symbol_offset * inner_stride &&
        (gap_bytes == 0 || gap_bytes % inner_stride == 0)) {
      pattern.stride_kind = StrideKind::pitch;
      pattern.stride_value = gap_bytes == 0 ? 0 : gap_bytes / inner_stride;
    } else if (has_symbolic_inner_stride && stride % inner_stride == 0) {
      pattern.stride_kind = StrideKind::multiple;
      pattern.stride_value = stride / inner_stride;
    } else {
      pattern.stride_kind = StrideKind::constant;
    }
    pattern.append_to(key);
    inner_stride = stride;
    inner_extent = extent;
    has_symbolic_inner_extent = pattern.symbol_number != 0;
    has_symbolic_inner_stride = pattern.stride_kind != StrideKind::constant;
  }
  return true;
}

}  // namespace

PlaceholderOperands::PlaceholderOperands(const Operands& operands, std::vector<View> layouts) {
  for (std::size_t index = 0; index < operands.size(); ++index) {
    std::size_t first_index = 0;
    while (operands[first_index].data != operands[index].data) ++first_index;
    View& view = layouts[index];
    view.data = reinterpret_cast<void*>((first_index + 1) * placeholder_distance);
    if (index >= operands.arguments.size()) {
      outputs_.push_back(operands[index].is_omitted() ? operands[index] : view);
    } else {
      const Argument& argument = operands.arguments[index];
      arguments_.push_back(argument.is_number() ? argument
                           : argument.donated() ? Argument::donate(view)
                                                : Argument(view));
    }
  }
}

bool ShapePattern::assign_from_call(const Signature& signature, const Operands& operands) {
  signature.write_key(key, Signature::ShapeEncoding::rank);
  symbol_values = {};
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (!operands[index].shape.empty() && !append_axis_patterns(operands[index], key, symbol_values))
      return false;
  }
  return !symbol_values.empty();
}

std::optional<PlaceholderOperands> ShapePattern::make_operands(const Operands& operands,
                                                               const Dims& values) const {
  std::vector<View> layouts;
  const std::int64_t* words = key.data() + key.size();
  for (std::size_t index = 0; index < operands.size(); ++index)
    words -= AxisPattern::word_count * layouts.emplace_back(operands[index]).shape.size();
  for (View& view : layouts) {
    std::int64_t inner_stride = 0;
    std::int64_t inner_extent = 0;
    for (std::size_t count = 0; count < view.shape.size(); ++count, words += AxisPattern::word_count) {
      const AxisPattern pattern = AxisPattern::decode(words);
      const std::int64_t extent =
          pattern.extent_offset + (pattern.symbol_number != 0 ? values[pattern.symbol_number - 1] : 0);
      std::int64_t stride = pattern.stride_value;
      if (pattern.stride_kind == StrideKind::multiple) stride *= inner_stride;
      if (pattern.stride_kind == StrideKind::pitch)
        stride = inner_stride * (inner_extent + pattern.stride_value);
      view.shape[pattern.axis] = extent;
      view.strides[pattern.axis] = pattern.is_reversed ? -stride : stride;
      if (pattern.stride_kind == StrideKind::detached) continue;
      if (stride < inner_stride * inner_extent) return std::nullopt;
      inner_stride = stride;
      inner_extent = extent;
    }
  }
  return PlaceholderOperands(operands, std::move(layouts));
}

}  // namespace fw::driver
