#include "frontend/term.hpp"

#include "frontend/complex_numbers.hpp"
#include "frontend/emitter.hpp"

namespace fw::frontend {

DType Term::get_dtype() const { return emitter->get_builder().dtype(id); }

Term Term::make_constant(double number) const {
  if (is_inexact(get_dtype())) return {emitter, emitter->get_builder().real(get_dtype(), number)};
  return emitter->constant(get_dtype(), static_cast<std::int64_t>(number));
}

Term Term::cast_to(DType dtype) const { return emitter->cast(id, dtype); }

Term Term::bitcast_to(DType dtype) const { return {emitter, emitter->get_builder().bitcast(id, dtype)}; }

Term Term::widen_float16() const { return is_half_precision(get_dtype()) ? cast_to(DType::float32) : *this; }

Value Term::to_value() const { return emitter->make_array_value(id); }

Term apply(ir::Opcode code, Term a) { return a.emitter->apply(code, {a.id}); }

Term apply(ir::Opcode code, Term a, TermOrNumber b) {
  return a.emitter->apply(code, {a.id, b.materialize_as(a).id});
}

Term where(Term condition, TermOrNumber a, TermOrNumber b) {
  return condition.emitter->apply(ir::Opcode::where,
                                  {condition.id, a.materialize_as(b).id, b.materialize_as(a).id});
}

}  // namespace fw::frontend
