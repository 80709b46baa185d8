// Evaluates both sides of each single-operation rewrite on edge-case values.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "ir/builder.hpp"
#include "ir/evaluate.hpp"
#include "ir/rewriter.hpp"
#include "ir/text.hpp"
#include "ir/verifier.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/rules.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;
using Bits = std::vector<std::uint64_t>;

std::uint64_t convert_bits(std::uint64_t bits, DType from, DType to) {
  return evaluate(Opcode::cast, from, to, std::array{bits}).value();
}

std::uint64_t to_bits(DType dtype, double value) {
  return convert_bits(std::bit_cast<std::uint64_t>(value), DType::float64, dtype);
}

template <class T>
Bits list_special_floats(DType dtype) {
  using Limits = std::numeric_limits<T>;
  Bits values{to_bits(dtype, Limits::quiet_NaN())};
  for (const double value : std::array<double, 8>{0, 1, 2, 300.7, Limits::denorm_min(), Limits::min(),
                                                  Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {to_bits(dtype, value), to_bits(dtype, -value)});
  }
  return values;
}

Bits list_special_values(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (dtype == DType::float16) return {0, 0x8000, 1, 0x3c00, 0xbe00, 0x7bff, 0xfbff, 0x7c00, 0x7e00};
  if (is_float(dtype))
    return dtype == DType::float32 ? list_special_floats<float>(dtype) : list_special_floats<double>(dtype);
  const std::uint64_t sign_bit = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  Bits values{0, 1, 2, 7, sign_bit / 2, sign_bit - 1, sign_bit, sign_bit + 1};
  for (const std::int64_t value : {-1, -2, -7}) values.push_back(convert_bits(value, DType::int64, dtype));
  return values;
}

bool are_identical(DType dtype, std::uint64_t a, std::uint64_t b) {
  const auto is_nan = [&](std::uint64_t bits) {
    return is_float(dtype) && std::isnan(std::bit_cast<double>(convert_bits(bits, dtype, DType::float64)));
  };
  return a == b || (is_nan(a) && is_nan(b));
}

/// Returns the single result of a function whose inputs are all 0-d.
std::optional<std::uint64_t> interpret_function(const Function& function, const Bits& inputs) {
  Bits values(function.values.size());
  for (const OpId id : function.body().ops) {
    const Op& op = function[id];
    std::array<std::uint64_t, 3> operands{};
    for (std::size_t index = 0; index < op.operands.size(); ++index)
      operands[index] = values[to_index(op.operands[index])];
    const std::optional<std::uint64_t> result =
        op.code == Opcode::input ? inputs[get_buffer_index(op)]
        : op.code == Opcode::constant
            ? function.constant_bits(op.result())
            : evaluate(op.code, function.dtype(op.operands.back()), function.dtype(op.result()),
                       std::span(operands).first(op.operands.size()));
    if (!result) return std::nullopt;
    values[to_index(op.result())] = *result;
  }
  return values[to_index(function.body().yields[0])];
}

/// Whether `before` and `after` give the same bits for all special values of the inputs of `before`.
bool are_equivalent(const Function& before, const Function& after) {
  std::vector<Bits> cases{Bits(Pattern::slot_count)};
  for (const OpId id : before.body().ops) {
    if (before[id].code != Opcode::input) continue;
    std::vector<Bits> extended_cases;
    for (const std::uint64_t value : list_special_values(before.dtype(before[id].result()))) {
      for (const Bits& inputs : cases)
        extended_cases.emplace_back(inputs)[get_buffer_index(before[id])] = value;
    }
    cases = std::move(extended_cases);
  }
  return std::ranges::all_of(cases, [&](const Bits& inputs) {
    const std::optional<std::uint64_t> a = interpret_function(before, inputs);
    const std::optional<std::uint64_t> b = interpret_function(after, inputs);
    return a && b ? are_identical(before.dtype(before.body().yields[0]), *a, *b) : a == b;
  });
}

