#include "rewrites/autodiff/differential.hpp"

#include <algorithm>
#include <ranges>

#include "rewrites/autodiff/sequences.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

namespace {

/// Keeps the time linear in the length of a chain of scalar operations.
constexpr std::size_t max_scale_count = 12;

}  // namespace

Term DifferentialBuilder::make_term(ValueId value) const {
  return {builder_.dtype(value) == DType::float64 ? float64_context_ : float32_context_, value};
}

bool DifferentialBuilder::has_mask(const Differential& operand) const {
  return builder_.function().constant_bits(operand.mask) != 1U;
}

bool DifferentialBuilder::is_one(ValueId value) const {
  return value == builder_.real(builder_.dtype(value), 1);
}

ValueId DifferentialBuilder::multiply_values(ValueId left, ValueId right) {
  if (is_one(left)) return right;
  return is_one(right) ? left : (make_term(left) * make_term(right)).get_value();
}

ValueId DifferentialBuilder::combine_masks(Opcode code, ValueId left, ValueId right) {
  if (builder_.function().constant_bits(right)) std::swap(left, right);
  if (const auto bits = builder_.function().constant_bits(left))
    return (*bits != 0) == (code == Opcode::bit_and) ? right : left;
  return left == right ? left : builder_.apply(code, {left, right});
}

Differential DifferentialBuilder::make_product(DType dtype, std::initializer_list<Term> factors) {
  dtype = get_differential_dtype(dtype);
  Differential product{builder_.real(dtype, 1), builder_.boolean(true)};
  for (const Term& factor : factors) {
    const ValueId value = builder_.cast(make_constant(factor, make_term(product.value)).get_value(), dtype);
    if (!builder_.shape(value).empty()) {
      product.value = multiply_values(product.value, value);
    } else if (!is_one(value)) {
      product.scales.push_back(value);
    }
  }
  return product;
}

Differential DifferentialBuilder::apply_mask(Differential operand, Term mask) {
  operand.mask = combine_masks(Opcode::bit_and, operand.mask, mask.get_value());
  operand.is_value_masked = false;
  return operand;
}

Differential DifferentialBuilder::multiply(Differential left, const Differential& right) {
  const auto keeps_masked_value = [&](const Differential& masked, const Differential& other) {
    return masked.is_value_masked && is_one(other.value) && !has_mask(other);
  };
  left.is_value_masked = keeps_masked_value(left, right) || keeps_masked_value(right, left);
  left.value = multiply_values(left.value, right.value);
  left.mask = combine_masks(Opcode::bit_and, left.mask, right.mask);
  left.scales.append_range(right.scales);
  while (left.scales.size() > max_scale_count) {
    left.scales[1] = multiply_values(left.scales[0], left.scales[1]);
    left.scales.erase(left.scales.begin());
  }
  return left;
}

ValueId DifferentialBuilder::get_masked_value(const Differential& operand) {
  if (operand.is_value_masked || !has_mask(operand)) return operand.value;
  return builder_.where(operand.mask, operand.value, builder_.real(builder_.dtype(operand.value), 0));
}

Differential DifferentialBuilder::fold_scales(Differential operand, std::size_t kept_count) {
  ValueId product = builder_.real(builder_.dtype(operand.value), 1);
  for (const ValueId scale : operand.scales | std::views::drop(kept_count))
    product = multiply_values(product, scale);
  operand.scales.resize(kept_count);
  operand.value = multiply_values(operand.value, product);
  operand.is_value_masked = operand.is_value_masked && is_one(product);
  return operand;
}

void DifferentialBuilder::accumulate(OptionalDifferential& total, const OptionalDifferential& term) {
  if (!term) return;
  if (!total) {
    total = term;
    return;
  }
  if (total->value == term->value && total->mask == term->mask && total->scales == term->scales) {
    total = multiply(*total, make_product(builder_.dtype(total->value), {2.0}));
    return;
  }
  const auto common_count = static_cast<std::size_t>(std::ranges::mismatch(total->scales, term->scales).in1 -
                                                     total->scales.begin());
  Differential left = fold_scales(*total, common_count);
  Differential right = fold_scales(*term, common_count);
  if (left.mask != right.mask) {
    for (Differential* operand : {&left, &right}) {
      operand->value = get_masked_value(*operand);
      operand->is_value_masked = true;
    }
  }
  total = {(make_term(left.value) + make_term(right.value)).get_value(),
           combine_masks(Opcode::bit_or, left.mask, right.mask), left.scales,
           left.is_value_masked && right.is_value_masked};
}

