#include <algorithm>
#include <array>
#include <limits>

#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

/// Returns `vectors[k]` along axis `axes[k]` of a grid, and unless `is_sparse`, broadcast to the whole grid.
std::vector<Value> spread_over_grid(std::span<const Term> vectors, const Dims& axes, bool is_sparse) {
  ir::Shape shape = Dims::filled(axes.size(), 1);
  for (std::size_t index = 0; index < axes.size(); ++index)
    shape[axes[index]] = get_term_shape(vectors[index]).product();
  std::vector<Value> grids;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const Term grid = orient_vector(vectors[index], axes[index], axes.size());
    grids.push_back((is_sparse ? grid : grid.emitter->broadcast(grid, shape)).to_value());
  }
  return grids;
}

Value build_meshgrid(const Invocation& call) {
  const std::size_t first_option = call.arguments.size() - 3;
  std::vector<Term> vectors;
  Dims axes;
  while (axes.size() < first_option && (axes.empty() || call[axes.size()].is_given())) {
    vectors.push_back(to_whole_array(call.emitter, call[axes.size()]));
    axes.push_back(std::ssize(axes));
  }
  if (get_choice_argument(call, first_option + 2, {"xy", "ij"}) == 0 && axes.size() > 1)
    std::swap(axes[0], axes[1]);
  std::vector<Value> grids = spread_over_grid(vectors, axes, call.get_flag(first_option + 1));
  if (call.get_integer(first_option, 1) == 0) {
    for (std::size_t index = 0; index < grids.size(); ++index) grids[index].storage = call[index].storage;
  }
  return call.emitter.pack_items(std::move(grids));
}

Value build_broadcast_arrays(const Invocation& call) {
  std::vector<Value> arrays;
  ir::Shape shape;
  while (arrays.size() < call.arguments.size() && (arrays.empty() || call[arrays.size()].is_given())) {
    arrays.push_back(call.get_numeric(arrays.size()));
    shape = call.emitter.broadcast_shapes(shape, call.emitter.get_shape(arrays.back()));
  }
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    arrays[index] = call.emitter.broadcast(call.emitter.to_term(arrays[index]), shape).to_value();
    arrays[index].storage = call[index].storage;
  }
  return call.emitter.pack_items(std::move(arrays));
}

Value build_indices(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const ir::Shape shape = require_shape(emitter, emitter.pack_items(unpack_rows(emitter, call[0])));
  const DType dtype = call.get_dtype_argument(1).value_or(DType::int64);
  if (dtype == DType::boolean) call.reject_dtype(dtype);
  std::vector<Term> vectors;
  for (const std::int64_t extent : shape)
    vectors.push_back(emit_index_sequence(emitter, extent).cast_to(dtype));
  std::vector<Value> grids = spread_over_grid(vectors, make_full_map(shape).axis, call.get_flag(2));
  if (call.get_flag(2)) return emitter.pack_items(std::move(grids));
  return shape.empty() ? make_zeros(emitter, dtype, {0}).to_value() : stack_arrays(emitter, grids, 0);
}

struct LinearSamples {
  Value samples;  ///< Along the first axis, in a float dtype.
  Value step;
};

/// Follows the order of operations of NumPy's `linspace`, so that the bits match.
LinearSamples emit_linear_samples(Emitter& emitter, const Value& start, const Value& stop, std::int64_t count,
                                  bool has_endpoint) {
  Promotion promotion(start, stop);
  promotion.add_operand(DType::float64, true);
  const DType dtype = promotion.get_dtype();
  const auto compute = [&](Operator op, Term a, Term b) {
    return emitter.to_term(apply_ufunc(emitter, op, a.to_value(), b.to_value()));
  };
  const Term first = emitter.convert_value(start, dtype);
  const Term last = emitter.convert_value(stop, dtype);
  const Term is_constant = emitter.to_term(apply_ufunc(emitter, Operator::equal, start, stop));
  const Term delta = where(is_constant, 0, compute(Operator::subtract, last, first));
  const std::size_t rank = get_term_shape(delta).size() + 1;
  require_rank(emitter, rank);
  const Term indices = orient_vector(emit_index_sequence(emitter, count), 0, rank);
  const Term positions = indices.cast_to(dtype);

  const std::int64_t interval_count = has_endpoint ? count - 1 : count;
  if (interval_count <= 0) {
    return {compute(Operator::add, compute(Operator::multiply, positions, delta), first).to_value(),
            Value::from_real(std::numeric_limits<double>::quiet_NaN())};
  }
  const Term divisor = emitter.runtime_constant(dtype, Number::from_integer(interval_count));
  const Term step = compute(Operator::divide, delta, divisor);
  const Term has_zero_step =
      emitter.to_term(emit_named_call(emitter, "any", {equal(step.widen_float16(), 0).to_value()}));
  const Term offsets =
      where(has_zero_step, compute(Operator::multiply, compute(Operator::divide, positions, divisor), delta),
            compute(Operator::multiply, positions, step));
  Term samples = compute(Operator::add, offsets, first);
  if (has_endpoint) samples = where(equal(indices, emitter.runtime_constant(interval_count)), last, samples);
  return {samples.to_value(), step.to_value()};
}

