#include "platform/cpu_quota.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <ranges>
#include <string_view>
#include <vector>

#include "platform/system_files.hpp"

namespace fw::platform {
namespace {

enum class CgroupVersion : std::uint8_t { v1, v2 };

bool lists_cpu_controller(std::string_view names) {
  return std::ranges::contains(split_text(names, ','), "cpu");
}

/// Decodes the octal escapes of a path in mountinfo, such as `\040` for a space.
std::string unescape_path(std::string_view text) {
  std::string path;
  for (std::size_t index = 0; index < text.size(); ++index) {
    auto character = static_cast<unsigned char>(text[index]);
    if (character == '\\' && index + 3 < text.size()) {
      std::from_chars(text.data() + index + 1, text.data() + index + 4, character, 8);
      index += 3;
    }
    path += static_cast<char>(character);
  }
  return path;
}

/// The quota of the single cgroup at `directory`. An unlimited one is "max" in v2 and -1 in v1.
std::optional<int> read_cgroup_quota(const std::string& directory, CgroupVersion version) {
  const bool is_v2 = version == CgroupVersion::v2;
  const std::string text = read_text(directory + (is_v2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const std::int64_t quota = parse_integer(text);
  if (quota <= 0 || (is_v2 && !text.contains(' '))) return std::nullopt;
  const std::int64_t period =
      parse_integer(is_v2 ? text.substr(text.find(' ') + 1) : read_text(directory + "/cpu.cfs_period_us"));
  if (period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, std::numeric_limits<int>::max()));
}

/// The process's cgroup in the hierarchy of `version`. Each line of `memberships` is "id:controllers:path".
std::optional<std::string_view> find_cgroup_path(std::string_view memberships, CgroupVersion version) {
  for (const std::string_view line : split_text(memberships, '\n')) {
    const std::vector<std::string_view> fields = split_text(line, ':');
    if (fields.size() < 3) continue;
    if (version == CgroupVersion::v2 ? line.starts_with("0::") : lists_cpu_controller(fields[1]))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

struct CgroupMount {
  CgroupVersion version;
  std::string root_cgroup;  ///< The cgroup that appears at `mount_point`.
  std::string mount_point;
};

/// Empty unless `line` of mountinfo describes a hierarchy that can have the CPU controller. Its format is
/// "id parent device root mount_point options [optional fields] - type source super_options".
std::optional<CgroupMount> parse_mount(std::string_view line) {
  const std::size_t separator_index = line.find(" - cgroup");
  if (separator_index == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> mount = split_text(line.substr(0, separator_index), ' ');
  const std::vector<std::string_view> file_system = split_text(line.substr(separator_index + 3), ' ');
  if (mount.size() < 5 || file_system.size() < 3) return std::nullopt;
  const bool is_v2 = file_system[0] == "cgroup2";
  if (!is_v2 && !lists_cpu_controller(file_system[2])) return std::nullopt;
  return CgroupMount{is_v2 ? CgroupVersion::v2 : CgroupVersion::v1, unescape_path(mount[3]),
                     unescape_path(mount[4])};
}

/// `path` relative to `root`, as "" or "/a/b". Empty if `path` is outside `root`.
std::optional<std::string_view> make_relative_path(std::string_view path, std::string_view root) {
  if (root.ends_with('/')) root.remove_suffix(1);
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!path.starts_with(root)) return std::nullopt;
  path.remove_prefix(root.size());
  // The kernel writes ".." for a cgroup outside the process's cgroup namespace.
  if ((!path.empty() && !path.starts_with('/')) || std::ranges::contains(split_text(path, '/'), ".."))
    return std::nullopt;
  return path;
}

}  // namespace

std::optional<int> read_cpu_quota(const std::string& root_directory) {
  const std::string memberships = read_text(root_directory + "/proc/self/cgroup");
  const std::string mounts = read_text(root_directory + "/proc/self/mountinfo");
  std::optional<int> min_quota;
  for (const std::string_view line : split_text(mounts, '\n')) {
    const std::optional<CgroupMount> mount = parse_mount(line);
    if (!mount) continue;
    const std::optional<std::string_view> cgroup =
        find_cgroup_path(memberships, mount->version).and_then([&](std::string_view path) {
          return make_relative_path(path, mount->root_cgroup);
        });
    if (!cgroup) continue;
    for (std::string path(*cgroup);; path.erase(path.rfind('/'))) {
      const std::optional<int> quota =
          read_cgroup_quota(root_directory + mount->mount_point + path, mount->version);
      if (quota && (!min_quota || *quota < *min_quota)) min_quota = quota;
      if (path.empty()) break;
    }
  }
  return min_quota;
}

}  // namespace fw::platform
