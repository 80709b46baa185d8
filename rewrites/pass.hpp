#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abi/alignment.hpp"
#include "ir/function.hpp"
#include "rewrites/cost_model.hpp"
#include "target/features.hpp"

namespace fw::rewrites {

using abi::cache_line_bytes;
using abi::divide_up;
using abi::round_up;
using target::TargetFeatures;

/// A decision that `explain` reports, such as why fusion stopped at a value.
struct Remark {
  ir::SourceOffset source_offset = ir::no_source_offset;
  std::string text;
};

/// A caller-provided output whose memory overlaps an input's.
struct Overlap {
  std::int64_t output = 0;
  std::int64_t input = 0;
  std::int64_t distance = 0;  ///< The output's address minus the input's, in bytes.
};

struct Context {
  TargetFeatures target;
  /// The strides of each caller-provided output. Fusewise chooses the layout of the other results.
  std::vector<std::optional<Dims>> output_strides;
  std::vector<Overlap> overlaps;
  /// The inputs whose memory may be reused.
  std::vector<std::int64_t> donated;
  /// Null unless `explain` collects remarks.
  std::vector<Remark>* remarks = nullptr;
  /// A call that fails must not have modified an input. The state of a time loop needs no such protection.
  bool preserves_inputs_on_failure = true;
  /// Cleared for the body of a time loop that is tiled along the axes of its arrays.
  bool merges_contiguous_axes = true;

  [[nodiscard]] std::optional<Dims> find_output_strides(std::size_t result) const {
    return result < output_strides.size() ? output_strides[result] : std::nullopt;
  }
  [[nodiscard]] CostModel get_cost_model() const { return CostModel(target); }
};

/// A pass modifies the function in place and returns its number of rewrites. It runs for every new shape, so
/// it must detect that it has nothing to rewrite without building a function.
using Pass = int (*)(ir::Function& function, const Context& context);

}  // namespace fw::rewrites