LinearSamples get_linear_samples(const Invocation& call) {
  const std::int64_t count = call.get_integer(2, 50);
  if (count < 0)
    call.emitter.throw_error(Error::Kind::value, {"`num` cannot be negative, but is ", to_string(count)});
  LinearSamples result = emit_linear_samples(call.emitter, call.get_unpredicated(0), call.get_unpredicated(1),
                                             count, call.get_integer(3, 1) != 0);
  const std::int64_t axis = get_axis_argument(call, 6, 0, call.emitter.get_rank(result.samples));
  result.samples = move_axis(call.emitter.to_term(result.samples), 0, axis).to_value();
  return result;
}

Value build_linspace(const Invocation& call) {
  const auto [samples, step] = get_linear_samples(call);
  const DType dtype = call.get_dtype_argument(5).value_or(samples.dtype);
  Term result = call.emitter.to_term(samples);
  if (is_integer(dtype)) result = apply(ir::Opcode::floor, result.widen_float16());
  return call.get_flag(4) ? call.emitter.pack_items({result.to_value(dtype), step}) : result.to_value(dtype);
}

Value build_logspace(const Invocation& call) {
  const Value base = call[4].is_given() ? call.get_numeric(4) : Value::from_real(10);
  if (call.emitter.get_rank(base) > 0)
    call.emitter.throw_error(Error::Kind::unsupported,
                             {"the `base` of `logspace` must be a number, not an array"});
  const Value powers = apply_ufunc(call.emitter, Operator::power, base, get_linear_samples(call).samples);
  return call.emitter.to_term(powers).to_value(call.get_dtype_argument(5).value_or(powers.dtype));
}

enum class MatrixPart : std::uint8_t { diagonal, lower, upper };

/// Returns the mask of the elements on diagonal `offset`, and for a triangle, of those below or above it.
Term emit_matrix_mask(Emitter& emitter, std::int64_t row_count, std::int64_t column_count,
                      std::int64_t offset, MatrixPart part) {
  static_cast<void>(ir::Shape{row_count, column_count}.product());
  const Term diagonal_columns = orient_vector(
      emit_index_sequence(emitter, row_count, std::clamp(offset, -row_count, column_count)), 0, 2);
  const Term columns = emit_index_sequence(emitter, column_count);
  if (part == MatrixPart::diagonal) return equal(columns, diagonal_columns);
  return part == MatrixPart::lower ? columns <= diagonal_columns : columns >= diagonal_columns;
}

Value build_mask_matrix(const Invocation& call) {
  const bool is_square = call.arguments.size() == 2;
  const std::int64_t row_count =
      require_extent(call.emitter, require_constant_integer(call.emitter, call[0], "an extent"));
  const std::int64_t column_count =
      is_square ? row_count : require_extent(call.emitter, call.get_integer(1, row_count));
  return emit_matrix_mask(call.emitter, row_count, column_count, is_square ? 0 : call.get_integer(2, 0),
                          call.get_variant<MatrixPart>())
      .to_value(call.get_dtype_argument(call.arguments.size() - 1).value_or(DType::float64));
}

Value build_triangle(const Invocation& call) {
  const Term x = call.emitter.to_term(call.get_numeric(0));
  const ir::Shape shape = get_term_shape(x);
  if (shape.empty())
    call.emitter.throw_error(Error::Kind::type, {"`", call.name, "` needs at least one axis"});
  const std::int64_t row_count = shape[shape.size() < 2 ? 0 : shape.size() - 2];
  return where(emit_matrix_mask(call.emitter, row_count, shape.back(), call.get_integer(1, 0),
                                call.get_variant<MatrixPart>()),
               x, 0)
      .to_value();
}

/// Returns the map of diagonal `offset` of the last two axes of an array of `shape`.
ir::ViewMap make_diagonal_map(const ir::Shape& shape, std::int64_t offset) {
  const std::size_t row_axis = shape.size() - 2;
  ir::ViewMap map = make_full_map(shape);
  map.start[row_axis] = std::clamp<std::int64_t>(-offset, 0, shape[row_axis]);
  map.start.back() = std::clamp<std::int64_t>(offset, 0, shape.back());
  map.axis.back() = map.axis[row_axis];
  map.shape.pop_back();
  map.shape.back() = std::min(shape[row_axis] - map.start[row_axis], shape.back() - map.start.back());
  return map;
}

Term view_diagonal(Term x, std::int64_t offset) {
  const ir::ViewMap map = make_diagonal_map(get_term_shape(x), offset);
  return map.shape.product() == 0 ? make_zeros(*x.emitter, x.get_dtype(), map.shape)
                                  : x.emitter->view(x, map.canonicalize());
}

