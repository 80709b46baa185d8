// Converts a comparison and a selection to a minimum or a maximum, where that gives the same bits for NaNs
// and signed zeros.
//
//   %c = lt %x, 1.0            =>     %y = fmin %x, 1.0
//   %y = where %c, %x, 1.0
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/evaluate.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// The special values that a float might be.
struct SpecialValues {
  bool nan = true;
  bool plus_zero = true;
  bool minus_zero = true;
};

bool evaluate_comparison(Opcode comparison, DType dtype, std::uint64_t a, std::uint64_t b) {
  return evaluate(comparison, dtype, DType::boolean, std::array{a, b}) == 1;
}

bool is_minimum(Opcode code) { return code == Opcode::min || code == Opcode::fmin; }
bool is_maximum(Opcode code) { return code == Opcode::max || code == Opcode::fmax; }
bool skips_nan(Opcode code) { return code == Opcode::fmin || code == Opcode::fmax; }

SpecialValues find_special_values(const Function& function, ValueId value,
                                  int depth = CostModel::max_special_value_depth) {
  const DType dtype = function.dtype(value);
  if (!is_float(dtype)) return {false, false, false};
  if (const std::optional<std::uint64_t> bits = function.constant_bits(value)) {
    return {evaluate_comparison(Opcode::ne, dtype, *bits, *bits), *bits == 0,
            *bits != 0 && evaluate_comparison(Opcode::eq, dtype, *bits, 0)};
  }
  const Op* op = function.get_producer(value);
  if (op == nullptr || depth == 0) return {};
  if (op->code == Opcode::cast && !is_float(function.dtype(op->operands[0]))) return {false, true, false};
  if (op->code == Opcode::abs)
    return {find_special_values(function, op->operands[0], depth - 1).nan, true, false};
  if (!is_minimum(op->code) && !is_maximum(op->code)) return {};
  const SpecialValues a = find_special_values(function, op->operands[0], depth - 1);
  const SpecialValues b = find_special_values(function, op->operands[1], depth - 1);
  return {skips_nan(op->code) ? a.nan && b.nan : a.nan || b.nan, a.plus_zero || b.plus_zero,
          a.minus_zero || b.minus_zero};
}

/// Whether `arm` is operand `side` of the comparison, or compares with the other operand in the same way.
/// That is true of a zero of the opposite sign, and of a clamp that changes only values beyond the other
/// operand.
bool compares_like_operand(const Function& function, const Op& comparison, std::size_t side, ValueId arm) {
  const ValueId operand = comparison.operands[side];
  if (arm == operand) return true;
  const DType dtype = function.dtype(arm);
  if (function.dtype(operand) != dtype) return false;
  const std::optional<std::uint64_t> arm_bits = function.constant_bits(arm);
  if (const std::optional<std::uint64_t> bits = function.constant_bits(operand)) {
    return arm_bits && evaluate_comparison(Opcode::eq, dtype, *arm_bits, *bits);
  }

  const Op* clamp = function.get_producer(arm);
  const std::optional<std::uint64_t> other = function.constant_bits(comparison.operands[1 - side]);
  if (clamp == nullptr || !other || !(is_minimum(clamp->code) || is_maximum(clamp->code))) return false;
  if (clamp->operands[0] != operand && clamp->operands[1] != operand) return false;
  const std::optional<std::uint64_t> bound =
      function.constant_bits(clamp->operands[clamp->operands[0] == operand ? 1 : 0]);
  // Where a NaN becomes the bound, the comparison must still be false.
  if (!bound || (skips_nan(clamp->code) && is_minimum(clamp->code) != (side == 0))) return false;
  return is_minimum(clamp->code) ? evaluate_comparison(Opcode::lt, dtype, *other, *bound)
                                 : evaluate_comparison(Opcode::lt, dtype, *bound, *other);
}

/// The operation on the two arms that gives the same bits as `select`, if there is one.
std::optional<Opcode> find_equivalent_opcode(const Function& function, const Op& select) {
  ValueId condition = select.operands[0];
  ValueId if_true = select.operands[1];
  ValueId if_false = select.operands[2];
  if (const Op* negation = function.get_producer(condition, Opcode::bit_not)) {
    condition = negation->operands[0];
    std::swap(if_true, if_false);
  }
  const Op* less = function.get_producer(condition);
  if (less == nullptr || (less->code != Opcode::lt && less->code != Opcode::le)) return std::nullopt;
  const bool selects_minimum = compares_like_operand(function, *less, 0, if_true) &&
                               compares_like_operand(function, *less, 1, if_false);
  const bool selects_maximum = compares_like_operand(function, *less, 1, if_true) &&
                               compares_like_operand(function, *less, 0, if_false);
  if (!selects_minimum && !selects_maximum) return std::nullopt;

  // A NaN on either side selects `if_false`. Equal sides select it too, unless the comparison is `le`.
  const SpecialValues first = find_special_values(function, if_true);
  const SpecialValues second = find_special_values(function, if_false);
  const SpecialValues& on_tie = less->code == Opcode::le ? first : second;
  const SpecialValues& not_on_tie = less->code == Opcode::le ? second : first;
  const bool selects_wrong_zero =
      selects_minimum ? on_tie.plus_zero && not_on_tie.minus_zero : on_tie.minus_zero && not_on_tie.plus_zero;
  if (selects_wrong_zero || (first.nan && second.nan)) return std::nullopt;
  if (first.nan) return selects_minimum ? Opcode::fmin : Opcode::fmax;
  return selects_minimum ? Opcode::min : Opcode::max;
}

}  // namespace

// Operations are modified in place, so none moves and a kernel's buffers are unaffected.
int select_to_minmax(Function& function, const Context& /*context*/) {
  int rewrite_count = 0;
  function.walk(body_region, [&](OpId id) {
    Op& op = function[id];
    if (op.code != Opcode::where) return;
    const std::optional<Opcode> code = find_equivalent_opcode(function, op);
    if (!code) return;
    op.code = *code;
    op.operands.erase(op.operands.begin());
    ++rewrite_count;
  });
  if (rewrite_count > 0) remove_dead_code(function);
  return rewrite_count;
}

}  // namespace fw::rewrites
