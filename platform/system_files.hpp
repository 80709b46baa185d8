#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Reads and parses the text files under /proc and /sys.
namespace fw::platform {

/// Returns an empty string if `path` cannot be read.
std::string read_text(const std::string& path);

std::vector<std::string_view> split_text(std::string_view text, char separator);

/// The integer at the start of `text`, or 0 if there is none.
std::int64_t parse_integer(std::string_view text);

}  // namespace fw::platform
