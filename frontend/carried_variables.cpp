#include "frontend/carried_variables.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "frontend/affine_access.hpp"

namespace fw::frontend {

Value CarriedVariables::make_placeholder(const Value& initial) {
  if (initial.is(Value::Kind::tuple)) {
    std::vector<Value> items;
    for (const Value& item : initial.items) items.push_back(make_placeholder(item));
    return emitter_.pack_items(std::move(items)).as_list(initial.is_list);
  }
  if (!initial.is_numeric())
    return initial.is(Value::Kind::unknown) || !initial.is_given() ? initial : Value();
  Value placeholder = emitter_
                          .make_array_value(emit_placeholder(emitter_.get_builder(),
                                                             {initial.dtype, emitter_.get_shape(initial)}))
                          .as_weak(initial.weak)
                          .with_labels(initial.labels);
  placeholder.is_ndarray = initial.is_ndarray;
  placeholder.is_predicated = initial.is_predicated;
  return has_updates_ ? aliases_.add_array_of_unknown_layout(placeholder) : placeholder;
}

void CarriedVariables::add_variable(const Value& initial, const Value& placeholder, const Value& next,
                                    bool is_live) {
  const bool has_placeholder = !placeholder.is(Value::Kind::unbound) && !placeholder.is(Value::Kind::unknown);
  const bool keeps_type = emitter_.have_same_type(placeholder, next) &&
                          (emitter_.get_rank(next) > 0 || placeholder.is_ndarray == next.is_ndarray);
  if (has_placeholder && !keeps_type && !next.is(Value::Kind::unknown))
    verdict_ = std::max(verdict_, Verdict::peel_iteration);
  if (!next.is(Value::Kind::tuple)) return entries_.push_back({initial, placeholder, next, is_live});
  const bool has_items = has_placeholder && keeps_type;
  for (const auto& [index, item] : std::views::enumerate(next.items))
    add_variable(has_items ? initial.items[index] : Value(), has_items ? placeholder.items[index] : Value(),
                 item, is_live);
}

void CarriedVariables::mark_used_entries(ir::ValueId iteration) {
  const ir::Function& graph = emitter_.get_builder().function();
  std::unordered_set<ir::ValueId> used_values;
  for (const ir::Op& op : graph.ops | std::views::drop(ir::to_index(graph[iteration].op))) {
    used_values.insert_range(op.operands);
    for (const ir::RegionId region : op.regions) used_values.insert_range(graph[region].yields);
  }
  for (const auto* list : {&entries_, &arrays_}) {
    for (const Entry& entry : *list) used_values.insert(entry.next.id);
  }
  for (Entry& entry : entries_) {
    entry.is_mutable = entry.placeholder.is(Value::Kind::array) && aliases_.may_be_written(entry.placeholder);
    entry.is_used = entry.is_mutable ||
                    (entry.placeholder.is(Value::Kind::array) && used_values.contains(entry.placeholder.id));
  }
}

void CarriedVariables::mark_mutable_entries() {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (Entry& entry : entries_) {
      const auto receives_array = [&](const Entry& other) {
        return other.is_mutable && aliases_.may_share_memory(other.next, entry.placeholder);
      };
      if (entry.is_used && !entry.is_mutable && std::ranges::any_of(entries_, receives_array))
        has_changed = entry.is_mutable = true;
    }
  }
}

bool CarriedVariables::overlaps_written_array(const Value& value, const Entry* own) const {
  return std::ranges::any_of(arrays_, [&](const Entry& array) {
    return &array != own && array.is_written() && aliases_.may_share_memory(value, array.initial);
  });
}

CarriedVariables::Verdict CarriedVariables::check_aliases(const Entry& entry) {
  const auto is_shared = [&](Value Entry::* member) {
    return std::ranges::any_of(entries_, [&](const Entry& other) {
      return &other != &entry && other.is_used && aliases_.may_share_memory(other.*member, entry.*member);
    });
  };
  if (overlaps_written_array(entry.next)) return Verdict::reject;
  if (overlaps_written_array(entry.initial)) return Verdict::peel_iteration;
  if (!entry.is_mutable) return Verdict::accept;
  if (!aliases_.owns_memory(entry.next) || entry.next.storage < first_traced_storage_ ||
      is_shared(&Entry::next))
    return Verdict::reject;
  const auto is_read_otherwise = [&](const Entry& array) {
    return aliases_.may_share_memory(array.initial, entry.initial);
  };
  // The loop forgets an array that no variable keeps, so nothing outside the loop may refer to it.
  const bool is_kept = !find_origin(entry, INT64_MAX).age;
  const bool is_exclusive = aliases_.owns_memory(entry.initial) && !is_shared(&Entry::initial) &&
                            std::ranges::none_of(arrays_, is_read_otherwise) &&
                            (is_kept || entry.initial.storage >= first_loop_storage_);
  return is_exclusive ? Verdict::accept : Verdict::peel_iteration;
}

CarriedVariables::Verdict CarriedVariables::check_iteration(ir::ValueId iteration) {
  for (const AliasAnalysis::TracedArray& array : aliases_.get_traced_arrays())
    arrays_.push_back({array.original, array.placeholder, aliases_.read(array.placeholder)});
  for (const Entry& array : arrays_) {
    if (!array.initial.is(Value::Kind::array) || overlaps_written_array(array.initial, &array))
      return Verdict::reject;
  }
  if (verdict_ != Verdict::accept) return verdict_;
  mark_used_entries(iteration);
  mark_mutable_entries();
  for (const Entry& entry : entries_) {
    if (entry.is_used) verdict_ = std::max(verdict_, check_aliases(entry));
  }
  return verdict_;
}

