#include "frontend/compaction.hpp"

#include <algorithm>

#include "abi/alignment.hpp"
#include "abi/nest.hpp"
#include "frontend/arrays.hpp"

namespace fw::frontend {
namespace {

/// A tile is the work of one task.
constexpr std::int64_t min_compaction_tile_elements = 1 << 14;
constexpr std::int64_t max_compaction_tile_count = 256;

/// Counts the true elements in each of `tile_count` tiles of `tile_extent` along axis 0, from `start`.
ir::ValueId count_tile_elements(ir::Builder& builder, ir::ValueId mask, std::int64_t start,
                                std::int64_t tile_count, std::int64_t tile_extent) {
  const ir::Shape& shape = builder.shape(mask);
  ir::ViewMap tiles{{tile_count, tile_extent}, {start}, {tile_extent}, {0}, {{0, 1, 1}}};
  ir::Attributes reduced_axes{1};
  for (const std::int64_t extent : std::span(shape).subspan(1)) {
    reduced_axes.push_back(std::ssize(tiles.shape));
    tiles.start.push_back(0);
    tiles.step.push_back(1);
    tiles.axis.push_back(std::ssize(tiles.shape));
    tiles.shape.push_back(extent);
  }
  const DType dtype = tiles.shape.product() / tile_count <= INT32_MAX ? DType::int32 : DType::int64;
  const ir::ValueId terms = builder.cast(builder.view(mask, tiles.canonicalize()), dtype);
  const ir::ValueId counts = builder.reduce(ir::Opcode::reduce_sum, {terms}, reduced_axes).front();
  return builder.reshape(builder.cast(counts, DType::int64), {tile_count});
}

/// Returns the number of true elements before each tile, and then their total.
ir::ValueId compute_tile_offsets(ir::Builder& builder, ir::ValueId mask, std::int64_t tile_extent) {
  const std::int64_t extent = builder.shape(mask)[0];
  const ir::Type type{DType::int64, {abi::divide_up(extent, tile_extent) + 1}};
  const ir::ValueId zero = builder.integer(DType::int64, 0);
  ir::ValueId counts = zero;
  const auto count_tiles = [&](std::int64_t first_tile, std::int64_t tile_count, std::int64_t length) {
    const ir::ValueId values =
        count_tile_elements(builder, mask, first_tile * tile_extent, tile_count, length);
    counts = builder.insert(counts, type.shape, values, {{tile_count}, {first_tile + 1}, {1}, {0}});
  };
  count_tiles(0, extent / tile_extent, tile_extent);
  if (extent % tile_extent != 0) count_tiles(extent / tile_extent, 1, extent % tile_extent);
  const ir::ValueId previous = builder.open({&type, 1}).front();
  return builder.scan({zero}, builder.close({builder.apply(ir::Opcode::add, {previous, counts})}), 0).front();
}

}  // namespace

Term emit_compaction(Emitter& emitter, Term mask, Term value, ir::Shape result_shape, bool is_result) {
  ir::Builder& builder = emitter.get_builder();
  const std::int64_t element_count = builder.shape(mask.id).product();
  std::int64_t& row_count = *std::ranges::find(result_shape, -1);
  row_count = 1;
  const std::int64_t row_length = result_shape.product();
  row_count = element_count / row_length;
  if (element_count == 0) return {&emitter, builder.reshape(value.id, result_shape)};
  // A view that only adds unit axes may become a copy, which would access all elements.
  // So would interleaving the components of a complex result.
  is_result =
      is_result && !is_complex(value.get_dtype()) && &row_count == result_shape.begin() && row_count > 1;
  ir::Shape shape;
  for (const std::int64_t extent : builder.shape(mask.id)) {
    if (extent != 1) shape.push_back(extent);
  }
  if (shape.empty()) shape.push_back(1);
  require_rank(emitter, shape.size() + 1);
  const ir::ValueId selector = builder.reshape(mask.id, shape);

  const std::int64_t tile_count =
      std::clamp<std::int64_t>(element_count / min_compaction_tile_elements, 1, max_compaction_tile_count);
  const std::int64_t tile_extent = std::min(
      shape[0],
      abi::round_up(abi::divide_up(shape[0], tile_count), shape.size() == 1 ? abi::max_band_lanes : 1));
  const ir::ValueId offsets = compute_tile_offsets(builder, selector, tile_extent);
  const ir::ValueId total = builder.view(offsets, {{}, {builder.shape(offsets)[0] - 1}, {0}, {-1}});
  const std::vector<Value> probed = emitter.get_prober().probe_values({offsets, total});

  const std::int64_t length =
      is_result ? element_count : require_constant_integer(emitter, probed[1], "a length");
  const ir::ValueId elements =
      builder.emit(ir::Opcode::compact, {selector, builder.reshape(value.id, shape), probed[0].id},
                   {value.get_dtype(), {length}}, {tile_extent});
  row_count = length / row_length;
  const ir::ValueId result = builder.reshape(elements, result_shape);
  if (is_result) emitter.get_prober().set_result_length(result, probed[1]);
  return {&emitter, result};
}

}  // namespace fw::frontend
