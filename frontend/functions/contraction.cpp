#include "frontend/functions/contraction.hpp"

#include <algorithm>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// The most products for each element that is read or written. BLAS reuses blocks in registers and uses FMA,
/// so it is faster above this ratio.
constexpr double max_products_per_element = 8;
/// A contraction with at most this many products is accepted at any ratio.
constexpr double max_small_product_count = 32768;

/// The longest sum of a matrix product that is written out term by term. A loop over so few terms would have
/// to be vectorised, or would keep a short axis of the result from being unrolled.
constexpr std::int64_t max_expanded_term_count = 16;
/// The same for a sum over several axes whose factors are reused along some of them, as in a quadratic form.
constexpr std::int64_t max_expanded_form_term_count = 64;

double count_as_real(const ir::Shape& shape) {
  return std::ranges::fold_left(
      shape, 1.0, [](double count, std::int64_t extent) { return count * static_cast<double>(extent); });
}

/// Returns the result's labels, and then the summed ones.
Dims list_domain_labels(const Contraction& contraction) {
  Dims labels = contraction.result_labels;
  for (const Contraction::Factor& factor : contraction.factors) {
    for (const std::int64_t label : factor.labels) {
      if (!std::ranges::contains(labels, label)) labels.push_back(label);
    }
  }
  return labels;
}

void refuse_large_product(const Invocation& call, std::span<const Term> factors, const ir::Shape& domain,
                          const ir::Shape& result_shape) {
  double element_count = count_as_real(result_shape);
  for (const Term factor : factors) element_count += count_as_real(get_term_shape(factor));
  if (count_as_real(domain) <= std::max(max_small_product_count, max_products_per_element * element_count))
    return;
  call.emitter.throw_error(Error::Kind::unsupported,
                           {"`", call.name, "` over the extents ", ir::to_string(domain),
                            " is a large matrix product, with more than 8 products for each element of its ",
                            "operands and result; compute it with NumPy"});
}

Term multiply_factors(std::span<const Term> factors, DType dtype) {
  Term product = factors.front().cast_to(dtype).widen_float16();
  for (const Term factor : factors.subspan(1))
    product = apply(dtype == DType::boolean ? Opcode::bit_and : Opcode::mul, product,
                    factor.cast_to(dtype).widen_float16());
  return product;
}

/// Whether at least two of `factors` vary along some axes of the result, and are reused along others.
bool is_matrix_product(std::span<const Term> factors, const ir::Shape& result_shape) {
  const auto is_partly_reused = [&](Term factor) {
    const ir::Shape shape = get_term_shape(factor);
    const std::int64_t row_count = ir::Shape({shape.begin(), result_shape.size()}).product();
    return row_count > 1 && row_count < result_shape.product();
  };
  return std::ranges::count_if(factors, is_partly_reused) >= 2;
}

/// Whether a factor varies along some summed axes, and is reused along others.
bool is_multilinear_form(std::span<const Term> factors, std::size_t result_rank, std::int64_t term_count) {
  return std::ranges::any_of(factors, [&](Term factor) {
    const ir::Shape shape = get_term_shape(factor);
    const std::int64_t row_length = ir::Shape({shape.begin() + result_rank, shape.end()}).product();
    return row_length > 1 && row_length < term_count;
  });
}

bool should_expand_sum(std::span<const Term> factors, const ir::Shape& result_shape,
                       std::int64_t term_count) {
  if (term_count == 1) return true;
  if (term_count <= max_expanded_term_count && is_matrix_product(factors, result_shape)) return true;
  return term_count <= max_expanded_form_term_count && result_shape.product() > term_count &&
         is_multilinear_form(factors, result_shape.size(), term_count);
}

/// Adds the products of slices of `factors`, one for each index along the `summed_axes` of `domain`.
Term emit_expanded_sum(std::span<const Term> factors, const ir::Shape& domain,
                       std::span<const std::int64_t> summed_axes, DType dtype) {
  if (summed_axes.empty()) return multiply_factors(factors, dtype);
  const std::int64_t axis = summed_axes.front();
  Term sum;
  for (std::int64_t index = 0; index < domain[axis]; ++index) {
    std::vector<Term> slices;
    for (const Term factor : factors)
      slices.push_back(get_term_shape(factor)[axis] == 1 ? factor : slice_axis(factor, axis, index, 1));
    const Term term = emit_expanded_sum(slices, domain, summed_axes.subspan(1), dtype);
    sum = index == 0 ? term : apply(dtype == DType::boolean ? Opcode::bit_or : Opcode::add, sum, term);
  }
  return sum;
}

}  // namespace

Term get_factor_argument(const Invocation& call, std::size_t index) {
  const Value value = call.get_unpredicated(index);
  if (value.labels != nullptr && call.emitter.get_rank(value) > 1) {
    call.emitter.throw_error(
        Error::Kind::unsupported,
        {"`", call.name, "` contracts axes by position, and xarray by name; pass `np.asarray(x)`"});
  }
  return call.emitter.to_term(value);
}

Term align_factor(const Contraction::Factor& factor, const Dims& labels) {
  const ir::Shape shape = get_term_shape(factor.values);
  ir::ViewMap map = make_full_map(shape);
  map.shape = Dims::filled(labels.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    map.axis[axis] = std::ranges::find(labels, factor.labels[axis]) - labels.begin();
    map.shape[map.axis[axis]] = shape[axis];
  }
  return factor.values.emitter->view(factor.values, map.canonicalize());
}

Term emit_contraction(const Invocation& call, const Contraction& contraction, std::optional<DType> dtype) {
  Emitter& emitter = call.emitter;
  const Dims labels = list_domain_labels(contraction);
  std::vector<Term> factors;
  ir::Shape domain;
  Promotion promotion;
  for (const Contraction::Factor& factor : contraction.factors) {
    factors.push_back(align_factor(factor, labels));
    domain = emitter.broadcast_shapes(domain, get_term_shape(factors.back()));
    promotion.add_operand(factor.values.get_dtype(), false);
  }
  const DType result_dtype = dtype.value_or(promotion.get_dtype());
  const ir::Shape result_shape({domain.begin(), domain.begin() + contraction.result_labels.size()});
  refuse_large_product(call, factors, domain, result_shape);
  if (domain.product() == 0) return make_zeros(emitter, result_dtype, result_shape);

  ir::Attributes summed_axes;
  for (std::int64_t axis = std::ssize(result_shape); axis < std::ssize(domain); ++axis) {
    if (domain[axis] > 1) summed_axes.push_back(axis);
  }
  const std::int64_t term_count = domain.product() / result_shape.product();
  Term sum;
  if (should_expand_sum(factors, result_shape, term_count)) {
    sum = emit_expanded_sum(factors, domain, summed_axes, result_dtype);
    if (is_inexact(result_dtype)) sum = sum + 0;  // A sum starts from +0, so it is never -0.
  } else {
    const Opcode code = result_dtype == DType::boolean ? Opcode::reduce_max : Opcode::reduce_sum;
    const Term products = multiply_factors(factors, result_dtype);
    sum = {&emitter, emitter.get_builder().reduce(code, {products.id}, summed_axes).front()};
  }
  return emitter.reshape(sum.cast_to(result_dtype), result_shape);
}

}  // namespace fw::frontend
