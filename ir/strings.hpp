#pragma once

#include <format>
#include <ranges>
#include <string>
#include <string_view>

namespace fw::ir {

/// Formats each of `items`, with `separator` between them.
template <std::ranges::input_range Items>
std::string join(const Items& items, std::string_view separator) {
  std::string text;
  for (const auto& [index, item] : std::views::enumerate(items))
    text += std::format("{}{}", index == 0 ? "" : separator, item);
  return text;
}

}  // namespace fw::ir
