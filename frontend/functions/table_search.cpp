// Branchless searches of a sorted table. A chain of dependent gathers is bound by their latency, so each
// method avoids gathers: a short table needs none, and many keys share a table of buckets.
#include <algorithm>
#include <array>
#include <limits>

#include "frontend/functions/index_maps.hpp"
#include "frontend/functions/tables.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// The longest table that is searched by comparisons alone.
constexpr std::int64_t max_linear_search_length = 24;
/// The number of evenly spaced elements of a longer table that every key is compared with. These comparisons
/// cost less than the first four gathers of a binary search, which they replace.
constexpr std::int64_t search_pivot_count = 15;

/// With this many buckets for each element, under 1% of them hold several of uniformly random elements.
constexpr std::int64_t buckets_per_element = 8;
/// The table lengths for which buckets are used. A shorter table needs as few gathers without them, and the
/// buckets of a longer one cannot be numbered in float32.
constexpr std::int64_t min_bucketed_length = 64;
constexpr std::int64_t max_bucketed_length = 1 << 20;
/// The keys that amortise the buckets: for each element of the table, and for the kernels that build them.
constexpr std::int64_t min_keys_per_element = 16;
constexpr std::int64_t min_bucketed_key_count = 16384;

constexpr std::int64_t max_search_step_count = std::numeric_limits<std::int64_t>::digits;

Term emit_element_precedes(Term table, Term index, Term key, SearchSide side) {
  return emit_precedes(read_table(table, index).cast_to(key.get_dtype()), key, side);
}

/// Returns the number of the elements of `table` at `get_index(1)` to `get_index(pivot_count)` that precede
/// `key`.
template <class GetIndex>
Term count_preceding_pivots(Term table, Term key, SearchSide side, std::int64_t pivot_count,
                            GetIndex get_index) {
  // The count is as wide as the key, so that both use the same lanes.
  Term count = key.emitter->constant(integer_dtype(size_of(key.get_dtype()), false), 0);
  for (std::int64_t pivot = 1; pivot <= pivot_count; ++pivot) {
    const Term is_past_pivot = emit_element_precedes(table, get_index(pivot), key, side);
    count = where(is_past_pivot, count + 1, count);
  }
  return count.cast_to(DType::int64);
}

/// The result of a search is in [`base`, `base + remaining`].
struct SearchInterval {
  Term base;
  Term remaining;
};

SearchInterval halve_interval(Term table, Term key, SearchSide side, const SearchInterval& interval) {
  const Term remaining = interval.remaining >> 1;
  const Term middle = interval.base + (interval.remaining - remaining);
  return {where(emit_element_precedes(table, middle - 1, key, side), middle, interval.base), remaining};
}

/// Of the table's length, only the number of steps is compiled into the kernel.
Term emit_unrolled_search(Term table, Term key, SearchSide side) {
  Emitter& emitter = *key.emitter;
  const std::int64_t length = count_elements(table);
  const std::int64_t pivot_spacing = length / (search_pivot_count + 1) + 1;
  const Term spacing = emitter.runtime_constant(pivot_spacing);
  const Term last_base = emitter.runtime_constant(length + 1 - pivot_spacing);
  const auto get_base = [&](Term pivot) { return apply(Opcode::min, pivot * spacing, last_base); };
  const auto get_index = [&](std::int64_t pivot) {
    return get_base(emitter.constant(DType::int64, pivot)) - 1;
  };
  const Term base = get_base(count_preceding_pivots(table, key, side, search_pivot_count, get_index));
  SearchInterval interval{base, spacing - 1};
  for (std::int64_t remaining = pivot_spacing - 1; remaining > 0; remaining /= 2)
    interval = halve_interval(table, key, side, interval);
  return interval.base;
}

Term emit_search_loop(Term table, Term key, SearchSide side, const SearchInterval& initial) {
  Emitter& emitter = *key.emitter;
  ir::Builder& builder = emitter.get_builder();
  const Term is_entered = initial.remaining > 0;
  const ir::Type type{DType::int64, get_term_shape(key)};
  const ir::Values carried = builder.open(std::array{type, type});
  const SearchInterval next =
      halve_interval(table, key, side, {{&emitter, carried[0]}, {&emitter, carried[1]}});
  const ir::RegionId body = builder.close({(next.remaining > 0).id, next.base.id, next.remaining.id});
  const ir::Values results = builder.while_(is_entered.id, {initial.base.id, initial.remaining.id}, body,
                                            max_search_step_count, max_search_step_count);
  return {&emitter, results.front()};
}

