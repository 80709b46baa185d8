#include "rewrites/term.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "ir/evaluate.hpp"

namespace fw::rewrites::dsl {
namespace {

using ir::Opcode;

std::optional<ir::ValueId> fold_constants(const TermContext& context, Opcode code,
                                          std::span<const ir::ValueId> operands, DType result_dtype,
                                          const ir::Attributes& attributes) {
  if (context.folding != Folding::constants) return std::nullopt;
  ir::Builder& builder = context.builder;
  if (code == Opcode::where) {
    if (const auto condition = builder.function().constant_bits(operands[0]))
      return operands[*condition != 0 ? 1 : 2];
  }
  std::vector<std::uint64_t> elements;
  for (const ir::ValueId operand : operands) {
    const auto bits = builder.function().constant_bits(operand);
    if (!bits) return std::nullopt;
    elements.push_back(*bits);
  }
  const auto bits = ir::evaluate(code, builder.dtype(operands.back()), result_dtype, elements, attributes);
  return bits ? std::optional(builder.constant_bits(result_dtype, *bits)) : std::nullopt;
}

const Term& find_non_literal(std::span<const Term> operands) {
  const auto found = std::ranges::find_if_not(operands, &Term::is_literal);
  if (found == operands.end()) ir::throw_internal_error("all operands of an operation are literals");
  return *found;
}

/// `code` is `add`, `sub` or `mul`.
Term apply_arithmetic(Opcode code, Term a, Term b) {
  const std::array operands{a, b};
  const Term& typed = find_non_literal(operands);
  if (typed.get_context().folding != Folding::integer_identities || !is_integer(typed.get_dtype()))
    return apply_op(code, operands);
  a = make_constant(a, typed);
  b = make_constant(b, typed);
  const auto a_bits = a.get_constant_bits();
  const auto b_bits = b.get_constant_bits();
  if (code == Opcode::mul) {
    if (a_bits == 0U || b_bits == 1U) return a;
    if (b_bits == 0U || a_bits == 1U) return b;
  } else {
    if (code == Opcode::add && a_bits == 0U) return b;
    if (b_bits == 0U) return a;
  }
  return apply_op(code, {a, b});
}

}  // namespace

FloatFormat FloatFormat::from_dtype(DType dtype) {
  return dtype == DType::float64 ? FloatFormat{dtype, DType::int64, 64, 52, 1023}
                                 : FloatFormat{dtype, DType::int32, 32, 23, 127};
}

std::int64_t FloatFormat::encode_bits(double value) const {
  return is_float64() ? std::bit_cast<std::int64_t>(value)
                      : std::bit_cast<std::int32_t>(static_cast<float>(value));
}

double FloatFormat::get_min_normal() const { return std::ldexp(1.0, 1 - max_exponent); }
double FloatFormat::get_rounding_bias() const { return std::ldexp(1.5, fraction_bits); }

ir::ValueId Term::materialize(const TermContext& context, DType integer_dtype) const {
  if (!is_literal()) return value_;
  return is_integer_literal_ ? context.builder.integer(integer_dtype, integer_literal_)
                             : context.builder.real(context.format.float_dtype, float_literal_);
}

Terms make_terms(const TermContext& context, std::span<const ir::ValueId> values) {
  Terms terms;
  terms.reserve(values.size());
  for (const ir::ValueId value : values) terms.emplace_back(context, value);
  return terms;
}

ir::Values get_values(std::span<const Term> terms) {
  ir::Values values(terms.size());
  std::ranges::transform(terms, values.begin(), &Term::get_value);
  return values;
}

Term apply_op(Opcode code, std::span<const Term> operands, const ir::Attributes& attributes) {
  const TermContext& context = find_non_literal(operands).get_context();
  const auto data_operands = operands.subspan(code == Opcode::where ? 1 : 0);
  const auto typed = std::ranges::find_if_not(data_operands, &Term::is_literal);
  const DType integer_dtype = typed != data_operands.end() ? typed->get_dtype() : DType::int64;
  ir::Values values;
  values.reserve(operands.size());
  for (const Term& operand : operands) values.push_back(operand.materialize(context, integer_dtype));

  const DType result_dtype = ir::get_op_info(code).kind == ir::OpKind::comparison
                                 ? DType::boolean
                                 : context.builder.dtype(values.back());
  const auto folded = fold_constants(context, code, values, result_dtype, attributes);
  return {context, folded ? *folded : context.builder.apply(code, std::move(values), attributes)};
}

Term convert(Opcode code, Term x, DType dtype, const ir::Attributes& attributes) {
  const ir::ValueId value = x.get_value();
  const auto folded = fold_constants(x.get_context(), code, {&value, 1}, dtype, attributes);
  return {x.get_context(), folded ? *folded : x.get_builder().convert(code, value, dtype, attributes)};
}

Term operator+(Term a, Term b) { return apply_arithmetic(Opcode::add, a, b); }
Term operator-(Term a, Term b) { return apply_arithmetic(Opcode::sub, a, b); }
Term operator*(Term a, Term b) { return apply_arithmetic(Opcode::mul, a, b); }

}  // namespace fw::rewrites::dsl
