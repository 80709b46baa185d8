#include "rewrites/math/control_flow.hpp"

#include <cstdint>
#include <type_traits>
#include <vector>

namespace fw::rewrites::math {
namespace {

ir::Values materialize_result(Term result, Term condition) {
  return {make_constant(result, condition).get_value()};
}
ir::Values materialize_result(TermPair result, Term condition) {
  return {make_constant(result.first, condition).get_value(),
          make_constant(result.second, condition).get_value()};
}

template <class Result>
Result emit_if(Term condition, const BranchBody<Result>& then, const BranchBody<Result>& otherwise,
               bool is_rare) {
  const TermContext& context = condition.get_context();
  ir::Builder& builder = context.builder;
  const auto emit_region = [&](const BranchBody<Result>& body) {
    builder.open({}, ir::Hoisting::off);
    return builder.close(materialize_result(body(), condition));
  };
  ir::Values results;
  if (const auto bits = condition.get_constant_bits()) {
    results = materialize_result(*bits != 0 ? then() : otherwise(), condition);
  } else {
    const ir::RegionId then_region = emit_region(then);
    const ir::RegionId else_region = emit_region(otherwise);
    results = builder.if_(condition.get_value(), then_region, else_region, is_rare);
  }
  if constexpr (std::is_same_v<Result, TermPair>) {
    return {{context, results[0]}, {context, results[1]}};
  } else {
    return {context, results[0]};
  }
}

}  // namespace

Term emit_branch(Term condition, const BranchBody<Term>& then, const BranchBody<Term>& otherwise) {
  return emit_if(condition, then, otherwise, false);
}

TermPair emit_branch(Term condition, const BranchBody<TermPair>& then,
                     const BranchBody<TermPair>& otherwise) {
  return emit_if(condition, then, otherwise, false);
}

Term emit_slow_path(Term condition, Term fast_result, const BranchBody<Term>& slow_path) {
  return emit_if<Term>(condition, slow_path, [&] { return fast_result; }, true);
}

TermPair emit_slow_path(Term condition, TermPair fast_result, const BranchBody<TermPair>& slow_path) {
  return emit_if<TermPair>(condition, slow_path, [&] { return fast_result; }, true);
}

Terms emit_while(const Terms& initial, const std::function<Term(const Terms&)>& condition,
                 const std::function<Terms(const Terms&)>& step, int max_trip_count) {
  const Term entry_condition = condition(initial);
  const TermContext& context = entry_condition.get_context();
  ir::Builder& builder = context.builder;
  std::vector<ir::Type> types;
  for (const Term& term : initial) types.push_back({term.get_dtype(), entry_condition.get_shape()});
  Terms next = step(make_terms(context, builder.open(types, ir::Hoisting::off)));
  next.insert(next.begin(), condition(next));
  const ir::RegionId body = builder.close(get_values(next));
  return make_terms(context, builder.while_(entry_condition.get_value(), get_values(initial), body,
                                            max_trip_count, max_trip_count));
}

Term scalar_call(ir::Opcode function, std::initializer_list<Term> operands) {
  return dsl::apply_op(ir::Opcode::scalar_call, operands, {static_cast<std::int64_t>(function)});
}

}  // namespace fw::rewrites::math
