#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tests/harness/engine/case.hpp"

namespace fw::harness {

/// One configuration in which to run a case.
struct Variant {
  std::string name;
  Options options;
  bool reference = false;
};

struct CheckFailure {
  Variant variant;
  std::string message;
};

struct CheckResult {
  enum class Outcome : std::uint8_t {
    values,
    error,
    unknown,  ///< A statement fails in isolation, but is dead or succeeds with the reference's math.
  };

  Outcome outcome = Outcome::unknown;
  std::optional<CheckFailure> failure;
  Names applied_passes;  ///< The optional passes that changed the IR.
};

struct CheckOptions {
  /// The index, modulo their count, of the applied pass to disable.
  std::uint64_t pass_index = 0;
  /// If unset, the variants are: fused, unfused, one pass disabled, AVX2, the reference, and for some cases
  /// `fast_math`.
  std::optional<Variant> only_variant;
  /// Modifies the formula that the variants compile, to test that a wrong result is detected.
  std::function<std::string(std::string)> inject_bug;
};

CheckResult check_case(const Case& test_case, const CheckOptions& check_options);

}  // namespace fw::harness
