#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fusewise/kernel.hpp"

namespace fw::bench {

/// A table of a workloads file. `league/workloads.toml` describes the format.
struct Workload {
  std::string name;
  std::string formula;
  std::map<std::string, std::string> inputs;
};

std::vector<Workload> read_workloads(const std::string& path);

/// A workload's arrays at one size.
struct Operands {
  Operands(const Workload& workload, std::int64_t element_count);

  [[nodiscard]] std::vector<Argument> get_arguments(const Kernel& kernel) const;

  std::map<std::string, Array> inputs;
  std::vector<Array> outputs;  ///< Initialised to fusewise's results.
};

}  // namespace fw::bench
