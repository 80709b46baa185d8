#include <algorithm>
#include <array>

#include "frontend/affine_shapes.hpp"
#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"

// Each function follows the order of operations and the promotions of NumPy's source, so that the bits match.
namespace fw::frontend {
namespace {

/// A value whose operators promote as Python's do.
struct PromotedOperand {
  Emitter* emitter = nullptr;
  Value value;

  PromotedOperand(Emitter& owner, const Value& operand) : emitter(&owner), value(operand) {}
  PromotedOperand(Term term) : PromotedOperand(*term.emitter, term.to_value()) {}
  PromotedOperand(double number) : value(Value::from_real(number)) {}

  [[nodiscard]] Term cast_to(DType dtype) const { return emitter->convert_value(value, dtype); }

  static PromotedOperand combine(Operator op, const PromotedOperand& a, const PromotedOperand& b) {
    Emitter& owner = a.emitter != nullptr ? *a.emitter : *b.emitter;
    return {owner, apply_operator(owner, op, a.value, b.value)};
  }
  friend PromotedOperand operator+(const PromotedOperand& a, const PromotedOperand& b) {
    return combine(Operator::add, a, b);
  }
  friend PromotedOperand operator-(const PromotedOperand& a, const PromotedOperand& b) {
    return combine(Operator::subtract, a, b);
  }
  friend PromotedOperand operator*(const PromotedOperand& a, const PromotedOperand& b) {
    return combine(Operator::multiply, a, b);
  }
  friend PromotedOperand operator/(const PromotedOperand& a, const PromotedOperand& b) {
    return combine(Operator::divide, a, b);
  }
  PromotedOperand operator-() const {
    return {*emitter, apply_operator(*emitter, Operator::negative, value)};
  }
};

/// Returns `op(x[1:], x[:-1])` along `axis`.
Term combine_adjacent(Operator op, Term x, std::int64_t axis) {
  const std::int64_t count = std::max<std::int64_t>(get_term_shape(x)[axis] - 1, 0);
  const Term earlier = slice_axis(x, axis, 0, count);
  return x.emitter->to_term(
      apply_ufunc(*x.emitter, op, slice_axis(x, axis, 1, count).to_value(), earlier.to_value()));
}

Term subtract_adjacent(Term x, std::int64_t axis) {
  return combine_adjacent(x.get_dtype() == DType::boolean ? Operator::not_equal : Operator::subtract, x,
                          axis);
}

Value build_diff(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term x = emitter.to_term(call.get_unpredicated(0));
  const std::int64_t order = call.get_integer(1, 1);
  if (order < 0 || order > max_nesting_depth)
    emitter.throw_error(Error::Kind::value, {"the order of `diff` must be from 0 to 200"});
  if (order == 0) {
    Value unchanged = x.to_value();
    unchanged.storage = call[0].storage;
    return unchanged;
  }
  ir::Shape edge_shape = get_term_shape(x);
  if (edge_shape.empty()) emitter.throw_error(Error::Kind::value, {"`diff` needs at least one axis"});
  const std::int64_t axis = get_axis_argument(call, 2, -1, edge_shape.size());
  edge_shape[axis] = 1;
  std::vector parts{x};
  for (const std::size_t index : {3UZ, 4UZ}) {
    if (!call[index].is_given()) continue;
    const Term edge = to_whole_array(emitter, call[index]);
    parts.insert(index == 3 ? parts.begin() : parts.end(),
                 get_term_shape(edge).empty() ? emitter.broadcast(edge, edge_shape) : edge);
  }
  x = concatenate_arrays(emitter, parts, axis);
  PositionTrace::record_position({get_term_shape(x)[axis], order});
  for (std::int64_t step = 0; step < order; ++step) x = subtract_adjacent(x, axis);
  return x.to_value();
}

/// The derivative of `f` along `axis`, in three parts: the first sample, the interior and the last sample.
class AxisDerivative {
 public:
  using Parts = std::array<PromotedOperand, 3>;

  AxisDerivative(Term f, std::int64_t axis, bool has_first_order_edges)
      : f_(f), axis_(axis), extent_(get_term_shape(f)[axis]), has_first_order_edges_(has_first_order_edges) {}

  [[nodiscard]] Parts emit_uniform(const PromotedOperand& dx) const {
    const PromotedOperand interior = (get_samples(2, extent_ - 2) - get_samples(0, extent_ - 2)) / (2.0 * dx);
    if (has_first_order_edges_) return {emit_slope(0, dx), interior, emit_slope(extent_ - 2, dx)};
    return {weigh_samples(0, 1, {-1.5 / dx, 2.0 / dx, -0.5 / dx}), interior,
            weigh_samples(extent_ - 3, 1, {0.5 / dx, -2.0 / dx, 1.5 / dx})};
  }

