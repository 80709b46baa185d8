// The products of two arrays. Each only labels the axes of its operands for `emit_contraction`.
#include <algorithm>
#include <array>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/contraction.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

/// An operand of a product, with the axes that are summed in the order in which they are paired.
struct ProductOperand {
  Term values;
  Dims summed_axes;
  /// This many leading axes broadcast with the other operand's, not counting summed ones.
  std::int64_t batch_rank = 0;
};

std::int64_t get_term_rank(Term term) { return std::ssize(get_term_shape(term)); }

Dims list_summed_extents(const ProductOperand& operand) {
  const ir::Shape shape = get_term_shape(operand.values);
  Dims extents;
  for (const std::int64_t axis : operand.summed_axes) extents.push_back(shape[axis]);
  return extents;
}

/// The result has the batch axes, then the free axes of `a`, and then those of `b`.
Term emit_pair_product(const Invocation& call, const ProductOperand& a, const ProductOperand& b) {
  if (list_summed_extents(a) != list_summed_extents(b)) {
    call.emitter.throw_error(
        Error::Kind::value,
        {"`", call.name, "` cannot contract the shapes ", ir::to_string(get_term_shape(a.values)), " and ",
         ir::to_string(get_term_shape(b.values)), ": the summed axes have the extents ",
         ir::to_string(list_summed_extents(a)), " and ", ir::to_string(list_summed_extents(b))});
  }
  // Batch axes have negative labels, summed axes the first nonnegative ones, and free axes the next.
  Contraction contraction;
  for (std::int64_t label = -std::max(a.batch_rank, b.batch_rank); label < 0; ++label)
    contraction.result_labels.push_back(label);
  std::int64_t next_free_label = std::ssize(a.summed_axes);
  for (const ProductOperand* operand : {&a, &b}) {
    Dims labels;
    std::int64_t next_batch_label = -operand->batch_rank;
    for (std::int64_t axis = 0; axis < get_term_rank(operand->values); ++axis) {
      if (const auto* summed = std::ranges::find(operand->summed_axes, axis);
          summed != operand->summed_axes.end()) {
        labels.push_back(summed - operand->summed_axes.begin());
      } else if (next_batch_label < 0) {
        labels.push_back(next_batch_label++);
      } else {
        contraction.result_labels.push_back(next_free_label);
        labels.push_back(next_free_label++);
      }
    }
    contraction.factors.push_back({operand->values, labels});
  }
  return emit_contraction(call, contraction);
}

/// Returns argument `index`, whose last `core_rank` axes are a vector or a matrix.
ProductOperand get_batched_operand(const Invocation& call, std::size_t index, std::int64_t core_rank,
                                   std::int64_t summed_axis) {
  const Term values = get_factor_argument(call, index);
  const std::int64_t rank = get_term_rank(values);
  if (rank < core_rank) {
    call.emitter.throw_error(Error::Kind::value,
                             {"operand ", to_string(index), " of `", call.name, "` has ", to_string(rank),
                              " axes, but needs ", to_string(core_rank)});
  }
  return {values, {normalize_axis(call.emitter, summed_axis, rank)}, rank - core_rank};
}

enum class MatrixProduct : std::uint8_t { by_rank, matrix_vector, vector_matrix };

Value build_matmul(const Invocation& call) {
  const auto kind = call.get_variant<MatrixProduct>();
  const auto get_core_rank = [&](std::size_t index, MatrixProduct kind_with_matrix) -> std::int64_t {
    if (kind != MatrixProduct::by_rank) return kind == kind_with_matrix ? 2 : 1;
    return get_term_rank(get_factor_argument(call, index)) > 1 ? 2 : 1;
  };
  const ProductOperand a = get_batched_operand(call, 0, get_core_rank(0, MatrixProduct::matrix_vector), -1);
  const std::int64_t core_rank = get_core_rank(1, MatrixProduct::vector_matrix);
  return emit_pair_product(call, a, get_batched_operand(call, 1, core_rank, -core_rank)).to_value();
}