/// Returns `no_value` if an operation does not accept its operands' dtype.
ValueId build_pattern(Builder& builder, const Pattern& pattern, DType dtype, const Bits& constants) {
  const DType operand_dtype = pattern.is_bool ? DType::boolean : dtype;
  switch (pattern.kind) {
    case Pattern::Kind::variable:
      return builder.input(static_cast<std::int64_t>(pattern.slot), {operand_dtype}, {});
    case Pattern::Kind::constant:
      return builder.constant_bits(operand_dtype, constants[pattern.slot - Rule::constant_slot]);
    case Pattern::Kind::literal: return builder.constant_bits(operand_dtype, pattern.bits(operand_dtype));
    case Pattern::Kind::operation: break;
  }
  Values operands;
  for (const Pattern& operand : pattern.operands)
    operands.push_back(build_pattern(builder, operand, dtype, constants));
  const bool is_well_typed = std::ranges::count(operands, no_value) == 0 &&
                             accepts_dtype(pattern.code, builder.dtype(operands.back()));
  return is_well_typed ? builder.apply(pattern.code, operands) : no_value;
}

std::optional<Function> build_function(const Pattern& pattern, DType dtype, const Bits& constants) {
  Builder builder;
  const ValueId result = build_pattern(builder, pattern, dtype, constants);
  return result == no_value ? std::nullopt : std::optional(builder.finish({result}));
}

std::vector<Bits> list_constant_pairs(const Rule& rule, DType dtype) {
  const auto list_choices = [&](std::size_t slot) {
    return rule.from.uses_slot(slot) ? list_special_values(dtype) : Bits{0};
  };
  std::vector<Bits> pairs;
  for (const std::uint64_t c : list_choices(Rule::constant_slot)) {
    for (const std::uint64_t d : list_choices(Rule::constant_slot + 1)) pairs.push_back({c, d});
  }
  return pairs;
}

TEST(Rules, AreExactOnSpecialValuesAndApply) {
  for (const Rule& rule : get_all_rules()) {
    int case_count = 0;
    for (const DType dtype : all_dtypes) {
      for (const Bits& constants : list_constant_pairs(rule, dtype)) {
        const std::optional<Function> from = build_function(rule.from, dtype, constants);
        if (!from || !rule.holds(dtype, constants[0])) continue;
        const Function to = build_function(rule.to, dtype, constants).value();
        ASSERT_TRUE(are_equivalent(*from, to)) << print(*from) << print(to);
        Function simplified = *from;
        ASSERT_GT(simplify(simplified, {}), 0) << print(*from);
        verify(simplified, "simplify");
        ASSERT_TRUE(print(simplified) == print(to) || are_equivalent(*from, simplified))
            << print(*from) << print(simplified);
        ++case_count;
      }
    }
    EXPECT_GT(case_count, 0) << "a rule for " << get_op_info(rule.from.code).name << " never applies";
  }
}

TEST(Rules, EquivalenceCheckDetectsMismatchOnSpecialValues) {
  const std::string x = "%x = input {index=0 strides=[]} : f32\n%zero = constant 0 : f32\n";
  EXPECT_FALSE(are_equivalent(parse(x + "%y = add %x, %zero : f32\nyield %y"), parse(x + "yield %x")));
  EXPECT_FALSE(are_equivalent(parse(x + "%y = sub %x, %x : f32\nyield %y"), parse(x + "yield %zero")));
}

TEST(Rules, ConsecutiveCastsAreFoldedOnlyIfExact) {
  int folded_count = 0;
  for (const DType first : all_dtypes) {
    for (const DType second : all_dtypes) {
      for (const DType third : all_dtypes) {
        Builder builder;
        const Function before =
            builder.finish({builder.cast(builder.cast(builder.input(0, {first}, {}), second), third)});
        Function after = before;
        if (simplify(after, {}) == 0) continue;
        ASSERT_TRUE(are_equivalent(before, after)) << print(before);
        ++folded_count;
      }
    }
  }
  EXPECT_GT(folded_count, 300);
}

