// Algebraic simplification that preserves every bit: applies the rules of `rules.cpp`, folds constants and
// chains of casts, and converts an `if` with empty arms to `where`.
//
//   %four = add 2.0, 2.0       =>     %y = mul %x, 0.25
//   %y = div %x, %four
#include <algorithm>
#include <array>
#include <optional>

#include "ir/analysis.hpp"
#include "ir/evaluate.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/graph/backward_slice.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/rules.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

struct Match {
  const Rule* rule = nullptr;
  DType dtype = DType::boolean;
  std::array<ValueId, Pattern::slot_count> values{no_value, no_value, no_value, no_value, no_value, no_value};
};

bool match_operands(const Function& function, const Pattern& pattern, const Values& operands, Match& match);

bool match_value(const Function& function, const Pattern& pattern, ValueId value, Match& match) {
  if (pattern.kind == Pattern::Kind::operation) {
    const Op* op = function.get_producer(value, pattern.code);
    return op != nullptr && match_operands(function, pattern, op->operands, match);
  }
  const DType dtype = function.dtype(value);
  if (pattern.is_bool && dtype != DType::boolean) return false;
  if (!pattern.is_bool) match.dtype = dtype;
  if (pattern.kind != Pattern::Kind::variable) {
    const std::optional<std::uint64_t> bits = function.constant_bits(value);
    if (!bits || pattern.kind == Pattern::Kind::literal) return bits && *bits == pattern.bits(dtype);
  }
  ValueId& bound = match.values[pattern.slot];
  if (bound == no_value) bound = value;
  return bound == value;
}

bool match_operands(const Function& function, const Pattern& pattern, const Values& operands, Match& match) {
  const auto matches = [&](std::size_t swap) {
    Match attempt = match;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (!match_value(function, pattern.operands[k], operands[k ^ swap], attempt)) return false;
    }
    match = attempt;
    return true;
  };
  return matches(0) || (has_flag(pattern.code, flag::commutative) && matches(1));
}

/// The first rule that matches and removes no value that could raise an error.
std::optional<Match> find_rule(const Function& function, Opcode code, const Values& operands,
                               const std::vector<bool>& fallible) {
  for (const Rule& rule : get_rules_for(code)) {
    Match match{&rule};
    if (!match_operands(function, rule.from, operands, match)) continue;
    const ValueId constant = match.values[Rule::constant_slot];
    bool applies =
        rule.holds(match.dtype, constant == no_value ? 0 : function.constant_bits(constant).value_or(0));
    for (std::size_t slot = 0; slot < Pattern::slot_count; ++slot) {
      const ValueId value = match.values[slot];
      applies = applies && (value == no_value || !fallible[to_index(value)] || rule.to.uses_slot(slot));
    }
    if (applies) return match;
  }
  return std::nullopt;
}

/// Math functions are not folded: their generated code may round differently.
std::optional<std::uint64_t> fold_constants(const Function& function, const Op& op, const Values& operands,
                                            DType result) {
  if (get_op_info(op.code).kind == OpKind::math || has_flag(op.code, flag::pinned) ||
      op.code == Opcode::copy) {
    return std::nullopt;
  }
  std::array<std::uint64_t, 3> bits{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const std::optional<std::uint64_t> constant = function.constant_bits(operands[k]);
    if (!constant) return std::nullopt;
    bits[k] = *constant;
  }
  return evaluate(op.code, function.dtype(operands.back()), result, std::span(bits).first(operands.size()),
                  op.attributes);
}

/// Whether `wide` can represent every value of `narrow`.
bool can_represent(DType wide, DType narrow) {
  if (narrow == wide || narrow == DType::boolean) return true;
  if (wide == DType::boolean || (is_float(narrow) && !is_float(wide))) return false;
  return size_of(wide) > size_of(narrow) && !(is_signed(narrow) && is_unsigned(wide));
}

