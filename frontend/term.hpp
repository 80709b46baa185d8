#pragma once

#include "frontend/value.hpp"

namespace fw::frontend {

class Emitter;

/// An IR value with overloaded operators: the expression DSL for composite functions. There is no type
/// promotion: the operands of an operation have one dtype, and a number takes the dtype of the other operand.
struct Term {
  Emitter* emitter = nullptr;
  ir::ValueId id = ir::no_value;

  [[nodiscard]] DType get_dtype() const;
  /// Emits a constant of this term's dtype.
  [[nodiscard]] Term make_constant(double number) const;
  [[nodiscard]] Term cast_to(DType dtype) const;
  [[nodiscard]] Term bitcast_to(DType dtype) const;
  /// Casts a float16 or a bfloat16 to float32, because the IR has no arithmetic on them.
  [[nodiscard]] Term widen_float16() const;
  /// Returns the term as a `Value` that is not weak.
  [[nodiscard]] Value to_value() const;
  [[nodiscard]] Value to_value(DType dtype) const { return cast_to(dtype).to_value(); }
};

/// A term, or a number that is materialised as a constant of the other operand's dtype.
class TermOrNumber {
 public:
  TermOrNumber(Term term) : term_(term) {}
  TermOrNumber(double number) : number_(number) {}

  [[nodiscard]] Term materialize_as(Term other) const {
    return term_.emitter != nullptr ? term_ : other.make_constant(number_);
  }
  [[nodiscard]] Term materialize_as(const TermOrNumber& other) const { return materialize_as(other.term_); }

 private:
  Term term_;
  double number_ = 0;
};

Term apply(ir::Opcode code, Term a);
Term apply(ir::Opcode code, Term a, TermOrNumber b);
/// At least one of `a` and `b` must be a term.
Term where(Term condition, TermOrNumber a, TermOrNumber b);

inline Term operator+(Term a, TermOrNumber b) { return apply(ir::Opcode::add, a, b); }
inline Term operator-(Term a, TermOrNumber b) { return apply(ir::Opcode::sub, a, b); }
inline Term operator*(Term a, TermOrNumber b) { return apply(ir::Opcode::mul, a, b); }
inline Term operator/(Term a, TermOrNumber b) { return apply(ir::Opcode::div, a, b); }
inline Term operator&(Term a, TermOrNumber b) { return apply(ir::Opcode::bit_and, a, b); }
inline Term operator|(Term a, TermOrNumber b) { return apply(ir::Opcode::bit_or, a, b); }
inline Term operator<<(Term a, TermOrNumber b) { return apply(ir::Opcode::shl, a, b); }
inline Term operator>>(Term a, TermOrNumber b) { return apply(ir::Opcode::shr, a, b); }
inline Term operator~(Term a) { return apply(ir::Opcode::bit_not, a); }
inline Term operator<(Term a, TermOrNumber b) { return apply(ir::Opcode::lt, a, b); }
inline Term operator>(Term a, TermOrNumber b) { return apply(ir::Opcode::lt, b.materialize_as(a), a); }
inline Term operator<=(Term a, TermOrNumber b) { return apply(ir::Opcode::le, a, b); }
inline Term operator>=(Term a, TermOrNumber b) { return apply(ir::Opcode::le, b.materialize_as(a), a); }
inline Term equal(Term a, TermOrNumber b) { return apply(ir::Opcode::eq, a, b); }
inline Term not_equal(Term a, TermOrNumber b) { return apply(ir::Opcode::ne, a, b); }
inline Term is_nan(Term a) { return not_equal(a, a); }
inline Term magnitude(Term a) { return apply(ir::Opcode::abs, a); }
inline Term reciprocal(Term a) { return a.make_constant(1) / a; }
inline Term clamp(Term a, double low, double high) {
  return apply(ir::Opcode::min, apply(ir::Opcode::max, a, low), high);
}

}  // namespace fw::frontend
