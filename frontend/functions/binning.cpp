#include "frontend/functions/binning.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/functions/tables.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// Bins are numbered in integers as wide as the sample, and at least 32 bits wide.
constexpr std::int64_t max_equal_bin_count = std::numeric_limits<std::int32_t>::max();
/// An estimated bin position and an edge have fewer than 16 roundings, each of at most epsilon times the
/// largest bound. In bins that are twice as wide, the estimate therefore identifies the nearest edge or its
/// neighbour.
constexpr double min_bin_width_in_epsilons = 32;

using RangeBounds = std::array<Value, 2>;

Term compare_values(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  return emitter.to_term(apply_ufunc(emitter, op, a, b));
}

Term emit_is_between(Term values, const RangeBounds& bounds) {
  Emitter& emitter = *values.emitter;
  const Term is_above = compare_values(emitter, Operator::greater_equal, values.to_value(), bounds[0]);
  return is_above & compare_values(emitter, Operator::less_equal, values.to_value(), bounds[1]);
}

RangeBounds unpack_range(Emitter& emitter, const Value& range) {
  const bool is_pair = range.is(Value::Kind::tuple)
                           ? range.items.size() == 2
                           : emitter.get_shape(to_numeric(emitter, range)) == ir::Shape{2};
  RangeBounds bounds;
  for (std::size_t index = 0; is_pair && index < bounds.size(); ++index)
    bounds[index] = to_numeric(emitter, apply_subscript(emitter, range, Value::from_integer(index)));
  if (!is_pair || emitter.get_rank(bounds[0]) > 0 || emitter.get_rank(bounds[1]) > 0)
    emitter.throw_error(Error::Kind::value, {"the `range` of a histogram's axis must be a pair of numbers"});
  return bounds;
}

/// Returns the minimum and the maximum of `sample`, which has no mask.
RangeBounds detect_range(Term sample) {
  if (count_elements(sample) == 0) return {Value::from_integer(0), Value::from_integer(1)};
  return {reduce_all_axes(Opcode::reduce_min, sample.widen_float16()).to_value(sample.get_dtype()),
          reduce_all_axes(Opcode::reduce_max, sample.widen_float16()).to_value(sample.get_dtype())};
}

/// Converts integer `bounds` to float64, and widens an empty range by 0.5 on each side.
RangeBounds widen_empty_range(Emitter& emitter, RangeBounds bounds) {
  const Term is_empty = compare_values(emitter, Operator::equal, bounds[0], bounds[1]);
  double margin = -0.5;
  for (Value& bound : bounds) {
    const DType dtype = is_float(bound.dtype) ? bound.dtype : DType::float64;
    const Term value = emitter.convert_operand(bound, dtype);
    bound = where(is_empty, value + margin, value).to_value(dtype).as_weak(bound.weak);
    margin = -margin;
  }
  return bounds;
}

DType get_inexact_dtype(const Promotion& promotion) {
  return is_float(promotion.get_dtype()) ? promotion.get_dtype() : DType::float64;
}

/// `count` bins of equal width, whose edges are those of NumPy's `linspace`.
class EqualBins {
 public:
  EqualBins(Term sample, std::int64_t count, const RangeBounds& given_bounds, BinningRule rule)
      : emitter_(*sample.emitter), sample_(sample), count_(count), rule_(rule) {
    Promotion promotion(given_bounds);
    linspace_dtype_ = get_inexact_dtype(promotion);
    promotion.add_operand(sample.get_dtype(), false);
    edge_dtype_ = rule == BinningRule::histogram ? get_inexact_dtype(promotion) : linspace_dtype_;
    bounds_ = widen_empty_range(emitter_, given_bounds);
    first_ = emitter_.convert_operand(bounds_[0], linspace_dtype_);
    last_ = emitter_.convert_operand(bounds_[1], linspace_dtype_);
    divisor_ = make_runtime_real(count, linspace_dtype_).widen_float16();
    span_ = round_to_linspace_dtype(last_ - first_);
    step_ = round_to_linspace_dtype(span_ / divisor_);
    edges_ = emit_edges();
  }

  [[nodiscard]] Term get_edges() const { return edges_; }

  [[nodiscard]] Term emit_is_in_range() const {
    return emit_is_between(sample_,
                           rule_ == BinningRule::histogram
                               ? bounds_
                               : RangeBounds{first_.to_value(edge_dtype_), last_.to_value(edge_dtype_)});
  }

