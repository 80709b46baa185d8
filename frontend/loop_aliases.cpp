// Aliases in a loop that is not unrolled. Its body runs once, on a placeholder for each carried variable, and
// `leave_loop` then relates the placeholders to the arrays that they stand for.
#include <algorithm>
#include <unordered_map>

#include "frontend/aliases.hpp"

namespace fw::frontend {

void AliasAnalysis::enter_loop(bool is_untyped) {
  Dependency control = loops_.empty() ? Dependency::none : loops_.back().control;
  if (is_untyped) control = emitter_.get_dependencies().add_loop_node(control);
  loops_.push_back({++clock_, control});
}

bool AliasAnalysis::prepare_loop_node(Array& buffer) {
  if (!analyzes_dependencies_) return false;
  const auto loop = std::ranges::upper_bound(loops_, buffer.created_at, {}, &OpenLoop::start);
  if (loop == loops_.end()) return false;
  if (std::exchange(buffer.loop_start, loop->start) != loop->start)
    buffer.written = emitter_.get_dependencies().add_loop_node(buffer.written);
  return true;
}

Value AliasAnalysis::add_placeholder(Value current, const Value& initial) {
  current.is_ndarray = initial.is_ndarray;
  if (!current.is(Value::Kind::unknown) && !is_mutable_array(emitter_, current)) return current;
  current = add_base(current, {});
  arrays_.back().may_be_scalar = current.is_known() && (emitter_.get_rank(initial) == 0 || initial.weak);
  return current;
}

/// Returns the buffers that each entry may occupy after one or more iterations.
std::vector<AliasAnalysis::Buffers> AliasAnalysis::find_later_buffers(std::span<const CarriedValue> carried) {
  std::unordered_map<Storage, std::size_t> entries;
  for (std::size_t entry = 0; entry < carried.size(); ++entry)
    entries.emplace(carried[entry].current.storage, entry);
  std::vector<Buffers> results(carried.size());
  for (std::size_t entry = 0; entry < carried.size(); ++entry) {
    std::vector<bool> is_visited(carried.size());
    for (std::vector<std::size_t> worklist{entry}; !worklist.empty() && step_count_ <= max_step_count;) {
      Buffers next;
      collect_buffers(carried[worklist.back()].next, next);
      worklist.pop_back();
      ++step_count_;
      unite_buffers(results[entry], next);
      for (const Storage buffer : next) {
        const auto source = entries.find(buffer);
        if (source == entries.end() || is_visited[source->second]) continue;
        is_visited[source->second] = true;
        collect_buffers(carried[source->second].initial, results[entry]);
        worklist.push_back(source->second);
      }
    }
  }
  return results;
}

/// Whether the body may access `buffers`, which entry `index` may occupy, other than through that entry.
bool AliasAnalysis::is_shared_in_loop(std::span<const CarriedValue> carried, std::size_t index,
                                      const Buffers& buffers, Time loop_start) {
  const auto is_read_in_loop = [&](Storage storage) {
    return get_array(storage).created_at < loop_start && get_array(storage).read_at >= loop_start;
  };
  if (std::ranges::any_of(buffers, is_read_in_loop)) return true;
  // Entries that only exchange distinct arrays stay distinct.
  for (const auto member : {&CarriedValue::initial, &CarriedValue::next}) {
    std::unordered_map<Storage, int> entry_counts;
    for (const CarriedValue& entry : carried) {
      if (entry.current.storage == Storage::unshared) continue;
      Buffers occupied;
      collect_buffers(entry.*member, occupied);
      step_count_ += 1 + occupied.size();
      for (const Storage buffer : occupied) {
        const bool is_relevant =
            buffer == carried[index].current.storage || std::ranges::binary_search(buffers, buffer);
        if (is_relevant && ++entry_counts[buffer] > 1) return true;
      }
    }
  }
  return false;
}

bool AliasAnalysis::leave_loop(std::span<CarriedValue> carried, bool runs_at_least_once, Dependency control) {
  DependencyGraph& graph = emitter_.get_dependencies();
  const OpenLoop loop = loops_.back();
  if (analyzes_dependencies_) graph.add_back_edge(loop.control, control);
  const std::vector<Buffers> later_buffers = find_later_buffers(carried);
  std::vector<Buffers> all_buffers = later_buffers;
  std::vector<bool> is_written;
  for (std::size_t index = 0; index < carried.size(); ++index) {
    collect_buffers(carried[index].initial, all_buffers[index]);
    is_written.push_back(may_be_written(carried[index].current));
    if (is_written.back() && carried[index].result.is_known() && step_count_ <= max_step_count &&
        is_shared_in_loop(carried, index, all_buffers[index], loop.start)) {
      throw_conflict();
    }
  }
  // Such an entry is the same array in every iteration, so the loop's result is that array's new contents.
  const auto is_one_array = [&](const CarriedValue& entry) {
    return entry.result.is(Value::Kind::array) && entry.initial.storage != Storage::unshared &&
           entry.next.storage == entry.current.storage && entry.initial.dtype == entry.result.dtype &&
           emitter_.get_shape(entry.initial) == emitter_.get_shape(entry.result);
  };
  for (std::size_t index = 0; index < carried.size(); ++index) {
    const CarriedValue& entry = carried[index];
    if (!is_written[index] || is_one_array(entry)) continue;
    record_write(all_buffers[index],
                 graph.join(get_array(entry.current.storage).written,
                            analyzes_dependencies_ ? Dependency::none : entry.result.dependency));
  }
  for (std::size_t index = 0; index < carried.size() && analyzes_dependencies_; ++index) {
    if (carried[index].current.storage == Storage::unshared) continue;
    for (const Storage buffer : all_buffers[index]) {
      if (get_array(buffer).written_at > loop.start)
        graph.add_back_edge(carried[index].current.dependency, get_array(buffer).written);
    }
  }
  loops_.pop_back();

  bool has_uncertain_aliases = false;
  for (std::size_t index = 0; index < carried.size(); ++index) {
    CarriedValue& entry = carried[index];
    entry.result.storage = Storage::unshared;
    if (is_one_array(entry)) {
      // The result of the loop already equals the initial value where the guard is false.
      if (is_written[index]) store_contents(entry.initial, entry.result, Value::from_bool(true));
      entry.result.storage = entry.initial.storage;
      entry.result.is_ndarray = entry.initial.is_ndarray;
    } else if (entry.result.is(Value::Kind::unknown) || is_mutable_array(emitter_, entry.result)) {
      entry.result = add_base(entry.result, runs_at_least_once ? later_buffers[index] : all_buffers[index]);
      has_uncertain_aliases = has_uncertain_aliases || !all_buffers[index].empty();
    }
  }
  return has_uncertain_aliases;
}

}  // namespace fw::frontend