void CarriedVariables::declare_values(LoopOutliner& outliner) {
  // What depends on an unknown value is never a result.
  const auto declare_entry = [&](Entry& entry, bool is_carried) {
    const ir::ValueId initial = emitter_.to_term(entry.initial).id;
    if (!is_carried || !entry.next.is_known()) return outliner.add_invariant(entry.placeholder.id, initial);
    entry.result_index = outliner.add_carried(initial, entry.placeholder.id, emitter_.to_term(entry.next).id);
  };
  for (Entry& array : arrays_) declare_entry(array, array.is_written());
  for (Entry& entry : entries_) {
    if (entry.is_used) declare_entry(entry, true);
  }
  for (Entry& entry : entries_) {
    const bool is_outer_array =
        entry.next.storage != Storage::unshared && entry.next.storage < first_traced_storage_;
    if (!entry.is_used && entry.is_live && entry.next.is(Value::Kind::array) && !is_outer_array)
      entry.result_index = outliner.add_carried(ir::no_value, ir::no_value, entry.next.id);
  }
}

const CarriedVariables::Entry* CarriedVariables::find_source(const Entry& entry) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& other) {
    return other.placeholder.is(Value::Kind::array) && other.placeholder.storage == entry.next.storage;
  });
  return entry.next.storage == Storage::unshared || found == entries_.end() ? nullptr : &*found;
}

CarriedVariables::Origin CarriedVariables::find_origin(const Entry& entry, std::int64_t trip_count) const {
  std::vector<const Entry*> path{&entry};
  while (std::ssize(path) <= trip_count) {
    const Entry* source = find_source(*path.back());
    if (source == nullptr) return {path.back(), std::ssize(path) - 1};
    if (const auto cycle = std::ranges::find(path, source); cycle != path.end())
      return {cycle[(trip_count - (cycle - path.begin())) % (path.end() - cycle)]};
    path.push_back(source);
  }
  return {path.back()};
}

bool CarriedVariables::resolve_storage(Entry& entry, const Origin& origin) {
  const Value& next = origin.entry->next;
  if (!origin.age) {
    if (origin.entry->is_mutable) aliases_.write(origin.entry->initial, entry.result);
    entry.result = origin.entry->initial;
  } else if (next.storage != Storage::unshared && next.storage < first_traced_storage_) {
    entry.result = next;
  } else if (aliases_.owns_memory(next)) {
    aliases_.ensure_storage(entry.result);
    entry.result = new_arrays_.try_emplace({next.storage, *origin.age}, entry.result).first->second;
  } else {
    return next.storage == Storage::unshared;
  }
  return true;
}

std::vector<Value> CarriedVariables::list_possible_aliases(const Value& next) const {
  std::vector<Value> sources{next};
  const bool views_carried_array = std::ranges::any_of(
      entries_, [&](const Entry& entry) { return aliases_.may_share_memory(next, entry.placeholder); });
  for (const auto& [key, array] : new_arrays_) {
    if (views_carried_array || aliases_.may_share_memory(next, {.storage = key.first}))
      sources.push_back(array);
  }
  for (const Entry& entry : entries_) {
    if (views_carried_array && entry.is_used) sources.insert(sources.end(), {entry.initial, entry.next});
  }
  return sources;
}

void CarriedVariables::apply_results(const ir::Values& results, std::int64_t trip_count) {
  for (auto* list : {&arrays_, &entries_}) {
    for (Entry& entry : *list) {
      entry.result = entry.next;
      if (!entry.result_index || emitter_.get_scalar_recorder().is_host_value(entry.next)) continue;
      entry.result.id = results[*entry.result_index];
      entry.result.storage = Storage::unshared;
    }
  }
  for (const Entry& array : arrays_) {
    if (array.is_written()) aliases_.store_contents(array.initial, array.result, Value::from_bool(true));
  }
  std::vector<std::pair<Entry*, const Entry*>> uncertain;
  for (Entry& entry : entries_) {
    const bool is_needed = entry.is_live || entry.is_used;
    const bool is_representable = entry.next.is_numeric() || entry.next.is(Value::Kind::unknown) ||
                                  (entry.next.items.empty() && entry.next.id == ir::no_value);
    if (!is_needed || !is_representable) {
      entry.result = Value::from_kind(is_needed ? Value::Kind::mismatch : Value::Kind::unbound);
    } else if (const Origin origin = find_origin(entry, trip_count); !resolve_storage(entry, origin)) {
      uncertain.emplace_back(&entry, origin.entry);
    }
  }
  for (const auto& [entry, origin] : uncertain)
    entry->result = aliases_.add_possible_alias(entry->result, list_possible_aliases(origin->next));
}

Value CarriedVariables::take_result(const Value& next) {
  if (!next.is(Value::Kind::tuple)) return entries_[taken_count_++].result;
  std::vector<Value> items;
  for (const Value& item : next.items) items.push_back(take_result(item));
  return emitter_.pack_items(std::move(items)).as_list(next.is_list);
}

}  // namespace fw::frontend
