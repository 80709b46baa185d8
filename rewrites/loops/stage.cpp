// Operand packing. Copies a transposed, strided or short broadcast operand to dense scratch memory, one tile
// at a time, so that the kernel's loads are contiguous.
//
//   nest {tile=[1000,1000]} {                nest {tile=[128,512]} {
//     %v = load %x {strides=[4,4000]}   =>     %s = stage %x {strides=[4,4000]}
//   }                                          %v = load %s {strides=[2112,4]}
//                                            }
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <unordered_map>

#include "ir/nest.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// The loads to pack in one nest.
struct StagingPlan {
  Nest nest;  // after the rewrite
  std::vector<OpId> loads;
  std::int64_t period = 0;  // if not 0, the last two axes are merged
};

bool is_staged(const Function& program, const Op& load) {
  return program.get_producer(load.operands[0], Opcode::stage) != nullptr;
}

/// Merges a short inner axis with the next one if only broadcast operands prevent that. Those operands are
/// packed as periodic patterns.
std::optional<StagingPlan> plan_periodic_staging(const Function& program, const Op& op) {
  StagingPlan staging{Nest::decode(op.attributes)};
  Nest& nest = staging.nest;
  if (nest.rank() < 2 || std::ranges::count(nest.reduced, 1) > 0) return std::nullopt;
  const std::size_t inner = nest.rank() - 1;
  const std::size_t outer = inner - 1;
  staging.period = nest.extents[inner];
  if (staging.period > CostModel::max_pattern_elements ||
      nest.extents[outer] < CostModel::min_pattern_row_count || nest.unrolled[outer] != 0) {
    return std::nullopt;
  }
  bool is_legal = true;
  program.walk(op.regions[0], [&](OpId id) {
    const Op& nested = program[id];
    is_legal = is_legal && nested.code != Opcode::stack && nested.code != Opcode::scan &&
               nested.code != Opcode::stage;
    if (!find_access_index(nested.code)) return;
    const Dims strides = get_access(nested).strides;
    if (static_cast<std::uint64_t>(strides[outer]) ==
        static_cast<std::uint64_t>(strides[inner]) * staging.period)
      return;
    const bool is_periodic = std::count(strides.begin(), strides.end() - 1, 0) == std::ssize(strides) - 1;
    is_legal = is_legal && is_periodic && nested.code == Opcode::load;
    staging.loads.push_back(id);
  });
  if (!is_legal || staging.loads.empty()) return std::nullopt;
  nest.extents[outer] *= staging.period;
  for (Dims* list : {&nest.extents, &nest.reduced, &nest.unrolled}) list->pop_back();
  nest.tile = nest.extents;
  return staging;
}

/// For a load with a long stride along the vectorised axis, an outer axis along which it is contiguous and
/// that is long enough to tile.
std::optional<std::size_t> find_contiguous_axis(const Nest& nest, const Dims& strides, std::int64_t size) {
  const std::size_t vector_axis = nest.get_vector_axis();
  if (nest.extents[vector_axis] < CostModel::min_transposed_extent ||
      std::abs(strides[vector_axis]) <= CostModel::max_short_extent * size) {
    return std::nullopt;
  }
  for (std::size_t axis = 0; axis < vector_axis; ++axis) {
    if (strides[axis] != 0 && std::abs(strides[axis]) < CostModel::contiguous_stride_limit_bytes &&
        nest.extents[axis] >= CostModel::min_transposed_extent)
      return axis;
  }
  return std::nullopt;
}

/// Tiles `outer_axis` and the vectorised axis, with `bytes` to copy per element. Returns false if the tiles
/// would be too large: the tile extent of a reduced axis determines the order of its sums and must not
/// change.
bool choose_tiles(Nest& nest, std::size_t outer_axis, std::int64_t bytes, const CostModel& cost_model) {
  const std::size_t vector_axis = nest.get_vector_axis();
  for (std::size_t axis = 0; axis < vector_axis; ++axis) {
    if (axis == outer_axis) continue;
    if (nest.reduced[axis] != 0 && nest.tile[axis] > 1) return false;
    nest.tile[axis] = 1;
  }
  const std::int64_t tile_elements =
      std::max(cost_model.get_packed_tile_bytes(nest.extents.product(), bytes) / bytes,
               CostModel::min_packed_tile_elements);
  constexpr std::int64_t unit = CostModel::packed_tile_alignment_elements;
  const auto fit_other_extent = [&](std::size_t other) {
    return std::max(tile_elements / nest.tile[other] / unit * unit, unit);
  };
  const auto side =
      static_cast<std::int64_t>(std::min(std::bit_floor(static_cast<std::uint64_t>(std::sqrt(tile_elements))),
                                         CostModel::max_packed_tile_extent));
  if (nest.reduced[outer_axis] == 0)
    nest.tile[outer_axis] = std::min(nest.extents[outer_axis],
                                     nest.reduced[vector_axis] != 0 ? fit_other_extent(vector_axis) : side);
  if (nest.reduced[vector_axis] == 0)
    nest.tile[vector_axis] = std::min(nest.extents[vector_axis], fit_other_extent(outer_axis));
  return nest.tile[outer_axis] >= CostModel::min_packed_tile_row_count &&
         nest.tile[outer_axis] <= cost_model.get_max_packed_tile_bytes() / bytes / nest.tile[vector_axis];
}