  [[nodiscard]] Term emit_index() const {
    const Term key = rule_ == BinningRule::histogram ? sample_.cast_to(edge_dtype_).widen_float16()
                                                     : convert_search_key(sample_, edge_dtype_);
    const auto emit_index_from_table = [&] {
      return rule_ == BinningRule::histogram
                 ? emit_corrected_estimate(key)
                 : emit_looped_table_search(slice_axis(edges_, 0, 1, count_ - 1), key, SearchSide::right);
    };
    if (is_half_precision(linspace_dtype_) || is_half_precision(edge_dtype_)) return emit_index_from_table();
    const Term index = emit_index_from_nearest_edge(key);
    return emit_rare_branch(~emit_has_wide_bins(), emit_index_from_table, index);
  }

 private:
  [[nodiscard]] Term make_runtime_real(std::int64_t value, DType dtype) const {
    return emitter_.runtime_constant(DType::float64, Number::from_integer(value)).cast_to(dtype);
  }

  [[nodiscard]] Term round_to_linspace_dtype(Term value) const {
    return value.cast_to(linspace_dtype_).widen_float16();
  }

  /// Returns the edge with the int64 `index`.
  [[nodiscard]] Term emit_edge(Term index) const {
    const Term position = round_to_linspace_dtype(index);
    const Term by_step = position * step_;
    const Term by_span = round_to_linspace_dtype(position / divisor_) * span_;
    const Term edge =
        round_to_linspace_dtype(round_to_linspace_dtype(where(equal(step_, 0), by_span, by_step)) + first_);
    return where(equal(index, emitter_.runtime_constant(count_)), last_, edge).cast_to(edge_dtype_);
  }

  /// Returns all edges. The operation fails where NumPy rejects the range.
  [[nodiscard]] Term emit_edges() const {
    const Term index = emit_index_sequence(emitter_, count_ + 1);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const Term is_ordered = first_ <= last_;
    const Term is_finite = apply(Opcode::max, magnitude(first_), magnitude(last_)) < infinity;
    const Term edges =
        emitter_.check(emit_edge(index), ~(is_ordered & is_finite), ir::CheckReason::histogram_range);
    const Term has_successor = index < emitter_.runtime_constant(count_);
    const Term successors = emit_edge(index + 1).widen_float16();
    // `histogramdd` allows empty bins. Its edges descend only where a subnormal step is rounded up, and
    // NumPy's search of them is then undefined.
    const Term is_invalid =
        apply(rule_ == BinningRule::histogram ? Opcode::le : Opcode::lt, successors, edges.widen_float16());
    return emitter_.check(edges, has_successor & is_invalid, ir::CheckReason::histogram_bin_width);
  }

  /// Whether `emit_index_from_nearest_edge` is exact: rounding errors are small, and nothing overflows.
  [[nodiscard]] Term emit_has_wide_bins() const {
    const auto emit_test = [&]<class Real>(std::numeric_limits<Real> limits) {
      const Term largest_bound = apply(Opcode::max, magnitude(first_), magnitude(last_));
      const Term min_width =
          apply(Opcode::max, largest_bound * (min_bin_width_in_epsilons * limits.epsilon()), limits.min());
      const Term is_wide = step_ > min_width;
      return is_wide & (largest_bound < limits.max() / 16);
    };
    return linspace_dtype_ == DType::float32 || edge_dtype_ == DType::float32
               ? emit_test(std::numeric_limits<float>())
               : emit_test(std::numeric_limits<double>());
  }

  /// Computes the edge that is nearest to `key`, and compares them. It needs no gather and no division.
  [[nodiscard]] Term emit_index_from_nearest_edge(Term key) const {
    const DType dtype = key.get_dtype();
    const Term scale = reciprocal(step_).cast_to(dtype);
    // Adding this constant rounds to an integer, and leaves that in the low bits.
    const Term shifter = key.make_constant(dtype == DType::float32 ? 0x1.8p23 : 0x1.8p52);
    const Term shifted = (key - first_.cast_to(dtype)) * scale + shifter;
    const Term nearest = shifted - shifter;
    const Term edge = (nearest.cast_to(linspace_dtype_) * step_ + first_).cast_to(edge_dtype_).cast_to(dtype);
    const Term is_below_edge = key < edge;
    const DType index_dtype = integer_dtype(size_of(dtype), true);
    const Term shifter_bits = shifter.bitcast_to(index_dtype);
    const Term edge_index = shifted.bitcast_to(index_dtype) - shifter_bits;
    const Term index = where(is_below_edge, edge_index - 1, edge_index);
    return apply(Opcode::min, index, emitter_.runtime_constant(count_ - 1).cast_to(index_dtype))
        .cast_to(DType::int64);
  }

