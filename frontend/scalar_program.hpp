#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <vector>

#include "frontend/number.hpp"
#include "fusewise/array.hpp"

namespace fw::frontend {

/// A formula's arithmetic on its number arguments. It runs on the host before each call, with Python's
/// semantics, and computes extra inputs of the graph.
///
/// A graph is specialised for the numbers of one call. It is valid for another call if each step gives a
/// result of the same Python type, or raises the same error, and if each step that type inference used as a
/// constant gives the same value. So `2 ** n` has one graph for n >= 0, and another, with a float result, for
/// n < 0.
struct ScalarProgram {
  using Outcome = std::expected<Number, ir::CheckReason>;

  struct Step {
    enum class Kind : std::uint8_t { argument, constant, operation };

    Kind kind = Kind::constant;
    NumberOperation operation;
    std::uint32_t left = 0;  ///< The index of an earlier step, like `right`, or of an argument.
    std::uint32_t right = 0;
    Outcome outcome;         ///< In the call that the graph was typed for.
    bool is_pinned = false;  ///< The graph depends on the value.
    bool is_input = false;   ///< The graph takes the value as its next extra input.
  };

  /// A cache key that distinguishes the graph that a call requires from this program's graph.
  using Variant = std::array<std::int64_t, 4>;

  /// Sets `inputs` to the bits of the extra inputs, or returns the variant if the graph is not valid for
  /// `arguments`.
  [[nodiscard]] std::optional<Variant> run(std::span<const Argument> arguments,
                                           std::vector<std::uint64_t>& inputs) const;
  /// Removes the steps that can neither fail nor change their type, and that no other step needs.
  void remove_unused_steps();

  std::vector<Step> steps;
};

ScalarProgram::Outcome try_evaluate(NumberOperation operation, const Number& a, const Number& b);

/// Returns the value of a number argument, weak or not, or `nullopt` for an array.
std::optional<Number> get_number(const Argument& argument);

/// Whether `number` is an integer outside int64, which no graph input can represent.
inline bool exceeds_int64(const Number& number) {
  return number.integer != static_cast<std::int64_t>(number.integer);
}

}  // namespace fw::frontend
