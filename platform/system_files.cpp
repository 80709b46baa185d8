#include "platform/system_files.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <memory>
#include <ranges>

namespace fw::platform {

std::string read_text(const std::string& path) {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  std::array<char, 4096> buffer{};
  while (file) {
    const std::size_t byte_count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    text.append(buffer.data(), byte_count);
    if (byte_count < buffer.size()) break;
  }
  return text;
}

std::vector<std::string_view> split_text(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (const auto field : std::views::split(text, separator)) fields.emplace_back(field);
  return fields;
}

std::int64_t parse_integer(std::string_view text) {
  std::int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace fw::platform
