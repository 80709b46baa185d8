#include <algorithm>
#include <array>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/functions/tables.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// `polyval` emits operations for each coefficient.
constexpr std::int64_t max_coefficient_count = 256;

/// Maps `index` to [0, `length`) for the modes "wrap" and "clip", and leaves it for "raise".
Term apply_index_mode(Term index, std::int64_t length, std::string_view mode) {
  Emitter& emitter = *index.emitter;
  if (mode == "raise") return index;
  if (mode == "wrap") return apply(Opcode::mod, index, emitter.runtime_constant(length));
  if (mode != "clip")
    emitter.throw_error(Error::Kind::value, {"`mode` must be 'raise', 'wrap' or 'clip', not '", mode, "'"});
  const Term nonnegative = apply(Opcode::max, index, 0);
  return apply(Opcode::min, nonnegative, emitter.runtime_constant(length - 1));
}

Value build_take(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term table = emitter.to_term(call.get_unpredicated(0));
  if (!call[2].is_given() || get_term_shape(table).empty()) table = flatten_array(table);
  const ir::Shape shape = get_term_shape(table);
  const std::int64_t axis = normalize_axis(emitter, call.get_integer(2, 0), shape.size());
  const Term index = apply_index_mode(get_index_argument(call, 1), shape[axis], call.get_string(3, "raise"));
  const Value none = Value::from_kind(Value::Kind::none);
  std::vector<Value> key(axis, emitter.pack_items({none, none, none}, Value::Kind::slice));
  key.push_back(index.to_value());
  // Unlike a subscript, `take` copies.
  return emitter.to_term(apply_subscript(emitter, table.to_value(), emitter.pack_items(std::move(key))))
      .to_value();
}

Value build_take_along_axis(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term table = emitter.to_term(call.get_unpredicated(0));
  if (!call[2].is_given() && !call.is_omitted(2)) table = flatten_array(table);
  const ir::Shape shape = get_term_shape(table);
  const std::int64_t axis = normalize_axis(emitter, call.get_integer(2, -1), shape.size());
  const Value index = call.get_numeric(1);
  if (!is_integer(index.dtype))
    emitter.throw_error(Error::Kind::index, {"`indices` must be an integer array"});
  if (emitter.get_rank(index) != shape.size())
    emitter.throw_error(Error::Kind::value, {"`indices` and `arr` must have the same number of axes"});

  ir::Shape row_shape = shape;
  row_shape[axis] = 1;
  if (!ir::broadcast(row_shape, emitter.get_shape(index))) {
    emitter.throw_error(Error::Kind::index,
                        {"`indices` of shape ", ir::to_string(emitter.get_shape(index)),
                         " do not broadcast with the other axes of ", ir::to_string(shape)});
  }
  require_rank(emitter, shape.size() + 1);
  const Term rows = swap_axes(raise_rank(table, shape.size() + 1), 0, axis + 1);
  return emitter
      .emit_guarded(Opcode::gather, {rows.id, emitter.convert_value(index, DType::int64).id},
                    table.get_dtype())
      .to_value();
}

Term select_choice(Term index, std::span<const Value> items) {
  Emitter& emitter = *index.emitter;
  std::vector<Value> choices;
  for (const Value& item : items) choices.push_back(to_numeric(emitter, item));
  const DType dtype = Promotion(choices).get_dtype();
  Term result = emitter.convert_value(choices.front(), dtype);
  // A single choice is selected too, so that the result has the shape of `index`.
  for (std::size_t choice = choices.size() > 1 ? 1 : 0; choice < choices.size(); ++choice) {
    const Term is_chosen = equal(index, static_cast<double>(choice));
    result = where(is_chosen, emitter.convert_value(choices[choice], dtype), result);
  }
  return result;
}