/// Packs transposed operands, and operands that every row reads again, which become dense and cache-line
/// aligned.
std::optional<StagingPlan> plan_tiled_staging(const Function& program, const Op& op,
                                              const CostModel& cost_model) {
  StagingPlan staging{Nest::decode(op.attributes)};
  Nest& nest = staging.nest;
  const std::size_t vector_axis = nest.get_vector_axis();
  std::int64_t row_count = 1;
  for (std::size_t axis = 0; axis < vector_axis; ++axis) row_count *= nest.tile[axis];
  if (row_count < CostModel::min_packing_reuse_count) return std::nullopt;

  std::optional<std::size_t> outer_axis;
  std::int64_t tile_bytes = 0;  // per element of a tile
  std::int64_t row_bytes = 0;
  for (const OpId id : program[op.regions[0]].ops) {
    const Op& load = program[id];
    if (load.code != Opcode::load || is_staged(program, load)) continue;
    const Dims strides = get_access(load).strides;
    const std::int64_t size = size_of(program.dtype(load.result()));
    const auto is_zero = [](std::int64_t stride) { return stride == 0; };
    if (!std::all_of(strides.begin() + vector_axis + 1, strides.end(), is_zero)) continue;
    const std::optional<std::size_t> axis = find_contiguous_axis(nest, strides, size);
    const bool is_reused =
        std::all_of(strides.begin(), strides.begin() + vector_axis, is_zero) &&
        (std::abs(strides[vector_axis]) > size ||
         (strides[vector_axis] == size && row_count >= CostModel::min_aligning_reuse_count));
    if (axis && outer_axis.value_or(*axis) == *axis) {
      outer_axis = axis;
      tile_bytes += size;
    } else if (is_reused && nest.tile[vector_axis] >= CostModel::min_packed_row_elements &&
               row_bytes + nest.tile[vector_axis] * size <= cost_model.get_max_packed_row_bytes()) {
      row_bytes += nest.tile[vector_axis] * size;
    } else {
      continue;
    }
    staging.loads.push_back(id);
  }
  if (staging.loads.empty()) return std::nullopt;
  if (outer_axis && !choose_tiles(nest, *outer_axis, tile_bytes, cost_model)) return std::nullopt;
  return staging;
}

class StagingRewriter : public Rewriter {
 public:
  StagingRewriter(const Function& program, const std::unordered_map<const Op*, StagingPlan>& plans)
      : Rewriter(program, Hoisting::off), plans_(plans) {}

 private:
  [[nodiscard]] bool merges_axes() const { return staging_ != nullptr && staging_->period != 0; }

  [[nodiscard]] Type convert_type(const Type& type) const override {
    Type result = type;
    if (merges_axes() && !type.shape.empty()) {
      const bool varies = type.shape.back() != 1 || type.shape[type.shape.size() - 2] != 1;
      result.shape.pop_back();
      result.shape.back() = varies ? staging_->nest.extents.back() : 1;
    }
    return result;
  }

  void rewrite(const Op& op) override {
    if (const auto plan = plans_.find(&op); plan != plans_.end()) {
      staging_ = &plan->second;
      const RegionId body = clone_region(op.regions[0], Hoisting::off);
      builder().inherit_origin(op);
      builder().create(Opcode::nest, {}, {}, staging_->nest.encode(), {body});
      staging_ = nullptr;
      return;
    }
    if (staging_ == nullptr || !find_access_index(op.code)) {
      clone(op);
      return;
    }
    Op changed = op;
    if (merges_axes()) changed.attributes.erase(changed.attributes.end() - 2);
    if (std::ranges::count(staging_->loads, &op, [&](OpId id) { return &old()[id]; }) > 0) {
      redirect_load(changed);
    } else {
      clone(changed);
    }
  }

  /// Only this load reads the copy. The builder merges the copy with an equal one that dominates it.
  void redirect_load(const Op& load) {
    const Type type = convert_type(old().type(load.result()));
    const Dims strides = get_access(load).strides;
    Type copy{type.dtype};
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      copy.shape.push_back(strides[axis] == 0 ? 1 : staging_->nest.tile[axis]);
    }
    // Rows are padded to an odd number of cache lines, so that a column maps to different cache sets.
    const std::int64_t elements_per_line = cache_line_bytes / size_of(type.dtype);
    std::int64_t& pitch = copy.shape[staging_->nest.get_vector_axis()];
    pitch = merges_axes() ? staging_->period : (divide_up(pitch, elements_per_line) | 1) * elements_per_line;

    Attributes attributes = load.attributes;
    attributes.insert(attributes.begin(), staging_->period);
    const ValueId staged = builder().emit(Opcode::stage, get_mapped(load.operands), copy, attributes);
    Access access{0, c_strides(copy.shape, copy.dtype)};
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (copy.shape[axis] == 1) access.strides[axis] = 0;
    }
    map(load.result(), builder().emit(Opcode::load, {staged}, type, access.encode()));
  }

  const std::unordered_map<const Op*, StagingPlan>& plans_;
  const StagingPlan* staging_ = nullptr;
};

}  // namespace

int stage(Function& function, const Context& context) {
  std::unordered_map<const Op*, StagingPlan> plans;
  int staged = 0;
  for (const OpId id : function.body().ops) {
    const Op& op = function[id];
    if (op.code != Opcode::nest || is_small_piece(op)) continue;
    if (const Nest nest = Nest::decode(op.attributes); nest.band != 0 || nest.sequential_axes != 0) continue;
    std::optional<StagingPlan> staging = plan_periodic_staging(function, op);
    if (!staging) staging = plan_tiled_staging(function, op, context.get_cost_model());
    if (!staging) continue;
    staged += static_cast<int>(staging->loads.size());
    plans.emplace(&op, std::move(*staging));
  }
  if (staged > 0) function = StagingRewriter(function, plans).run();
  return staged;
}

}  // namespace fw::rewrites
