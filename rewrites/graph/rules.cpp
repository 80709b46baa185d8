// The rewrite rules of `simplify`.
#include "rewrites/graph/rules.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ir/evaluate.hpp"

namespace fw::rewrites {

using ir::Opcode;

std::uint64_t Pattern::bits(DType dtype) const {
  if (is_float(dtype)) {
    const std::array wide{std::bit_cast<std::uint64_t>(number)};
    return ir::evaluate(Opcode::cast, DType::float64, dtype, wide).value_or(0);
  }
  if (dtype == DType::boolean) return number != 0 ? 1 : 0;
  return static_cast<std::int64_t>(number) & (~std::uint64_t{0} >> (64 - 8 * size_of(dtype)));
}

bool Pattern::uses_slot(std::size_t variable) const {
  if (kind == Kind::variable || kind == Kind::constant) return slot == variable;
  return std::ranges::any_of(operands, [&](const Pattern& operand) { return operand.uses_slot(variable); });
}

namespace {

using PatternRef = const Pattern&;

Pattern make_operation(Opcode code, std::initializer_list<const Pattern*> operands) {
  Pattern pattern{.kind = Pattern::Kind::operation, .code = code};
  for (const Pattern* operand : operands) pattern.operands.push_back(*operand);
  return pattern;
}

Pattern operator+(PatternRef a, PatternRef b) { return make_operation(Opcode::add, {&a, &b}); }
Pattern operator-(PatternRef a, PatternRef b) { return make_operation(Opcode::sub, {&a, &b}); }
Pattern operator*(PatternRef a, PatternRef b) { return make_operation(Opcode::mul, {&a, &b}); }
Pattern operator/(PatternRef a, PatternRef b) { return make_operation(Opcode::div, {&a, &b}); }
Pattern operator%(PatternRef a, PatternRef b) { return make_operation(Opcode::mod, {&a, &b}); }
Pattern operator&(PatternRef a, PatternRef b) { return make_operation(Opcode::bit_and, {&a, &b}); }
Pattern operator|(PatternRef a, PatternRef b) { return make_operation(Opcode::bit_or, {&a, &b}); }
Pattern operator^(PatternRef a, PatternRef b) { return make_operation(Opcode::bit_xor, {&a, &b}); }
Pattern operator<<(PatternRef a, PatternRef b) { return make_operation(Opcode::shl, {&a, &b}); }
Pattern operator>>(PatternRef a, PatternRef b) { return make_operation(Opcode::shr, {&a, &b}); }
Pattern operator-(PatternRef a) { return make_operation(Opcode::neg, {&a}); }
Pattern operator~(PatternRef a) { return make_operation(Opcode::bit_not, {&a}); }
Pattern eq(PatternRef a, PatternRef b) { return make_operation(Opcode::eq, {&a, &b}); }
Pattern ne(PatternRef a, PatternRef b) { return make_operation(Opcode::ne, {&a, &b}); }
Pattern lt(PatternRef a, PatternRef b) { return make_operation(Opcode::lt, {&a, &b}); }
Pattern le(PatternRef a, PatternRef b) { return make_operation(Opcode::le, {&a, &b}); }
Pattern floor_div(PatternRef a, PatternRef b) { return make_operation(Opcode::floor_div, {&a, &b}); }
Pattern int_pow(PatternRef a, PatternRef b) { return make_operation(Opcode::int_pow, {&a, &b}); }
Pattern minimum(PatternRef a, PatternRef b) { return make_operation(Opcode::min, {&a, &b}); }
Pattern maximum(PatternRef a, PatternRef b) { return make_operation(Opcode::max, {&a, &b}); }
Pattern abs(PatternRef a) { return make_operation(Opcode::abs, {&a}); }
Pattern popcount(PatternRef a) { return make_operation(Opcode::popcount, {&a}); }
Pattern where(PatternRef p, PatternRef a, PatternRef b) {
  return make_operation(Opcode::where, {&p, &a, &b});
}

bool if_integer(DType dtype, std::uint64_t /*constant*/) { return is_integer(dtype); }
bool if_not_float(DType dtype, std::uint64_t /*constant*/) { return !is_float(dtype); }
bool if_boolean(DType dtype, std::uint64_t /*constant*/) { return dtype == DType::boolean; }
bool if_unsigned(DType dtype, std::uint64_t /*constant*/) { return is_unsigned(dtype); }
bool if_not_unsigned(DType dtype, std::uint64_t /*constant*/) { return !is_unsigned(dtype); }

bool if_positive_power_of_two(DType dtype, std::uint64_t constant) {
  const bool is_negative = is_signed(dtype) && constant >> (8 * size_of(dtype) - 1) != 0;
  return is_integer(dtype) && !is_negative && std::has_single_bit(constant);
}

/// A power of two whose reciprocal is a normal number.
bool if_exact_reciprocal(DType dtype, std::uint64_t constant) {
  const auto is_exact = [](auto value) {
    int exponent = 0;
    return std::isnormal(value) && std::isnormal(1 / value) && std::abs(std::frexp(value, &exponent)) == 0.5;
  };
  return dtype == DType::float32 ? is_exact(std::bit_cast<float>(static_cast<std::uint32_t>(constant)))
                                 : is_exact(std::bit_cast<double>(constant));
}

std::vector<Rule> make_rules() {
  using enum Pattern::Kind;
  const Pattern x{.slot = 0};
  const Pattern y{.slot = 1};
  const Pattern z{.slot = 2};
  const Pattern p{.is_bool = true, .slot = 3};
  const Pattern c{.kind = constant, .slot = Rule::constant_slot};
  const Pattern d{.kind = constant, .slot = Rule::constant_slot + 1};
  const Pattern zero{.kind = literal, .number = 0};
  const Pattern minus_zero{.kind = literal, .number = -0.0};  // 0 in an integer type
  const Pattern one{.kind = literal, .number = 1};
  const Pattern two{.kind = literal, .number = 2};
  const Pattern all_ones{.kind = literal, .number = -1};
  const Pattern true_literal{.kind = literal, .is_bool = true, .number = 1};
  const Pattern false_literal{.kind = literal, .is_bool = true, .number = 0};

  std::vector<Rule> rules;
  const auto add_rule = [&](PatternRef from, PatternRef to, Rule::Condition holds = Rule{}.holds) {
    const auto position =
        std::ranges::upper_bound(rules, from.code, {}, [](const Rule& r) { return r.from.code; });
    rules.insert(position, {from, to, holds});
  };
  // NOLINTBEGIN(misc-redundant-expression): these are patterns
  add_rule(x + minus_zero, x);  // adding +0 would turn -0 into +0
  add_rule((x + c) + d, x + (c + d), if_integer);
  add_rule(x + -y, x - y, if_integer);
  add_rule(x - zero, x);
  add_rule(x - x, zero, if_integer);
  add_rule(zero - x, -x, if_integer);
  add_rule(x - -y, x + y, if_integer);
  add_rule(x * one, x);
  add_rule(x * zero, zero, if_integer);
  add_rule(x * all_ones, -x, if_integer);
  add_rule((x * c) * d, x * (c * d), if_integer);
  add_rule(x / c, x * (one / c), if_exact_reciprocal);
  add_rule(floor_div(x, c), x >> popcount(c - one), if_positive_power_of_two);
  add_rule(x % c, x & (c - one), if_positive_power_of_two);
  add_rule(int_pow(x, zero), one);
  add_rule(int_pow(x, one), x);
  add_rule(int_pow(x, two), x * x);
  add_rule(-(-x), x);
  add_rule(abs(x), x, if_unsigned);
  add_rule(abs(abs(x)), abs(x));
  add_rule(abs(-x), abs(x), if_not_unsigned);
  add_rule(minimum(x, x), x);
  add_rule(maximum(x, x), x);

  add_rule(x & zero, zero);
  add_rule(x & all_ones, x);
  add_rule(x & x, x);
  add_rule(x & ~x, zero);
  add_rule((x & c) & d, x & (c & d));
  add_rule(x | zero, x);
  add_rule(x | all_ones, all_ones);
  add_rule(x | x, x);
  add_rule(x | ~x, all_ones);
  add_rule(x ^ zero, x);
  add_rule(x ^ all_ones, ~x);
  add_rule(x ^ x, zero);
  add_rule(x << zero, x);
  add_rule(x >> zero, x);
  add_rule(~~x, x);

  add_rule(~eq(x, y), ne(x, y));
  add_rule(~ne(x, y), eq(x, y));
  add_rule(~lt(x, y), le(y, x), if_integer);
  add_rule(~le(x, y), lt(y, x), if_integer);
  add_rule(eq(x, x), true_literal, if_not_float);
  add_rule(eq(p, true_literal), p);
  add_rule(eq(p, false_literal), ~p);
  add_rule(ne(x, x), false_literal, if_not_float);
  add_rule(ne(p, false_literal), p);
  add_rule(lt(x, x), false_literal);
  add_rule(lt(x, zero), false_literal, if_unsigned);
  add_rule(le(x, x), true_literal, if_integer);
  add_rule(le(zero, x), true_literal, if_unsigned);

  add_rule(where(true_literal, x, y), x);
  add_rule(where(false_literal, x, y), y);
  add_rule(where(p, x, x), x);
  add_rule(where(~p, x, y), where(p, y, x));
  add_rule(where(p, where(p, x, y), z), where(p, x, z));
  add_rule(where(p, x, where(p, y, z)), where(p, x, z));
  add_rule(where(p, x, zero), p & x, if_boolean);
  add_rule(where(p, one, x), p | x, if_boolean);
  add_rule(where(p, zero, x), ~p & x, if_boolean);
  add_rule(where(p, x, one), ~p | x, if_boolean);
  // NOLINTEND(misc-redundant-expression)
  return rules;
}

}  // namespace

std::span<const Rule> get_all_rules() {
  // Never destroyed, as another thread may be planning a call while the process exits.
  static const std::vector<Rule>& rules = *new std::vector<Rule>(make_rules());
  return rules;
}

std::span<const Rule> get_rules_for(Opcode code) {
  return std::ranges::equal_range(get_all_rules(), code, {}, [](const Rule& rule) { return rule.from.code; });
}

}  // namespace fw::rewrites
