#pragma once

#include <functional>
#include <initializer_list>
#include <optional>

#include "rewrites/term.hpp"

namespace fw::rewrites::autodiff {

/// A tangent, an adjoint or a partial derivative: the product of `scales` and `value` where `mask` is true,
/// and exactly zero elsewhere. Both arrays broadcast to the shape of the primal value.
///
/// The mask makes an unselected arm contribute zero even if its derivative is NaN. A test for a zero adjoint
/// would do that too, but its own derivative would be wrong.
///
/// The scales are 0-d, and sums leave them outside. The gradient of `log(sum(f(x)))` then needs no second
/// loop.
struct Differential {
  ir::ValueId value = ir::no_value;
  ir::ValueId mask = ir::no_value;
  ir::Values scales;
  bool is_value_masked = false;  ///< `value` is zero where `mask` is false.
};

/// `nullopt` is zero.
using OptionalDifferential = std::optional<Differential>;

/// The dtype of the differentials of a float, which has arithmetic.
inline DType get_differential_dtype(DType dtype) { return dtype == DType::float64 ? dtype : DType::float32; }

/// Builds the IR for arithmetic on differentials.
class DifferentialBuilder {
 public:
  using ArrayMap = std::function<ir::ValueId(ir::ValueId)>;

  explicit DifferentialBuilder(ir::Builder& builder) : builder_(builder) {}

  [[nodiscard]] ir::Builder& get_builder() const { return builder_; }
  [[nodiscard]] Term make_term(ir::ValueId value) const;
  [[nodiscard]] bool has_mask(const Differential& operand) const;

  /// Returns the product of `factors`, in the differential dtype of `dtype`.
  Differential make_product(DType dtype, std::initializer_list<Term> factors = {});
  /// `value` is zero where `mask` is false.
  static Differential make_masked(ir::ValueId value, ir::ValueId mask) { return {value, mask, {}, true}; }
  Differential apply_mask(Differential operand, Term mask);

  Differential multiply(Differential left, const Differential& right);
  void accumulate(OptionalDifferential& total, const OptionalDifferential& term);
  Differential cast(Differential operand, DType dtype);
  /// Sums the differential of a value of `shape` over the axes along which `target` broadcasts to `shape`.
  OptionalDifferential sum_to_shape(Differential operand, const ir::Shape& shape, const ir::Shape& target);

  /// Applies `map`, which selects or permutes the elements of an array that broadcasts to the primal's shape.
  Differential rearrange(Differential operand, const ArrayMap& map);
  /// Returns the differential of the view `map` of the primal value.
  Differential view(const Differential& operand, const ir::ViewMap& map);
  /// Applies `map`, which is linear and also takes bools, to the masked value and to the mask.
  Differential map_linearly(const Differential& operand, const ArrayMap& map);
  /// Adds the elements of `operand` at `index` into `base`, which has `length` elements.
  Differential scatter(const OptionalDifferential& base, std::int64_t length, ir::ValueId index,
                       const Differential& operand);

  /// Returns an equal differential with no scale and with a masked value, for a primal value of `dtype`.
  Differential materialize(const OptionalDifferential& operand, DType dtype);

 private:
  [[nodiscard]] bool is_one(ir::ValueId value) const;
  ir::ValueId multiply_values(ir::ValueId left, ir::ValueId right);
  ir::ValueId combine_masks(ir::Opcode code, ir::ValueId left, ir::ValueId right);
  ir::ValueId get_masked_value(const Differential& operand);
  /// Multiplies the value by all scales but the first `kept_count`.
  Differential fold_scales(Differential operand, std::size_t kept_count);
  /// Reduces `value`, which broadcasts to `shape`, along the axes on which it varies and `target` does not.
  ir::ValueId reduce_to_shape(ir::Opcode code, ir::ValueId value, const ir::Shape& shape,
                              const ir::Shape& target);

  ir::Builder& builder_;
  TermContext float32_context_{builder_, FloatFormat::from_dtype(DType::float32)};
  TermContext float64_context_{builder_, FloatFormat::from_dtype(DType::float64)};
};

}  // namespace fw::rewrites::autodiff
