#include "rewrites/loops/stencil_loads.hpp"

#include <cmath>
#include <cstdlib>
#include <optional>
#include <ranges>

#include "rewrites/cost_model.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

std::optional<StencilLoad> match_stencil_load(const Function& program, const Op& base, const Op& load,
                                              std::size_t vector_axis, bool across_rows) {
  if (load.operands[0] != base.operands[0] || program.dtype(load.result()) != program.dtype(base.result()))
    return std::nullopt;
  const Access from = get_access(base);
  const Access to = get_access(load);
  if (from.strides != to.strides) return std::nullopt;
  const std::int64_t size = from.strides[vector_axis];
  const std::int64_t pitch = across_rows ? from.strides[vector_axis - 1] : 0;
  const std::int64_t distance = to.offset - from.offset;
  const std::int64_t rows =
      pitch == 0 ? 0 : std::llround(static_cast<double>(distance) / static_cast<double>(pitch));
  const std::int64_t column_bytes = distance - rows * pitch;
  if (std::abs(rows) > CostModel::max_stencil_offset ||
      std::abs(column_bytes) > CostModel::max_stencil_offset * size || column_bytes % size != 0)
    return std::nullopt;
  return StencilLoad{&base, rows, column_bytes / size};
}

}  // namespace

std::unordered_map<const Op*, StencilLoad> find_stencil_loads(const Function& program, const Op& nest,
                                                              bool across_rows) {
  std::unordered_map<const Op*, StencilLoad> stencil_loads;
  const Nest decoded_nest = Nest::decode(nest.attributes);
  const std::size_t vector_axis = decoded_nest.rank() - 1;
  if (decoded_nest.unrolled[vector_axis] != 0) return stencil_loads;
  std::vector<const Op*> bases;
  for (const OpId id : program[nest.regions[0]].ops) {
    const Op& load = program[id];
    if (load.code != Opcode::load || is_complex(program.dtype(load.result())) ||
        load.attributes.back() != size_of(program.dtype(load.result())))
      continue;
    std::optional<StencilLoad> found;
    for (const Op* base : std::views::reverse(bases) | std::views::take(CostModel::max_stencil_candidates)) {
      if (!found) found = match_stencil_load(program, *base, load, vector_axis, across_rows);
    }
    if (found) {
      stencil_loads.try_emplace(found->base, found->base, 0, 0);
      stencil_loads.emplace(&load, *found);
    } else {
      bases.push_back(&load);
    }
  }
  return stencil_loads;
}

}  // namespace fw::rewrites
