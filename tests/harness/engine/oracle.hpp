#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "tests/harness/engine/case.hpp"

namespace fw::harness {

/// A difference between actual and expected behaviour.
struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The expected results of a case, computed by the reference one statement at a time. A math function is
/// compiled in isolation and checked against the reference within its error bound, and its compiled result
/// then becomes the expected value. Fusion must not change that result, so all dependent values are again
/// compared bit for bit.
class Oracle {
 public:
  /// Throws `Mismatch` if a math function exceeds its error bound.
  Oracle(const Case& test_case, Scope inputs);

  /// The error of the first failing statement. Later statements then have no value.
  [[nodiscard]] std::optional<Error::Kind> get_error_kind() const { return error_kind_; }
  [[nodiscard]] const Scope& get_values() const { return values_; }
  /// Whether the reference on the whole formula must agree too.
  [[nodiscard]] bool is_free_of_math() const { return free_of_math_; }

  /// Throws `Mismatch` unless `actual` equals the value of `name`, cast and broadcast to the type of
  /// `actual`.
  void require_equal(const std::string& name, const View& actual) const;

 private:
  struct Tolerance {
    int ulps = 0;
    std::optional<Array> error_scale;
  };

  void evaluate_statement(const Statement& statement);

  Scope values_;
  std::map<std::string, Tolerance> tolerances_;
  std::optional<Error::Kind> error_kind_;
  bool free_of_math_ = true;
  bool has_noncanonical_bools_ = false;  // a bool input has bytes above 1, which a copy may preserve
};

}  // namespace fw::harness