  /// `spacings` holds the distances between adjacent samples along the axis.
  [[nodiscard]] Parts emit_nonuniform(Term spacings) const {
    const auto get_spacings = [&](std::int64_t start, std::int64_t count = 1) {
      return PromotedOperand(slice_axis(spacings, axis_, start, count));
    };
    PromotedOperand dx1 = get_spacings(0, extent_ - 2);
    PromotedOperand dx2 = get_spacings(1, extent_ - 2);
    const PromotedOperand interior = weigh_samples(
        0, extent_ - 2, {-dx2 / (dx1 * (dx1 + dx2)), (dx2 - dx1) / (dx1 * dx2), dx1 / (dx2 * (dx1 + dx2))});
    if (has_first_order_edges_)
      return {emit_slope(0, get_spacings(0)), interior, emit_slope(extent_ - 2, get_spacings(extent_ - 2))};
    dx1 = get_spacings(0);
    dx2 = get_spacings(1);
    const PromotedOperand first = weigh_samples(
        0, 1,
        {-(2.0 * dx1 + dx2) / (dx1 * (dx1 + dx2)), (dx1 + dx2) / (dx1 * dx2), -dx1 / (dx2 * (dx1 + dx2))});
    dx1 = get_spacings(extent_ - 3);
    dx2 = get_spacings(extent_ - 2);
    return {first, interior,
            weigh_samples(extent_ - 3, 1,
                          {dx2 / (dx1 * (dx1 + dx2)), -(dx2 + dx1) / (dx1 * dx2),
                           (2.0 * dx2 + dx1) / (dx2 * (dx1 + dx2))})};
  }

 private:
  [[nodiscard]] PromotedOperand get_samples(std::int64_t start, std::int64_t count = 1) const {
    return slice_axis(f_, axis_, start, count);
  }
  [[nodiscard]] PromotedOperand emit_slope(std::int64_t start, const PromotedOperand& dx) const {
    return (get_samples(start + 1) - get_samples(start)) / dx;
  }
  [[nodiscard]] PromotedOperand weigh_samples(std::int64_t start, std::int64_t count,
                                              const Parts& weights) const {
    return weights[0] * get_samples(start, count) + weights[1] * get_samples(start + 1, count) +
           weights[2] * get_samples(start + 2, count);
  }