/// A variable or a constant.
using Operand = std::optional<double>;

struct Selection {
  DType dtype;
  Opcode comparison;
  std::array<Operand, 2> operands;
  bool selects_left;
  bool is_negated;

  /// If `replacement` is given, applies it to the two operands instead of the selection.
  [[nodiscard]] Function build_function(std::optional<Opcode> replacement = {}) const {
    Builder builder;
    Values values;
    for (const Operand& operand : operands) {
      values.push_back(operand ? builder.constant_bits(dtype, to_bits(dtype, *operand))
                               : builder.input(std::ssize(values), {dtype}, {}));
    }
    if (replacement) return builder.finish({builder.apply(*replacement, values)});
    const ValueId less = builder.apply(comparison, values);
    const ValueId condition = is_negated ? builder.apply(Opcode::bit_not, {less}) : less;
    return builder.finish(
        {builder.where(condition, values[selects_left ? 0 : 1], values[selects_left ? 1 : 0])});
  }
};

void expect_rewrite_only_if_exact(const Selection& selection) {
  const Function before = selection.build_function();
  const bool is_exact =
      std::ranges::any_of(std::array{Opcode::min, Opcode::max, Opcode::fmin, Opcode::fmax}, [&](Opcode code) {
        return accepts_dtype(code, selection.dtype) && are_equivalent(before, selection.build_function(code));
      });
  Function after = before;
  EXPECT_EQ(select_to_minmax(after, {}), is_exact ? 1 : 0) << print(before);
  verify(after, "select_to_minmax");
  EXPECT_TRUE(are_equivalent(before, after)) << print(before) << print(after);
}

TEST(SelectToMinmax, AppliesIfAndOnlyIfExact) {
  const std::array<Operand, 5> others{std::nullopt, 0.0, -0.0, 1.0, -2.0};
  for (const DType dtype : {DType::int8, DType::uint32, DType::int64, DType::float32, DType::float64}) {
    for (const Operand& other : others) {
      if (other && !is_float(dtype) && *other != 1) continue;
      for (unsigned form = 0; form < 16; ++form) {
        std::array<Operand, 2> operands{};
        operands[form & 1] = other;
        expect_rewrite_only_if_exact(
            {dtype, (form & 2) != 0 ? Opcode::lt : Opcode::le, operands, (form & 4) != 0, (form & 8) != 0});
      }
    }
  }
}

TEST(SelectToMinmax, RewritesNestedSelectionsToBitIdenticalClamps) {
  int clamp_count = 0;
  for (const double inner_bound : {-1.0, -0.0, 0.0, 1.0}) {
    for (const double outer_bound : {-1.0, -0.0, 0.0, 1.0}) {
      for (unsigned form = 0; form < 64; ++form) {
        Builder builder;
        const ValueId x = builder.input(0, {DType::float32}, {});
        const auto build_selection = [&](double number, ValueId arm, unsigned bits) {
          const ValueId bound = builder.real(DType::float32, number);
          const ValueId less = builder.apply((bits & 1) != 0 ? Opcode::lt : Opcode::le,
                                             (bits & 2) != 0 ? Values{x, bound} : Values{bound, x});
          return (bits & 4) != 0 ? builder.where(less, bound, arm) : builder.where(less, arm, bound);
        };
        const Function before =
            builder.finish({build_selection(outer_bound, build_selection(inner_bound, x, form), form >> 3)});
        Function after = before;
        clamp_count += select_to_minmax(after, {}) == 2 ? 1 : 0;
        ASSERT_TRUE(are_equivalent(before, after)) << print(before) << print(after);
      }
    }
  }
  EXPECT_GT(clamp_count, 50);
}

}  // namespace
}  // namespace fw::rewrites
