#include "rewrites/loops/hazards.hpp"

#include <algorithm>

#include "abi/overlap.hpp"

namespace fw::rewrites {

bool Footprint::overlaps(const Footprint& other, std::int64_t distance) const {
  return abi::share_memory(to_view(), other.to_view(), other.access.offset + distance - access.offset);
}

bool Footprint::has_same_elements(const Footprint& other, std::int64_t distance) const {
  const std::size_t rank = std::max(type.shape.size(), other.type.shape.size());
  return access.offset == other.access.offset + distance &&
         size_of(type.dtype) == size_of(other.type.dtype) &&
         get_broadcast_strides(type.shape, access.strides, rank) ==
             get_broadcast_strides(other.type.shape, other.access.strides, rank);
}

bool HazardTracker::is_same_memory(const ir::Type& type, const Location& output,
                                   const Location& input) const {
  return aliases_input(output.buffer) &&
         std::ranges::any_of(aliases_.at(output.buffer), [&](const auto& alias) {
           return alias.first == input.buffer &&
                  Footprint{type, input.access}.has_same_elements({type, output.access}, alias.second);
         });
}

void HazardTracker::add_use(const ir::Type& type, const Location& location, const Use& use) {
  uses_[location.buffer].emplace(use.time, std::pair(use, Footprint{type, location.access}));
}

void HazardTracker::remove_base_read(ir::ValueId buffer, const ir::Op& update) {
  auto& uses = uses_[buffer];
  const auto is_base_read = [&](const auto& entry) {
    return entry.second.first.user == &update && entry.second.first.kind == Use::Kind::base_read;
  };
  const auto found = std::find_if(uses.rbegin(), uses.rend(), is_base_read);
  if (found != uses.rend()) uses.erase(std::next(found).base());
}

bool HazardTracker::may_write(const ir::Op& update, const ir::Type& type, const Location& target,
                              std::size_t time) const {
  const Footprint written{type, target.access};
  const auto has_no_hazard = [&](ir::ValueId buffer, std::int64_t distance) {
    const auto uses = uses_.find(buffer);
    return uses == uses_.end() ||
           std::all_of(uses->second.lower_bound(time), uses->second.end(), [&](const auto& entry) {
             const auto& [use, footprint] = entry.second;
             if (use.kind == Use::Kind::base_read && use.user == &update) return true;
             if (use.kind == Use::Kind::elementwise_read && use.time == time &&
                 update.code == ir::Opcode::insert && footprint.has_same_elements(written, distance))
               return true;
             return !footprint.overlaps(written, distance);
           });
  };
  return has_no_hazard(target.buffer, 0) &&
         (!aliases_input(target.buffer) ||
          std::ranges::all_of(aliases_.at(target.buffer),
                              [&](const auto& alias) { return has_no_hazard(alias.first, alias.second); }));
}

}  // namespace fw::rewrites