Differential DifferentialBuilder::cast(Differential operand, DType dtype) {
  dtype = get_differential_dtype(dtype);
  operand.value = dsl::cast(make_term(operand.value), dtype).get_value();
  for (ValueId& scale : operand.scales) scale = dsl::cast(make_term(scale), dtype).get_value();
  return operand;
}

ValueId DifferentialBuilder::reduce_to_shape(Opcode code, ValueId value, const Shape& shape,
                                             const Shape& target) {
  const Shape& value_shape = builder_.shape(value);
  const Shape padded_target = pad_shape(target, shape.size());
  Attributes axes;
  Shape result_shape;
  for (std::size_t axis = 0; axis < value_shape.size(); ++axis) {
    const std::size_t full_axis = axis + shape.size() - value_shape.size();
    if (value_shape[axis] != 1 && padded_target[full_axis] == 1)
      axes.push_back(static_cast<std::int64_t>(axis));
    if (full_axis + target.size() >= shape.size())
      result_shape.push_back(std::min(value_shape[axis], padded_target[full_axis]));
  }
  return builder_.reshape(axes.empty() ? value : builder_.reduce(code, {value}, axes).front(), result_shape);
}

OptionalDifferential DifferentialBuilder::sum_to_shape(Differential operand, const Shape& shape,
                                                       const Shape& target) {
  if (shape.product() == 0) return std::nullopt;
  if (shape == target) return operand;
  const ValueId value = get_masked_value(operand);
  const Shape value_shape = pad_shape(builder_.shape(value), shape.size());
  const Shape padded_target = pad_shape(target, shape.size());
  std::int64_t repeat_count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (value_shape[axis] == 1 && padded_target[axis] == 1) repeat_count *= shape[axis];
  }
  operand = {reduce_to_shape(Opcode::reduce_sum, value, shape, target),
             reduce_to_shape(Opcode::reduce_max, operand.mask, shape, target), operand.scales, true};
  if (repeat_count == 1) return operand;
  const Term count = make_term(build_runtime_integer(builder_, repeat_count));
  return multiply(operand, make_product(builder_.dtype(value), {count}));
}

Differential DifferentialBuilder::rearrange(Differential operand, const ArrayMap& map) {
  for (ValueId* array : {&operand.value, &operand.mask}) {
    if (!builder_.shape(*array).empty()) *array = map(*array);
  }
  return operand;
}

Differential DifferentialBuilder::view(const Differential& operand, const ViewMap& map) {
  return rearrange(operand, [&](ValueId array) {
    return builder_.view(array, map.project_to_operand(builder_.shape(array)));
  });
}

Differential DifferentialBuilder::map_linearly(const Differential& operand, const ArrayMap& map) {
  return {map(get_masked_value(operand)), map(operand.mask), operand.scales, true};
}

Differential DifferentialBuilder::scatter(const OptionalDifferential& base, std::int64_t length,
                                          ValueId index, const Differential& operand) {
  const DType dtype = builder_.dtype(operand.value);
  const Differential initial = materialize(base, dtype);
  const Differential terms = base ? materialize(operand, dtype) : operand;
  // Without a mask, a second scatter would only mark the elements that no index selects.
  const ValueId mask = has_mask(terms) && has_mask(initial)
                           ? builder_.scatter(initial.mask, length, index, terms.mask, Opcode::bit_or)
                           : builder_.boolean(true);
  return {builder_.scatter(initial.value, length, index, get_masked_value(terms), Opcode::add), mask,
          terms.scales, true};
}

Differential DifferentialBuilder::materialize(const OptionalDifferential& operand, DType dtype) {
  if (!operand) return make_masked(builder_.real(get_differential_dtype(dtype), 0), builder_.boolean(false));
  const Differential folded = fold_scales(*operand, 0);
  return make_masked(get_masked_value(folded), folded.mask);
}

}  // namespace fw::rewrites::autodiff