/// For a cast of a cast, or a copy of a copy, the inner operand if the inner operation can be skipped.
std::optional<ValueId> skip_inner_conversion(const Function& function, Opcode code, ValueId operand,
                                             DType result) {
  const Op* inner = function.get_producer(operand, code);
  if (inner == nullptr || (code != Opcode::cast && code != Opcode::copy)) return std::nullopt;
  const DType first = function.dtype(inner->operands[0]);
  const DType second = function.dtype(operand);
  // A cast to an integer saturates from a float, but wraps from an integer.
  const bool saturates =
      is_float(second) && !is_float(first) && is_integer(result) && !can_represent(result, first);
  return can_represent(second, first) && !saturates ? std::optional(inner->operands[0]) : std::nullopt;
}

/// Whether `op` is a stack of one operand, or a reduction over axes of extent 1.
bool is_trivial(const Function& function, const Op& op, const std::vector<bool>& fallible) {
  if (op.code == Opcode::stack) return op.operands.size() == 1;
  // The index of an argmin or argmax would no longer depend on the values, which would lose their error.
  if (op.operands.size() != 1 && !op.results.empty() && fallible[to_index(op.result())]) return false;
  return is_reduction(op.code) && function.shape(op.operands[0]) == function.shape(op.result());
}

/// Whether both arms of an `if` yield a value defined outside them for result `k`.
bool has_empty_arms(const Function& function, const Op& branch, std::size_t k) {
  return std::ranges::all_of(branch.regions,
                             [&](RegionId arm) { return function[function[arm].yields[k]].region != arm; });
}

bool can_simplify(const Function& function, const Op& op, const std::vector<bool>& fallible) {
  if (op.code == Opcode::if_) {
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      if (has_empty_arms(function, op, k)) return true;
    }
    return function.constant_bits(op.operands[0]).has_value();
  }
  if (!is_elementwise(op.code)) return is_trivial(function, op, fallible);
  const DType result = function.dtype(op.result());
  return fold_constants(function, op, op.operands, result) ||
         skip_inner_conversion(function, op.code, op.operands[0], result) ||
         find_rule(function, op.code, op.operands, fallible);
}

/// Rules are matched against the new function, so that one rule's result can match the next rule.
class Simplifier : public Rewriter {
 public:
  Simplifier(const Function& function, std::vector<bool> fallible)
      : Rewriter(function), was_fallible_(std::move(fallible)) {}

  [[nodiscard]] int get_rewrite_count() const { return rewrite_count_; }

 private:
  [[nodiscard]] const Function& get_new_function() { return builder().function(); }

  /// Returns `no_value` if no simplification applies.
  ValueId try_simplify(const Op& op, const Values& operands, DType result) {
    if (const std::optional<std::uint64_t> bits = fold_constants(get_new_function(), op, operands, result)) {
      return builder().constant_bits(result, *bits);
    }
    if (const std::optional<ValueId> source =
            skip_inner_conversion(get_new_function(), op.code, operands[0], result)) {
      return builder().cast(*source, result);
    }
    // A value that an earlier rule has just created may depend on one that can fail.
    fallible_.resize(get_new_function().values.size(), is_fallible_);
    const std::optional<Match> match = find_rule(get_new_function(), op.code, operands, fallible_);
    return match ? instantiate_pattern(match->rule->to, *match) : no_value;
  }

  ValueId instantiate_pattern(const Pattern& pattern, const Match& match) {
    if (pattern.kind == Pattern::Kind::literal) {
      const DType dtype = pattern.is_bool ? DType::boolean : match.dtype;
      return builder().constant_bits(dtype, pattern.bits(dtype));
    }
    if (pattern.kind != Pattern::Kind::operation) return match.values[pattern.slot];
    Values operands;
    for (const Pattern& operand : pattern.operands) operands.push_back(instantiate_pattern(operand, match));
    return emit_simplified(pattern.code, operands);
  }

