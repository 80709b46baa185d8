#include "frontend/stored_array.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "frontend/emitter.hpp"

namespace fw::frontend {
namespace {

/// Each further iteration between a store and its load is one more carried value.
constexpr std::int64_t max_dependence_distance = 8;
/// Dependence analysis compares all pairs of stores.
constexpr std::size_t max_traced_store_count = 64;

std::int64_t get_trip_count(const ir::Function& function, ir::ValueId counter) {
  return match_counter(function, counter).value_or(LoopCounter()).trip_count;
}

void extend_interval(Interval& interval, Integer step, std::int64_t count) {
  (step < 0 ? interval.low : interval.high) += step * (count - 1);
}

/// Returns the distance between the first and the last index that one iteration accesses.
Integer get_span(const AffineIndex& index, const ir::Shape& shape) {
  Interval interval;
  for (const auto& [step, extent] : std::views::zip(index.steps, shape))
    extend_interval(interval, step, extent);
  return interval.high - interval.low;
}

/// Returns `index` without its step for `counter`: the part that the enclosing loops determine.
std::map<ir::ValueId, std::int64_t> get_outer_steps(const AffineIndex& index, ir::ValueId counter) {
  std::map<ir::ValueId, std::int64_t> steps = index.counter_steps;
  steps.erase(counter);
  return steps;
}

/// Whether the indices along `axis` differ for all iterations of `counter`, within one iteration of the
/// enclosing loops.
bool are_disjoint_along(const ir::Function& function, ir::ValueId counter, const AffineAccess& a,
                        const AffineAccess& b, std::size_t axis) {
  const AffineIndex& first = a.indices[axis];
  const AffineIndex& second = b.indices[axis];
  Interval difference{first.start - second.start, first.start - second.start};
  for (const auto& [step, extent] : std::views::zip(first.steps, a.shape))
    extend_interval(difference, step, extent);
  for (const auto& [step, extent] : std::views::zip(second.steps, b.shape))
    extend_interval(difference, -step, extent);
  extend_interval(difference, first.get_counter_step(counter), get_trip_count(function, counter));
  extend_interval(difference, -second.get_counter_step(counter), get_trip_count(function, counter));
  std::map<ir::ValueId, std::int64_t> outer_steps = get_outer_steps(first, counter);
  for (const auto& [outer, step] : get_outer_steps(second, counter)) outer_steps[outer] -= step;
  for (const auto& [outer, step] : outer_steps)
    extend_interval(difference, step, get_trip_count(function, outer));
  return !difference.contains({});
}

}  // namespace

std::optional<StoredArray> StoredArray::match_stores(ir::Builder& builder, ir::ValueId counter,
                                                     ir::ValueId original, ir::ValueId placeholder,
                                                     ir::ValueId updated) {
  StoredArray array(builder, counter, original);
  for (array.versions_ = {updated}; array.versions_.back() != placeholder;) {
    const std::optional<AffineStore> store = match_store(builder.function(), array.versions_.back());
    if (!store || array.stores_.size() == max_traced_store_count) return std::nullopt;
    array.stores_.push_back(*store);
    array.versions_.push_back(store->base);
  }
  std::ranges::reverse(array.stores_);
  std::ranges::reverse(array.versions_);
  return array;
}

/// Returns by how many iterations `store` precedes the access of `other` to the same elements, or nullopt if
/// they have none in common. It is 0 if neither moves. Throws if they overlap in any other way.
std::optional<std::int64_t> StoredArray::find_distance(const AffineAccess& store,
                                                       const AffineAccess& other) const {
  std::optional<std::int64_t> distance;
  bool is_uniform = store.shape == other.shape;
  for (std::size_t axis = 0; axis < store.indices.size(); ++axis) {
    if (are_disjoint_along(builder_->function(), counter_, store, other, axis)) return std::nullopt;
    const AffineIndex& stored = store.indices[axis];
    const AffineIndex& accessed = other.indices[axis];
    const std::int64_t step = stored.get_counter_step(counter_);
    const std::int64_t offset = stored.start - accessed.start;
    const Integer span = std::max(get_span(stored, store.shape), get_span(accessed, other.shape));
    const bool has_same_steps =
        stored.counter_steps == accessed.counter_steps && (span == 0 || stored.steps == accessed.steps);
    if (!has_same_steps || (step == 0 ? offset != 0 : span >= std::abs(step))) {
      is_uniform = false;
    } else if (step != 0 && offset % step != 0) {
      if (span == 0) return std::nullopt;
      is_uniform = false;
    } else if (step != 0) {
      if (distance && *distance != offset / step) return std::nullopt;
      distance = offset / step;
    }
  }
  if (!is_uniform) throw VectorizationFailure();
  return distance.value_or(0);
}

ir::ValueId StoredArray::get_earlier_value(std::size_t store, std::int64_t distance,
                                           IterationVectorizer& vectorizer) {
  if (distance == 0) return stores_[store].value;
  if (const auto found = earlier_values_.find({store, distance}); found != earlier_values_.end())
    return found->second;
  const ir::ValueId initial =
      emit_load(*builder_, original_, stores_[store].access.fix_iteration(counter_, -distance));
  return earlier_values_[{store, distance}] =
             vectorizer.add_carried(initial, get_earlier_value(store, distance - 1, vectorizer));
}

ir::ValueId StoredArray::resolve_load(const AffineLoad& load, IterationVectorizer& vectorizer) {
  const auto version =
      static_cast<std::size_t>(std::ranges::find(versions_, load.source) - versions_.begin());
  if (version == versions_.size()) return ir::no_value;
  std::size_t latest_store = stores_.size();
  std::int64_t min_distance = INT64_MAX;
  for (std::size_t store = 0; store < stores_.size(); ++store) {
    std::optional<std::int64_t> distance = find_distance(stores_[store].access, load.access);
    if (distance == 0 && store >= version) distance = stores_[store].access.depends_on(counter_) ? -1 : 1;
    if (!distance || *distance < 0 || *distance > min_distance) continue;
    min_distance = *distance;
    latest_store = store;
  }
  if (latest_store == stores_.size()) return emit_load(*builder_, original_, load.access);
  if (min_distance > max_dependence_distance) throw VectorizationFailure();
  return get_earlier_value(latest_store, min_distance, vectorizer);
}

ir::ValueId StoredArray::emit_result(IterationVectorizer& vectorizer) const {
  const ir::Shape shape = builder_->shape(original_);
  ir::ValueId result = original_;
  // Of two stores to an element, the one in the later iteration must be applied last.
  for (std::vector<AffineStore> pending = stores_; !pending.empty();) {
    const auto precedes_others = [&](const AffineStore& store) {
      return std::ranges::none_of(pending, [&](const AffineStore& other) {
        const std::optional<std::int64_t> distance = find_distance(other.access, store.access);
        return distance > 0 || (distance == 0 && &other < &store);
      });
    };
    const auto next = std::ranges::find_if(pending, precedes_others);
    const AffineStore store = *next;  // NOLINT(performance-unnecessary-copy-initialization): it is erased
    pending.erase(next);
    const auto overwrites_store = [&](const AffineStore& other) { return other.access == store.access; };
    if (std::ranges::any_of(pending, overwrites_store)) continue;
    if (store.access.depends_on(counter_)) {
      const AffineAccess access =
          store.access.append_iteration_axis(counter_, get_trip_count(builder_->function(), counter_));
      result = emit_store(*builder_, shape, {result, vectorizer.get_all_iterations(store.value), access});
    } else {
      result =
          emit_store(*builder_, shape, {result, vectorizer.get_last_iteration(store.value), store.access});
    }
  }
  return result;
}

}  // namespace fw::frontend
