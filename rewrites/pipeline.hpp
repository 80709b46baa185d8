#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "abi/kernel.hpp"
#include "ir/levels.hpp"
#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// One run of a pass in the pipeline. It is skipped unless the function is at `input_level`.
struct PassInfo {
  std::string_view name;
  Pass run;
  ir::Level input_level;
  ir::Level output_level;
  bool is_optional;
  /// If not empty, the run is also skipped unless the pass of this name has changed the function.
  std::string_view trigger;
};

std::span<const PassInfo> get_pass_table();
/// The names of the optional passes, without duplicates, in the order of the table.
std::span<const std::string_view> optional_passes();

/// Called after each pass.
using Observer = std::function<void(std::string_view pass, int rewrite_count, const ir::Function&)>;

struct PipelineOptions {
  bool fuse = true;
  bool verify = false;
  std::span<const std::string> disabled;
  Observer observe;

  [[nodiscard]] bool is_enabled(std::string_view pass) const;
};

/// From the graph level to the fused level.
void lower_to_groups(ir::Function& function, const Context& context, const PipelineOptions& options);

/// From the graph level to the nest level. It runs for every new shape.
void lower_to_nests(ir::Function& function, const Context& context, const PipelineOptions& options);

/// From the kernel level to the vector level. It runs only for a kernel that has no machine code yet.
abi::KernelMetadata lower_to_vectors(ir::Function& function, const Context& context,
                                     const PipelineOptions& options, bool streaming);

/// Like `lower_to_vectors` and with the same results, but quicker, for a function that is interpreted once.
abi::KernelMetadata lower_for_interpreter(ir::Function& function, const Context& context,
                                          PipelineOptions options);

}  // namespace fw::rewrites
