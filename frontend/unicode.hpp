#pragma once

#include <cstddef>
#include <string_view>

namespace fw::frontend {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
inline constexpr char32_t invalid_character = 0xFFFD;

struct Character {
  char32_t code = invalid_character;
  std::size_t size = 1;
};

/// Decodes the first UTF-8 character of `text`, which is not empty.
Character decode_first_character(std::string_view text);

}  // namespace fw::frontend