Value build_vecdot(const Invocation& call) {
  const std::int64_t axis = call.get_integer(2, -1);
  const ProductOperand a = get_batched_operand(call, 0, 1, axis);
  return emit_pair_product(call, a, get_batched_operand(call, 1, 1, axis)).to_value();
}

Value build_dot_or_inner(const Invocation& call) {
  const Term a = get_factor_argument(call, 0);
  const Term b = get_factor_argument(call, 1);
  if (get_term_rank(a) == 0 || get_term_rank(b) == 0)
    return apply_ufunc(call.emitter, Operator::multiply, a.to_value(), b.to_value());
  const std::int64_t axis_of_b = std::max<std::int64_t>(get_term_rank(b) - (call.name == "dot" ? 2 : 1), 0);
  return emit_pair_product(call, {a, {get_term_rank(a) - 1}}, {b, {axis_of_b}}).to_value();
}

Value build_vdot(const Invocation& call) {
  const Term a = flatten_array(get_factor_argument(call, 0));
  return emit_pair_product(call, {a, {0}}, {flatten_array(get_factor_argument(call, 1)), {0}}).to_value();
}

Value build_tensordot(const Invocation& call) {
  Emitter& emitter = call.emitter;
  ProductOperand a{get_factor_argument(call, 0), {}};
  ProductOperand b{get_factor_argument(call, 1), {}};
  if (call[2].is(Value::Kind::tuple)) {
    if (call[2].items.size() != 2)
      emitter.throw_error(Error::Kind::value, {"`axes` of `tensordot` is an integer or a pair"});
    a.summed_axes = normalize_axes(emitter, call[2].items[0], get_term_rank(a.values));
    b.summed_axes = normalize_axes(emitter, call[2].items[1], get_term_rank(b.values));
  } else {
    const std::int64_t count = call.get_integer(2, 2);
    for (std::int64_t axis = 0; axis < count; ++axis) {
      a.summed_axes.push_back(normalize_axis(emitter, axis - count, get_term_rank(a.values)));
      b.summed_axes.push_back(normalize_axis(emitter, axis, get_term_rank(b.values)));
    }
  }
  return emit_pair_product(call, a, b).to_value();
}

constexpr unsigned contraction_traits = trait::numpy | trait::shape_dependent;

constexpr std::array contraction_functions{
    Function{"matmul", "x1, x2", contraction_traits, build_matmul, MatrixProduct::by_rank,
             "`x1 @ x2`. Like the other contractions, it refuses a large matrix product."},
    Function{"matvec", "x1, x2", contraction_traits, build_matmul, MatrixProduct::matrix_vector,
             "The products of matrices and vectors."},
    Function{"vecmat", "x1, x2", contraction_traits, build_matmul, MatrixProduct::vector_matrix,
             "The products of vectors and matrices."},
    Function{"vecdot",
             "x1, x2, *, axis=-1",
             contraction_traits,
             build_vecdot,
             {},
             "The dot products along an axis."},
    Function{"dot",
             "a, b",
             contraction_traits | trait::method,
             build_dot_or_inner,
             {},
             "The sum of products over the last axis of `a` and the second-to-last of `b`."},
    Function{"inner",
             "a, b",
             contraction_traits,
             build_dot_or_inner,
             {},
             "The sum of products over the last axes."},
    Function{"vdot", "a, b", contraction_traits, build_vdot, {}, "The dot product of the flattened arrays."},
    Function{"tensordot",
             "a, b, axes=2",
             contraction_traits | trait::returns_ndarray,
             build_tensordot,
             {},
             "The sum of products over the given axes."},
    Function{"einsum",
             "subscripts, a, b=None, c=None, d=None, e=None, f=None, *, dtype=None, optimize=False",
             contraction_traits,
             build_einsum,
             {},
             "Einstein summation of up to six operands, in one loop nest. `optimize` has no effect."},
};

}  // namespace

Section get_contraction_section() { return {"Contractions", contraction_functions}; }

}  // namespace fw::frontend
