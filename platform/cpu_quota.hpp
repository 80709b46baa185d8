#pragma once

#include <optional>
#include <string>

namespace fw::platform {

/// The smallest CPU quota of the process's cgroup and its ancestors, under cgroup v1 or v2, rounded up to
/// whole CPUs. Empty if no quota is set or readable. `root_directory` is prepended to every path.
std::optional<int> read_cpu_quota(const std::string& root_directory = "");

}  // namespace fw::platform
