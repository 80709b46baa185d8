#pragma once

#include <memory>
#include <span>
#include <vector>

#include "abi/plan.hpp"
#include "driver/formula.hpp"
#include "driver/kernel_cache.hpp"
#include "runtime/launch.hpp"

namespace fw::driver {

struct Result {
  View layout;
  abi::Buffer buffer;  ///< Its own, or a donated input.
  /// The argument that holds its length, if `layout` has only an upper bound.
  std::optional<std::size_t> length_argument;
};

/// What an `abi::Step` was compiled from.
struct StepSource {
  std::shared_ptr<KernelCacheEntry> kernel;
  std::vector<ir::Failure> error_sites;
};

/// All that a call needs beyond addresses, for one formula and one set of dtypes, shapes, strides and
/// overlaps.
struct Plan : abi::Plan, Cached, std::enable_shared_from_this<Plan> {
  /// Launches the steps, and throws a failure as an `Error` with its source location.
  void run(const runtime::Invocation& invocation) const {
    if (const auto outcome = runtime::launch(*this, invocation); !outcome) throw_error(outcome.error());
  }

  [[noreturn]] void throw_error(const abi::Failure& failure) const;

  std::shared_ptr<const Formula> formula;
  frontend::ScalarProgram scalars;
  LabelTrace labels;
  std::vector<StepSource> step_sources;
  std::vector<Result> results;
  bool is_probe = false;  ///< Its results are further arguments. See `frontend::Prober`.
};

/// `observe` and `remarks` serve `explain`.
std::shared_ptr<Plan> make_plan(const std::shared_ptr<const Formula>& formula,
                                std::span<const Argument> arguments, std::span<const View> outputs,
                                const rewrites::Observer& observe = {},
                                std::vector<rewrites::Remark>* remarks = nullptr);

}  // namespace fw::driver