  /// NumPy's method: it truncates an estimate, and moves it by at most one bin.
  [[nodiscard]] Term emit_corrected_estimate(Term key) const {
    const Value offset = apply_ufunc(emitter_, Operator::subtract, key.to_value(edge_dtype_), bounds_[0]);
    const Value fraction = apply_ufunc(emitter_, Operator::divide, offset, span_.to_value(linspace_dtype_));
    const Value position = apply_ufunc(emitter_, Operator::multiply, fraction,
                                       make_runtime_real(count_, fraction.dtype).to_value());
    const Term last_index = emitter_.runtime_constant(count_ - 1);
    Term index =
        apply(Opcode::min, apply(Opcode::max, emitter_.convert_value(position, DType::int64), 0), last_index);
    const Term is_below = key < read_table(edges_, index).widen_float16();
    index = where(is_below, index - 1, index);
    const Term is_above = key >= read_table(edges_, index + 1).widen_float16();
    return apply(Opcode::min, where(is_above, index + 1, index), last_index);
  }

  Emitter& emitter_;
  Term sample_;
  std::int64_t count_;
  BinningRule rule_;
  DType linspace_dtype_ = DType::float64;
  DType edge_dtype_ = DType::float64;
  RangeBounds bounds_;
  // Values of `linspace_dtype_`, with float16 widened.
  Term first_;
  Term last_;
  Term divisor_;
  Term span_;
  Term step_;
  Term edges_;
};

Binning bin_by_count(Term sample, const Value& bins, const Value& range, BinningRule rule) {
  Emitter& emitter = *sample.emitter;
  const std::int64_t count = require_constant_integer(emitter, bins, "a count of `bins`");
  if (count < 1) emitter.throw_error(Error::Kind::value, {"`bins` must be positive, not ", to_string(count)});
  if (count > max_equal_bin_count)
    emitter.throw_error(Error::Kind::limit,
                        {"a histogram has at most ", to_string(max_equal_bin_count), " bins"});
  const EqualBins equal_bins(sample, count,
                             range.is_given() ? unpack_range(emitter, range) : detect_range(sample), rule);
  return {equal_bins.get_edges(), count, equal_bins.emit_index(),
          range.is_given() ? equal_bins.emit_is_in_range() : emitter.constant(DType::boolean, 1)};
}

Binning bin_by_edges(Term sample, Term edges) {
  Emitter& emitter = *sample.emitter;
  if (get_term_shape(edges).size() != 1)
    emitter.throw_error(Error::Kind::value, {"`bins` must be an integer or a one-dimensional array"});
  const std::int64_t count = std::max<std::int64_t>(count_elements(edges) - 1, 0);
  if (count == 0) return {edges, 0, emitter.constant(DType::int64, 0), emitter.constant(DType::boolean, 0)};
  edges = emitter.check(edges, ~emit_is_ascending(edges), ir::CheckReason::edges_not_ascending);
  const Term key = convert_search_key(sample, edges.get_dtype());
  const Term index = emit_table_search(slice_axis(edges, 0, 1, count - 1), key, SearchSide::right);
  return {edges, count, index,
          emit_is_between(key, {read_table(edges, 0).to_value(key.get_dtype()),
                                read_table(edges, count).to_value(key.get_dtype())})};
}

}  // namespace

Binning emit_binning(Term sample, const Value& bins, const Value& range, BinningRule rule) {
  Emitter& emitter = *sample.emitter;
  if (bins.is(Value::Kind::string))
    emitter.throw_error(Error::Kind::unsupported,
                        {"estimators of `bins`, such as '", bins.text, "', are not supported"});
  const Value count_or_edges = bins.is_given() ? to_numeric(emitter, bins) : Value::from_integer(10);
  return emitter.get_rank(count_or_edges) == 0 ? bin_by_count(sample, count_or_edges, range, rule)
                                               : bin_by_edges(sample, emitter.to_term(count_or_edges));
}

}  // namespace fw::frontend
