#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "ir/builder.hpp"

// The expression DSL of the rewrites: C++ operators that build IR, so that a rewrite reads like its formula.
// The functions have a namespace of their own, where argument-dependent lookup finds them.
namespace fw::rewrites::dsl {

/// The IEEE 754 parameters of float32 or float64.
struct FloatFormat {
  DType float_dtype;
  DType integer_dtype;  ///< Signed, of the same width.
  int bit_width;
  int fraction_bits;
  int max_exponent;

  static FloatFormat from_dtype(DType dtype);

  [[nodiscard]] bool is_float64() const { return float_dtype == DType::float64; }
  /// The bit pattern of `value` in this format, sign-extended.
  [[nodiscard]] std::int64_t encode_bits(double value) const;
  [[nodiscard]] std::int64_t get_sign_mask() const { return encode_bits(-0.0); }
  [[nodiscard]] double get_min_normal() const;
  /// Adding this constant rounds to an integer, and leaves that integer in the low bits of the sum.
  [[nodiscard]] double get_rounding_bias() const;
};

/// The simplifications that are applied while an expression is built.
enum class Folding : std::uint8_t {
  /// Operations on constants are evaluated, and a `where` with a constant condition is resolved.
  constants,
  /// The operators `+`, `-` and `*` on integers eliminate operands that are 0 or 1, as in address arithmetic.
  integer_identities,
};

/// What the terms of one expression share. It must outlive them.
struct TermContext {
  ir::Builder& builder;
  FloatFormat format;  ///< Of float literals.
  Folding folding = Folding::constants;
};

/// An IR value, or a C++ literal that becomes a constant when it is used as an operand. A float literal has
/// the context's format, and an integer literal has the dtype of the other operand.
class Term {
 public:
  Term(const TermContext& context, ir::ValueId value) : context_(&context), value_(value) {}
  Term(double literal) : float_literal_(literal) {}
  template <std::integral Integer>
  Term(Integer literal) : is_integer_literal_(true), integer_literal_(literal) {}

  [[nodiscard]] bool is_literal() const { return context_ == nullptr; }
  [[nodiscard]] bool is_constant() const { return is_literal() || get_constant_bits(); }
  /// The value, or for a literal a constant in `context`, of `integer_dtype` if it is an integer.
  [[nodiscard]] ir::ValueId materialize(const TermContext& context, DType integer_dtype) const;

  // The remaining members require a term that is not a literal.

  [[nodiscard]] ir::ValueId get_value() const { return value_; }
  [[nodiscard]] const TermContext& get_context() const { return *context_; }
  [[nodiscard]] ir::Builder& get_builder() const { return context_->builder; }
  [[nodiscard]] const FloatFormat& get_format() const { return context_->format; }
  [[nodiscard]] const ir::Type& get_type() const { return get_builder().type(value_); }
  [[nodiscard]] DType get_dtype() const { return get_type().dtype; }
  [[nodiscard]] const ir::Shape& get_shape() const { return get_type().shape; }
  [[nodiscard]] std::optional<std::uint64_t> get_constant_bits() const {
    return get_builder().function().constant_bits(value_);
  }

 private:
  const TermContext* context_ = nullptr;
  ir::ValueId value_ = ir::no_value;
  bool is_integer_literal_ = false;
  double float_literal_ = 0;
  std::int64_t integer_literal_ = 0;
};

using Terms = std::vector<Term>;

Terms make_terms(const TermContext& context, std::span<const ir::ValueId> values);
/// No element of `terms` is a literal.
ir::Values get_values(std::span<const Term> terms);

/// `literal` as the constant that it would become in an operation with `other`.
inline Term make_constant(Term literal, Term other) {
  return {other.get_context(), literal.materialize(other.get_context(), other.get_dtype())};
}

/// An elementwise operation or a comparison. At least one operand is not a literal. If both alternatives of a
/// `where` are integer literals, they are int64.
Term apply_op(ir::Opcode code, std::span<const Term> operands, const ir::Attributes& attributes = {});
inline Term apply_op(ir::Opcode code, std::initializer_list<Term> operands,
                     const ir::Attributes& attributes = {}) {
  return apply_op(code, std::span(operands), attributes);
}
Term convert(ir::Opcode code, Term x, DType dtype, const ir::Attributes& attributes = {});

Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
inline Term operator/(Term a, Term b) { return apply_op(ir::Opcode::div, {a, b}); }
inline Term operator&(Term a, Term b) { return apply_op(ir::Opcode::bit_and, {a, b}); }
inline Term operator|(Term a, Term b) { return apply_op(ir::Opcode::bit_or, {a, b}); }
inline Term operator^(Term a, Term b) { return apply_op(ir::Opcode::bit_xor, {a, b}); }
inline Term operator<<(Term a, Term b) { return apply_op(ir::Opcode::shl, {a, b}); }
inline Term operator>>(Term a, Term b) { return apply_op(ir::Opcode::shr, {a, b}); }
inline Term operator<(Term a, Term b) { return apply_op(ir::Opcode::lt, {a, b}); }
inline Term operator<=(Term a, Term b) { return apply_op(ir::Opcode::le, {a, b}); }
inline Term operator>(Term a, Term b) { return b < a; }
inline Term operator>=(Term a, Term b) { return b <= a; }
inline Term operator-(Term a) { return apply_op(ir::Opcode::neg, {a}); }
inline Term operator~(Term a) { return apply_op(ir::Opcode::bit_not, {a}); }
inline Term equal(Term a, Term b) { return apply_op(ir::Opcode::eq, {a, b}); }
inline Term not_equal(Term a, Term b) { return apply_op(ir::Opcode::ne, {a, b}); }
inline Term min(Term a, Term b) { return apply_op(ir::Opcode::min, {a, b}); }
inline Term max(Term a, Term b) { return apply_op(ir::Opcode::max, {a, b}); }
inline Term fma(Term a, Term b, Term c) { return apply_op(ir::Opcode::fma, {a, b, c}); }
inline Term abs(Term x) { return apply_op(ir::Opcode::abs, {x}); }
inline Term sqrt(Term x) { return apply_op(ir::Opcode::sqrt, {x}); }
inline Term floor(Term x) { return apply_op(ir::Opcode::floor, {x}); }
inline Term rint(Term x) { return apply_op(ir::Opcode::rint, {x}); }
inline Term copysign(Term x, Term sign) { return apply_op(ir::Opcode::copysign, {x, sign}); }
inline Term popcount(Term x) { return apply_op(ir::Opcode::popcount, {x}); }
inline Term quotient(Term a, Term b) { return apply_op(ir::Opcode::quotient, {a, b}); }
inline Term mul_high(Term a, Term b) { return apply_op(ir::Opcode::mul_high, {a, b}); }
inline Term where(Term condition, Term a, Term b) { return apply_op(ir::Opcode::where, {condition, a, b}); }

inline Term cast(Term x, DType dtype) { return convert(ir::Opcode::cast, x, dtype); }
inline Term bitcast(Term x, DType dtype) { return convert(ir::Opcode::bitcast, x, dtype); }
inline Term to_bits(Term x) { return bitcast(x, x.get_format().integer_dtype); }
inline Term from_bits(Term bits) { return bitcast(bits, bits.get_format().float_dtype); }
inline Term broadcast_to(Term x, const ir::Shape& shape) {
  return {x.get_context(), x.get_builder().broadcast_to(x.get_value(), shape)};
}

}  // namespace fw::rewrites::dsl

namespace fw::rewrites {

using dsl::FloatFormat;
using dsl::Term;
using dsl::TermContext;
using dsl::Terms;

}  // namespace fw::rewrites
