#pragma once

#include <optional>
#include <vector>

#include "driver/signature.hpp"

namespace fw::driver {

/// Copies of a call's operands with other shapes. They have no memory: their addresses are equal where the
/// real ones are, and they do not overlap otherwise.
class PlaceholderOperands {
 public:
  /// `layouts` has the shape and the strides for each of `operands`.
  PlaceholderOperands(const Operands& operands, std::vector<View> layouts);

  [[nodiscard]] Operands get_operands() const { return {arguments_, outputs_}; }

 private:
  std::vector<Argument> arguments_;
  std::vector<View> outputs_;
};

/// A call's signature with a *symbol* for each long extent. Extents that are nearly equal share a symbol, and
/// strides are products of them: the shapes (100, 50) and (48,) become (m, n) and (n - 2,).
struct ShapePattern {
  /// A shorter extent is a constant, since the passes may unroll it.
  static constexpr std::int64_t min_symbol_value = 16;

  /// Returns false if an operand is empty or huge, or if its axes interleave in memory.
  bool assign_from_call(const Signature& signature, const Operands& operands);

  /// The operands of the same pattern for other `values` of the symbols, unless their axes would interleave.
  [[nodiscard]] std::optional<PlaceholderOperands> make_operands(const Operands& operands,
                                                                 const Dims& values) const;

  Key key;             ///< Equal for calls that differ only in `symbol_values`.
  Dims symbol_values;  ///< In this call.
};

}  // namespace fw::driver
