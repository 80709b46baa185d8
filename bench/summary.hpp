#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/workloads.hpp"

namespace fw::bench {

/// Seconds per call, by case name.
using Times = std::map<std::string, double>;

/// Formats the ratios that the project has targets for, omitting those whose cases did not run.
std::string summarize(const Times& times, const std::vector<Workload>& workloads);

}  // namespace fw::bench