Value build_diagonal(const Invocation& call) {
  const Term x = to_whole_array(call.emitter, call[0]);
  const std::size_t rank = get_term_shape(x).size();
  if (rank < 2) call.emitter.throw_error(Error::Kind::value, {"`", call.name, "` needs at least two axes"});
  const std::int64_t row_axis = get_axis_argument(call, 2, 0, rank);
  const std::int64_t column_axis = get_axis_argument(call, 3, 1, rank);
  if (row_axis == column_axis)
    call.emitter.throw_error(Error::Kind::value, {"`axis1` and `axis2` must differ"});
  const auto last_axis = static_cast<std::int64_t>(rank) - 1;
  const Term matrices =
      move_axis(move_axis(x, row_axis, last_axis), column_axis - (column_axis > row_axis ? 1 : 0), last_axis);
  return view_diagonal(matrices, call.get_integer(1, 0)).to_value();
}

Value build_trace(const Invocation& call) {
  return emit_named_call(call.emitter, "sum", {build_diagonal(call), Value::from_integer(-1), call[4]});
}

Value build_diag(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term x = to_whole_array(emitter, call[0]);
  const ir::Shape source_shape = get_term_shape(x);
  const std::int64_t offset = call.get_integer(1, 0);
  if (source_shape.size() == 2) {
    Value diagonal = view_diagonal(x, offset).to_value();
    diagonal.storage = call[0].storage;
    return diagonal;
  }
  if (source_shape.size() != 1)
    emitter.throw_error(Error::Kind::value,
                        {"`diag` needs one or two axes, not ", to_string(source_shape.size())});
  const ir::Shape shape =
      Dims::filled(2, require_extent(emitter, Integer{source_shape[0]} + std::abs(offset)));
  static_cast<void>(shape.product());
  const Term matrix =
      insert_part(emitter.constant(x.get_dtype(), 0), shape, x, make_diagonal_map(shape, offset));
  return emitter.broadcast(matrix, shape).to_value();
}

constexpr unsigned grid_traits = trait::numpy | trait::shape_dependent;

constexpr std::array grid_functions{
    Function{"meshgrid",
             "x1, x2=None, x3=None, x4=None, x5=None, x6=None, *, copy=True, sparse=False, indexing='xy'",
             grid_traits,
             build_meshgrid,
             {},
             "A tuple of coordinate arrays."},
    Function{"broadcast_arrays",
             "a1, a2=None, a3=None, a4=None, a5=None, a6=None",
             grid_traits,
             build_broadcast_arrays,
             {},
             "A tuple of the arguments, broadcast to their common shape."},
    Function{"indices",
             "dimensions, dtype=None, sparse=False",
             grid_traits,
             build_indices,
             {},
             "The indices of a grid, stacked along the first axis."},
    Function{"linspace",
             "start, stop, num=50, endpoint=True, retstep=False, dtype=None, axis=0",
             grid_traits,
             build_linspace,
             {},
             "`num` evenly spaced values. The bounds may be arrays."},
    Function{"logspace",
             "start, stop, num=50, endpoint=True, base=10.0, dtype=None, axis=0",
             grid_traits,
             build_logspace,
             {},
             "`base ** linspace(...)`."},
    Function{"eye", "N, M=None, k=0, dtype=None", grid_traits, build_mask_matrix, MatrixPart::diagonal,
             "Ones on diagonal `k`, and zeros elsewhere."},
    Function{"identity", "n, dtype=None", grid_traits, build_mask_matrix, MatrixPart::diagonal,
             "The identity matrix."},
    Function{"tri", "N, M=None, k=0, dtype=None", grid_traits, build_mask_matrix, MatrixPart::lower,
             "Ones on and below diagonal `k`, and zeros elsewhere."},
    Function{"tril", "m, k=0", grid_traits, build_triangle, MatrixPart::lower,
             "Zeroes the elements above diagonal `k`."},
    Function{"triu", "m, k=0", grid_traits, build_triangle, MatrixPart::upper,
             "Zeroes the elements below diagonal `k`."},
    Function{"diagonal",
             "a, offset=0, axis1=0, axis2=1",
             grid_traits | trait::method | trait::aliases_argument,
             build_diagonal,
             {},
             "A view of a diagonal, as the last axis."},
    Function{"diag",
             "v, k=0",
             grid_traits,
             build_diag,
             {},
             "The diagonal of a matrix, or a matrix with a vector as its diagonal."},
    Function{"trace",
             "a, offset=0, axis1=0, axis2=1, dtype=None",
             grid_traits | trait::method,
             build_trace,
             {},
             "The sum of a diagonal."},
};

}  // namespace

Section get_grid_section() { return {"Grids and matrices", grid_functions}; }

}  // namespace fw::frontend