/// A monotonic map from values to buckets of equal width. The first and the last bucket are for the values
/// outside the range of the table, and NaN is in the last.
class BucketMap {
 public:
  BucketMap(Term table, DType key_dtype)
      : key_dtype_(key_dtype), real_dtype_(is_float(key_dtype) ? key_dtype : DType::float64) {
    const std::int64_t length = count_elements(table);
    const std::int64_t inner_count = buckets_per_element * length;
    bucket_count_ = inner_count + 3;
    const auto read_finite_end = [&](std::int64_t end, std::int64_t neighbour) {
      const Term value = to_real(read_table(table, end));
      const Term replacement = to_real(read_table(table, neighbour));
      return where(is_finite(value), value, replacement);
    };
    const Term low = read_finite_end(0, 1);
    const Term span = read_finite_end(length - 1, length - 2) - low;
    const Term scale = table.emitter->runtime_constant(real_dtype_, Number::from_integer(inner_count)) / span;
    const Term is_positive = scale > 0;
    const Term is_usable = is_positive & is_finite(scale);
    low_ = where(is_usable, low, 0);
    scale_ = where(is_usable, scale, 1);
  }

  [[nodiscard]] std::int64_t get_bucket_count() const { return bucket_count_; }

  [[nodiscard]] Term emit_bucket(Term value) const {
    const Term last = value.emitter->runtime_constant(real_dtype_, Number::from_integer(bucket_count_ - 1));
    Term position = (to_real(value) - low_) * scale_ + 1;
    position = where(position < last, position, last);
    return where(position > 0, position, 0).cast_to(DType::int32).cast_to(DType::int64);
  }

 private:
  static Term is_finite(Term value) { return magnitude(value) < std::numeric_limits<double>::infinity(); }
  [[nodiscard]] Term to_real(Term value) const { return value.cast_to(key_dtype_).cast_to(real_dtype_); }

  DType key_dtype_;
  DType real_dtype_;
  std::int64_t bucket_count_ = 0;
  Term low_;
  Term scale_;
};

/// The elements of earlier buckets precede a key, and those of later ones do not. One comparison with the
/// first element of the key's bucket therefore suffices, unless that bucket has more.
Term emit_bucket_search(Term table, Term key, SearchSide side) {
  Emitter& emitter = *key.emitter;
  const BucketMap map(table, key.get_dtype());
  const Term zero = emitter.constant(DType::int64, 0);
  const Term table_buckets = map.emit_bucket(table);
  const Term counts{&emitter, emitter.get_builder().scatter(zero.id, map.get_bucket_count(), table_buckets.id,
                                                            zero.make_constant(1).id, Opcode::add)};
  const Term ends = emitter.to_term(emit_named_call(emitter, "cumsum", {counts.to_value()}));
  const Term last_index = emitter.runtime_constant(count_elements(table) - 1);
  const Term first_indices = apply(Opcode::min, ends - counts, last_index);
  const Term pivots = read_table(table, first_indices).cast_to(key.get_dtype());
  // An entry has the first index in its lower half, and the number of further elements in its upper half.
  const Term entries = first_indices | (apply(Opcode::max, counts - 1, 0) << 32);

  const Term bucket = map.emit_bucket(key);
  const Term entry = read_table(entries, bucket);
  const Term is_past_pivot = emit_precedes(read_table(pivots, bucket), key, side);
  const Term first_index = entry & std::numeric_limits<std::uint32_t>::max();
  const Term position = where(is_past_pivot, first_index + 1, first_index);
  const Term remaining = where(is_past_pivot, entry >> 32, 0);
  return emit_rare_branch(
      remaining > 0, [&] { return emit_search_loop(table, key, side, {position, remaining}); }, position);
}

}  // namespace

Term emit_precedes(Term element, Term key, SearchSide side) {
  if (side == SearchSide::right) return element <= key;
  if (!is_float(key.get_dtype())) return element < key;
  const Term is_number = equal(element, element);
  return is_number & ~(key <= element);
}

Term emit_table_search(Term table, Term key, SearchSide side) {
  Emitter& emitter = *key.emitter;
  const std::int64_t length = count_elements(table);
  if (length == 0) return make_zeros(emitter, DType::int64, get_term_shape(key));
  if (length <= max_linear_search_length) {
    const auto get_index = [&](std::int64_t pivot) { return emitter.constant(DType::int64, pivot - 1); };
    return count_preceding_pivots(table, key, side, length, get_index);
  }
  // A scatter and a scan cannot use the values of a region.
  const bool uses_buckets =
      length >= min_bucketed_length && length <= max_bucketed_length &&
      count_elements(key) >= std::max(min_bucketed_key_count, min_keys_per_element * length) &&
      emitter.get_builder().get_current_region() == ir::body_region;
  return uses_buckets ? emit_bucket_search(table, key, side) : emit_unrolled_search(table, key, side);
}

Term emit_looped_table_search(Term table, Term key, SearchSide side) {
  const std::int64_t length = count_elements(table);
  if (length == 0) return emit_table_search(table, key, side);
  return emit_search_loop(table, key, side,
                          {key.emitter->constant(DType::int64, 0), key.emitter->runtime_constant(length)});
}

}  // namespace fw::frontend
