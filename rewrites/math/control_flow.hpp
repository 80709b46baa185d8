#pragma once

#include <functional>
#include <initializer_list>

#include "rewrites/term.hpp"

// The branches, slow paths and loops of math expansions. Each acts on every lane separately.
namespace fw::rewrites::math {

/// The results of a branch that has two.
struct TermPair {
  Term first;
  Term second;
};

/// It is built inside its branch, and runs only if some lane takes that branch.
template <class Result>
using BranchBody = std::function<Result()>;

Term emit_branch(Term condition, const BranchBody<Term>& then, const BranchBody<Term>& otherwise);
TermPair emit_branch(Term condition, const BranchBody<TermPair>& then, const BranchBody<TermPair>& otherwise);

/// The result of `slow_path` in the lanes where the unlikely `condition` holds, and `fast_result` in the
/// others.
Term emit_slow_path(Term condition, Term fast_result, const BranchBody<Term>& slow_path);
TermPair emit_slow_path(Term condition, TermPair fast_result, const BranchBody<TermPair>& slow_path);

/// The state after repeating `step` while `condition` holds, which it does for at most `max_trip_count`
/// iterations. The state has the shape of the first condition, and no literals.
Terms emit_while(const Terms& initial, const std::function<Term(const Terms&)>& condition,
                 const std::function<Terms(const Terms&)>& step, int max_trip_count);

/// Calls the scalar reference implementation of `function` for each active lane.
Term scalar_call(ir::Opcode function, std::initializer_list<Term> operands);

}  // namespace fw::rewrites::math
