#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/operations.hpp"

namespace fw::rewrites {

/// One side of a rule. All leaves that are not `is_bool` have the rule's dtype.
struct Pattern {
  enum class Kind : std::uint8_t {
    variable,  ///< Matches any value, which must be the same wherever its `slot` appears.
    constant,  ///< Like `variable`, but matches only a constant.
    literal,   ///< `number`, wrapped to an integer type.
    operation,
  };
  static constexpr std::size_t slot_count = 6;

  Kind kind = Kind::variable;
  bool is_bool = false;
  std::size_t slot = 0;
  double number = 0;
  ir::Opcode code = ir::Opcode::constant;
  std::vector<Pattern> operands;

  /// The bits of a literal in `dtype`.
  [[nodiscard]] std::uint64_t bits(DType dtype) const;
  [[nodiscard]] bool uses_slot(std::size_t variable) const;
};

/// Where the condition is true, both sides give the same bits for all values, except for NaN payloads.
struct Rule {
  /// `constant` has the bits of the constant in the first slot that takes only constants.
  using Condition = bool (*)(DType dtype, std::uint64_t constant);
  static constexpr std::size_t constant_slot = 4;

  Pattern from;
  Pattern to;
  Condition holds = [](DType /*dtype*/, std::uint64_t /*constant*/) { return true; };
};

/// All rules, grouped by root operation, in the order in which they are tried.
std::span<const Rule> get_all_rules();
/// The rules whose root operation is `code`.
std::span<const Rule> get_rules_for(ir::Opcode code);

}  // namespace fw::rewrites