  ValueId emit_simplified(Opcode code, const Values& operands) {
    // Rules that trigger each other along a chain of values must not overflow the stack.
    constexpr int max_recursion_depth = 8;
    const DType result =
        get_op_info(code).kind == OpKind::comparison ? DType::boolean : builder().dtype(operands.back());
    ++depth_;
    const ValueId value =
        depth_ <= max_recursion_depth ? try_simplify({.code = code}, operands, result) : no_value;
    --depth_;
    return value != no_value ? value : builder().apply(code, operands);
  }

  void replace_result(ValueId result, ValueId value) {
    map(result, builder().broadcast_to(value, old().shape(result)));
    ++rewrite_count_;
  }

  /// The operand may have become a view, with which this one merges. Inlining this function would enlarge the
  /// stack frame that recurs for each nested region.
  [[gnu::noinline]] void rewrite_view(const Op& op) {
    map(op.result(), builder().view(get_mapped(op.operands[0]), get_view_map(old(), op)));
  }

  void rewrite_trivial(const Op& op) {
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      const ValueId value = get_mapped(op.operands[k]);
      // A sum starts from +0, so it is never -0.
      replace_result(op.results[k],
                     op.code == Opcode::reduce_sum
                         ? emit_simplified(Opcode::add, {value, builder().integer(builder().dtype(value), 0)})
                         : value);
    }
  }

  void rewrite_branch(const Op& op) {
    const ValueId condition = get_mapped(op.operands[0]);
    const auto is_fallible = [&](ValueId value) { return was_fallible_[to_index(value)]; };
    const std::optional<std::uint64_t> constant_condition = get_new_function().constant_bits(condition);
    if (constant_condition && std::ranges::none_of(find_free_values(old(), op), is_fallible)) {
      const Values yields = inline_region(op.regions[*constant_condition != 0 ? 0 : 1]);
      for (std::size_t k = 0; k < yields.size(); ++k) replace_result(op.results[k], yields[k]);
      return;
    }
    clone(op);
    const Op branch = *get_new_function().get_producer(get_mapped(op.result()));
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      if (!has_empty_arms(get_new_function(), branch, k)) continue;
      const Values operands{condition, get_new_function()[branch.regions[0]].yields[k],
                            get_new_function()[branch.regions[1]].yields[k]};
      for (const RegionId arm : op.regions) record_fallibility(old()[arm].yields[k]);
      is_fallible_ = was_fallible_[to_index(op.results[k])];
      replace_result(op.results[k], emit_simplified(Opcode::where, operands));
    }
  }

  void record_fallibility(ValueId old_value) {
    fallible_.resize(get_new_function().values.size(), is_fallible_);
    const ValueId value = get_mapped(old_value);
    fallible_[to_index(value)] =
        was_fallible_[to_index(old_value)] && !get_new_function().constant_bits(value);
  }

  void rewrite(const Op& op) override {
    for (const ValueId operand : op.operands) record_fallibility(operand);
    is_fallible_ = !op.results.empty() && was_fallible_[to_index(op.result())];
    if (op.code == Opcode::if_) {
      rewrite_branch(op);
    } else if (op.code == Opcode::view) {
      rewrite_view(op);
    } else if (is_trivial(old(), op, was_fallible_)) {
      rewrite_trivial(op);
    } else if (const ValueId value = is_elementwise(op.code)
                                         ? try_simplify(op, get_mapped(op.operands), old().dtype(op.result()))
                                         : no_value;
               value != no_value) {
      replace_result(op.result(), value);
    } else {
      clone(op);
    }
  }

  std::vector<bool> was_fallible_;
  std::vector<bool> fallible_;  // for the new values
  bool is_fallible_ = false;    // for the current operation
  int depth_ = 0;
  int rewrite_count_ = 0;
};

}  // namespace

int simplify(Function& function, const Context& /*context*/) {
  std::vector<bool> fallible = find_fallible_values(function);
  bool found = false;
  function.walk(body_region,
                [&](OpId id) { found = found || can_simplify(function, function[id], fallible); });
  if (!found) return 0;
  Simplifier simplifier(function, std::move(fallible));
  function = simplifier.run();
  remove_dead_code(function);
  return simplifier.get_rewrite_count();
}

}  // namespace fw::rewrites
