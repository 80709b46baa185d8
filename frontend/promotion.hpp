#pragma once

#include <optional>
#include <span>

#include "frontend/value.hpp"

namespace fw::frontend {

/// NumPy 2's `result_type` of any number of operands. Promoting in pairs would depend on their order.
class Promotion {
 public:
  Promotion() = default;
  explicit Promotion(std::span<const Value> operands);
  Promotion(const Value& a, const Value& b);

  void add_operand(DType dtype, bool weak);

  [[nodiscard]] DType get_dtype() const;
  /// Whether every operand is weak.
  [[nodiscard]] bool is_weak() const { return !has_strong_operand_; }
  /// Returns the dtype in which a function that is defined only on floats computes. It is complex if an
  /// operand is.
  [[nodiscard]] DType get_float_dtype() const;

 private:
  [[nodiscard]] DType get_strong_float_dtype() const;

  bool has_strong_operand_ = false;
  bool has_complex_operand_ = false;
  bool has_float16_ = false;
  bool has_bfloat16_ = false;
  std::optional<DType> temporal_dtype_;
  std::optional<DType>
      max_number_dtype_;  // of the operands that are not temporal, in the enumeration's order
  DType weak_dtype_ = DType::boolean;
  std::int64_t signed_bytes_ = 0;  // of the widest strong operand of each kind
  std::int64_t unsigned_bytes_ = 0;
  std::int64_t float_bytes_ = 0;
};

/// Implements NumPy's casting rule "same_kind". A weak integer may be cast to a signed or an unsigned dtype.
bool can_cast_same_kind(const Value& value, DType to);

/// Returns the dtype in which NumPy computes a ufunc that has no bool loop.
constexpr DType promote_bool_to_int8(DType dtype) { return dtype == DType::boolean ? DType::int8 : dtype; }

}  // namespace fw::frontend
