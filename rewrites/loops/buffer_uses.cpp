#include "rewrites/loops/buffer_uses.hpp"

#include <algorithm>
#include <ranges>

#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/hazards.hpp"

namespace fw::rewrites {

using namespace ir;

BufferUseAnalysis::BufferUseAnalysis(const Function& program)
    : program_(program), uses_(program.values.size()) {
  for (const OpId nest : program.body().ops) {
    if (program[nest].code != Opcode::nest) continue;
    program.walk(program[nest].regions[0], [&](OpId id) {
      const Op& op = program[id];
      if (find_access_index(op.code) && op.code != Opcode::index) {
        uses_[to_index(op.operands[0])].push_back({nests_.size(), id});
      }
    });
    nests_.push_back(nest);
  }
}

namespace {

/// The elements that a `load` or a `store` accesses, or that a `fetch` or a `store_at` may.
std::optional<Footprint> find_footprint(const Function& program, const Op& op) {
  Footprint footprint{program.type(get_accessed_value(op)), get_access(op)};
  const std::size_t rank = footprint.access.strides.size();
  footprint.type.shape = pad_shape(footprint.type.shape, rank);
  if (op.code == Opcode::load || op.code == Opcode::store) return footprint;
  if (op.code == Opcode::store_at) {
    const std::int64_t element_bytes = size_of(footprint.type.dtype);
    return Footprint{{footprint.type.dtype, {get_attribute(op, {Opcode::store_at, "length"})}},
                     {footprint.access.offset, {element_bytes}}};
  }
  if (op.code != Opcode::fetch || rank == Dims::capacity) return std::nullopt;
  footprint.type.shape.push_back(get_table_length(op));
  footprint.access.strides.push_back(get_table_step(op));
  return footprint;
}

/// Whether `read` loads only the element that `write` then stores, `distance` bytes past the start of its
/// buffer.
bool reads_stored_element(const Function& program, const Op& read, const Op& write, std::int64_t distance) {
  if (read.code != Opcode::load || write.code != Opcode::store) return false;
  const Type& written = program.type(write.operands[1]);
  const Nest nest = Nest::decode(program[program[write.parent].owner].attributes);
  for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
    // A partial result's stride counts tiles, so no read can match it.
    if (nest.reduced[axis] != 0 && nest.tile[axis] < nest.extents[axis] && !varies_along(written.shape, axis))
      return false;
  }
  Access access = get_access(write);
  access.offset += distance;
  return get_access(read) == access && size_of(program.dtype(read.result())) == size_of(written.dtype);
}

}  // namespace

bool BufferUseAnalysis::may_overwrite(const BufferUse& store, ValueId buffer) const {
  return std::ranges::all_of(
      std::views::reverse(get_uses(buffer)) |
          std::views::take_while([&](const BufferUse& use) { return use.nest >= store.nest; }),
      [&](const BufferUse& use) {
        return use.nest == store.nest &&
               reads_stored_element(program_, program_[use.op], program_[store.op], 0);
      });
}

bool BufferUseAnalysis::clobbers_read(const BufferUse& use, ValueId buffer, std::int64_t distance) const {
  const Op& write = program_[use.op];
  if (!writes_buffer(write.code)) return false;
  const std::optional<Footprint> written = find_footprint(program_, write);
  return std::ranges::any_of(get_uses(buffer), [&](const BufferUse& other) {
    const Op& read = program_[other.op];
    if (other.nest < use.nest ||
        (other.nest == use.nest && reads_stored_element(program_, read, write, distance)))
      return false;
    const std::optional<Footprint> footprint = find_footprint(program_, read);
    return !written || !footprint || footprint->overlaps(*written, distance);
  });
}

bool BufferUseAnalysis::may_fail_after(std::size_t nest) const {
  // An operation on 0-d values runs before the loops, and so before the first store.
  const auto fails_in_loops = [&](OpId id) {
    const Op& op = program_[id];
    return can_fail(program_, op) && !program_.shape(op.result()).empty();
  };
  // A call that overwrites an input cannot be cancelled, so no loop after that may be long.
  const auto has_long_loop = [&](OpId id) {
    bool found = false;
    program_.walk(program_[id].regions[0], [&](OpId inner) {
      const Op& op = program_[inner];
      found = found || (op.code == Opcode::while_ &&
                        (may_exceed_iteration_limit(op) ||
                         estimate_cycles(program_, op) > CostModel::max_uncancellable_loop_cycles));
    });
    return found;
  };
  const std::span remaining_nests = std::span(nests_).subspan(nest);
  return std::ranges::any_of(program_[program_[nests_[nest]].regions[0]].ops, fails_in_loops) ||
         std::ranges::any_of(remaining_nests.subspan(1),
                             [&](OpId later) { return can_fail(program_, program_[later]); }) ||
         std::ranges::any_of(remaining_nests, has_long_loop);
}

}  // namespace fw::rewrites