Value build_choose(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term index = get_index_argument(call, 0);
  const bool is_list = call[1].is(Value::Kind::tuple);
  const Value table = is_list ? Value() : call.get_unpredicated(1);
  if (!is_list && emitter.get_rank(table) == 0)
    emitter.throw_error(Error::Kind::type, {"`choices` must be a list or an array, not a number"});
  const std::int64_t count = is_list ? std::ssize(call[1].items) : emitter.get_shape(table)[0];
  if (count == 0) emitter.throw_error(Error::Kind::value, {"`choices` is empty"});
  const std::string_view mode = call.get_string(2, "raise");
  index = apply_index_mode(index, count, mode);
  if (mode == "raise") {
    const Term limit = emitter.runtime_constant(count).cast_to(DType::uint64);
    index = emitter.check(index, index.cast_to(DType::uint64) >= limit, ir::CheckReason::choice_out_of_range);
  }
  if (is_list) return select_choice(index, call[1].items).to_value();
  const ir::Shape shape = emitter.get_shape(table);
  static_cast<void>(
      emitter.broadcast_shapes(ir::Shape({shape.begin() + 1, shape.end()}), get_term_shape(index)));
  return emitter.emit_guarded(Opcode::gather, {emitter.to_term(table).id, index.id}, table.dtype).to_value();
}

Value build_polyval(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value coefficients = call.get_unpredicated(0);
  if (emitter.get_rank(coefficients) == 0)
    emitter.throw_error(Error::Kind::type, {"`p` of `polyval` must be a list or an array, not a number"});
  const std::int64_t count = emitter.get_shape(coefficients)[0];
  if (count > max_coefficient_count) {
    emitter.throw_error(Error::Kind::unsupported,
                        {"`polyval` supports at most ", to_string(max_coefficient_count),
                         " coefficients, not ", to_string(count)});
  }
  const Value x = emitter.to_term(call.get_numeric(1)).to_value();
  // The first product makes the result NaN for an infinite `x`, as in NumPy.
  Value result = emitter.broadcast(emitter.constant(x.dtype, 0), emitter.get_shape(x)).to_value();
  for (std::int64_t index = 0; index < count; ++index) {
    const Value product = apply_ufunc(emitter, Operator::multiply, result, x);
    result = apply_ufunc(emitter, Operator::add, product,
                         select_index(emitter.to_term(coefficients), 0, index).to_value());
  }
  return result;
}

constexpr unsigned gather_traits = trait::numpy | trait::shape_dependent;

constexpr std::array gather_functions{
    Function{"take",
             "a, indices, axis=None, *, mode='raise'",
             gather_traits | trait::method,
             build_take,
             {},
             "The elements at `indices` along an axis, or of the flattened array. `mode` may be 'wrap' or "
             "'clip'."},
    Function{"take_along_axis",
             "arr, indices, axis=-1",
             gather_traits,
             build_take_along_axis,
             {},
             "For each row along `axis`, the elements at that row's `indices`."},
    Function{"choose",
             "a, choices, *, mode='raise'",
             gather_traits | trait::method,
             build_choose,
             {},
             "For each element, the choice with the index `a`."},
    Function{"searchsorted",
             "a, v, side='left', sorter=None",
             gather_traits | trait::method,
             build_searchsorted,
             {},
             "The indices at which `v` would be inserted into the ascending `a`."},
    Function{"digitize",
             "x, bins, right=False",
             gather_traits,
             build_digitize,
             {},
             "The index of each element's bin. `bins` ascends or descends."},
    Function{"interp",
             "x, xp, fp, left=None, right=None, period=None",
             gather_traits,
             build_interp,
             {},
             "Piecewise linear interpolation in float64. With `period`, `xp` has at most 1,024 points."},
    Function{"polyval",
             "p, x",
             gather_traits,
             build_polyval,
             {},
             "A polynomial of at most 256 coefficients, from the highest degree, by Horner's rule."},
};

}  // namespace

Section get_gather_section() { return {"Gathers and searches", gather_functions}; }

}  // namespace fw::frontend