  Term f_;
  std::int64_t axis_;
  std::int64_t extent_;
  bool has_first_order_edges_;
};

/// Returns the differences of the vector `coordinates` as floats. Those of integers do not wrap.
Term emit_spacings(Term coordinates) {
  if (is_float(coordinates.get_dtype())) return subtract_adjacent(coordinates, 0);
  const Term differences = subtract_adjacent(coordinates.cast_to(DType::uint64), 0);
  const Term magnitudes = apply(ir::Opcode::neg, differences).cast_to(DType::float64);
  return where(combine_adjacent(Operator::less, coordinates, 0), apply(ir::Opcode::neg, magnitudes),
               differences.cast_to(DType::float64));
}

/// `spacing` is a number, or the vector of the samples' coordinates.
Term emit_derivative(const Invocation& call, Term f, std::int64_t axis, const Value& spacing,
                     std::int64_t edge_order) {
  Emitter& emitter = call.emitter;
  const ir::Shape shape = get_term_shape(f);
  const std::int64_t min_extent = edge_order == 1 ? 2 : 3;
  if (shape[axis] < min_extent) {
    emitter.throw_error(Error::Kind::value,
                        {"`gradient` needs at least ", to_string(min_extent), " elements along axis ",
                         to_string(axis), ", not ", to_string(shape[axis])});
  }
  const AxisDerivative derivative(f, axis, edge_order == 1);
  const DType dtype = f.get_dtype();
  std::vector<Term> parts;
  if (emitter.get_rank(spacing) == 0) {
    for (const PromotedOperand& part : derivative.emit_uniform({emitter, spacing}))
      parts.push_back(to_whole_array(emitter, part.cast_to(dtype).to_value()));
    return concatenate_terms(parts, axis);
  }
  if (emitter.get_shape(spacing) != ir::Shape{shape[axis]}) {
    emitter.throw_error(Error::Kind::value,
                        {"coordinates of shape ", ir::to_string(emitter.get_shape(spacing)),
                         " do not match axis ", to_string(axis), " of size ", to_string(shape[axis])});
  }
  if (spacing.dtype == DType::boolean) call.reject_dtype(spacing.dtype);
  // NumPy uses the uniform formula, which rounds differently, if all spacings are equal.
  const Term spacings = emit_spacings(emitter.to_term(spacing));
  const Term first_spacing = select_index(spacings, 0, 0);
  const Term is_uniform = emitter.to_term(emit_named_call(
      emitter, "all", {equal(spacings.widen_float16(), first_spacing.widen_float16()).to_value()}));
  const AxisDerivative::Parts uniform = derivative.emit_uniform(first_spacing);
  const AxisDerivative::Parts nonuniform =
      derivative.emit_nonuniform(orient_vector(spacings, axis, shape.size()));
  for (std::size_t index = 0; index < uniform.size(); ++index)
    parts.push_back(where(is_uniform, uniform[index].cast_to(dtype), nonuniform[index].cast_to(dtype)));
  return concatenate_terms(parts, axis);
}

Value build_gradient(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const std::size_t axis_parameter = call.arguments.size() - 2;
  Term f = to_whole_array(emitter, call[0]);
  if (f.get_dtype() == DType::boolean) call.reject_dtype(DType::boolean);
  if (!is_inexact(f.get_dtype())) f = f.cast_to(DType::float64);
  const Dims axes = call[axis_parameter].is_given()
                        ? normalize_axes(emitter, call[axis_parameter], get_term_shape(f).size())
                        : make_full_map(get_term_shape(f)).axis;
  std::vector<Value> spacings;
  for (std::size_t index = 1; index < axis_parameter && call[index].is_given(); ++index)
    spacings.push_back(call.get_unpredicated(index));
  if (spacings.empty()) spacings.push_back(Value::from_real(1));
  if (spacings.size() != axes.size() && (spacings.size() > 1 || emitter.get_rank(spacings[0]) > 0)) {
    emitter.throw_error(Error::Kind::type, {"`gradient` takes one number, or a spacing for each of the ",
                                            to_string(axes.size()), " axes"});
  }
  const std::int64_t edge_order = call.get_integer(axis_parameter + 1, 1);
  if (edge_order != 1 && edge_order != 2)
    emitter.throw_error(Error::Kind::value, {"`edge_order` must be 1 or 2, not ", to_string(edge_order)});
  std::vector<Value> derivatives(axes.size());
  for (std::size_t index = 0; index < axes.size(); ++index)
    derivatives[index] =
        emit_derivative(call, f, axes[index], spacings[index % spacings.size()], edge_order).to_value();
  return derivatives.size() == 1 ? derivatives[0] : emitter.pack_items(std::move(derivatives));
}

Value build_trapezoid(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term y = to_whole_array(emitter, call[0]);
  const std::size_t rank = get_term_shape(y).size();
  const Value given_axis = Value::from_integer(call.get_integer(3, -1));
  const std::int64_t axis = get_axis_argument(call, 3, -1, rank);
  PromotedOperand widths{emitter, call[2].is_given() ? call.get_unpredicated(2) : Value::from_real(1)};
  if (call[1].is_given()) {
    const Term x = to_whole_array(emitter, call[1]);
    widths.value = get_term_shape(x).size() == 1
                       ? orient_vector(subtract_adjacent(x, 0), axis, rank).to_value()
                       : emit_named_call(emitter, "diff", {x.to_value()},
                                         std::array{KeywordArgument{"axis", given_axis}});
  }
  const PromotedOperand areas = widths * PromotedOperand(combine_adjacent(Operator::add, y, axis)) / 2.0;
  return emit_named_call(emitter, "sum", {areas.value, given_axis});
}

constexpr unsigned difference_traits = trait::numpy | trait::shape_dependent;

constexpr std::array difference_functions{
    Function{"diff",
             "a, n=1, axis=-1, prepend=None, append=None",
             difference_traits,
             build_diff,
             {},
             "The differences of adjacent elements."},
    Function{"gradient",
             "f, dx1=1.0, dx2=None, dx3=None, dx4=None, dx5=None, dx6=None, *, axis=None, edge_order=1",
             difference_traits,
             build_gradient,
             {},
             "Central differences, and one-sided ones at the edges. A spacing is a number or a vector of "
             "coordinates."},
    Function{"trapezoid",
             "y, x=None, dx=1.0, axis=-1",
             difference_traits,
             build_trapezoid,
             {},
             "The integral by the trapezoidal rule."},
};

}  // namespace

Section get_difference_section() { return {"Finite differences", difference_functions}; }

}  // namespace fw::frontend
