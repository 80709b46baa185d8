#include "frontend/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <memory>

#include "frontend/frontend.hpp"

namespace fw::frontend {

std::string normalize_identifier(std::string_view name) {
  std::string text(name);
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) return text;
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> normalized(
      utf8proc_NFKC(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), &std::free);
  return normalized ? reinterpret_cast<const char*>(normalized.get()) : text;
}

Character decode_first_character(std::string_view text) {
  const auto lead_byte = static_cast<unsigned char>(text[0]);
  const auto size = static_cast<std::size_t>(std::countl_one(lead_byte));
  if (size == 0) return {lead_byte, 1};
  if (size == 1 || size > 4 || size > text.size()) return {};
  char32_t code = lead_byte & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> min_code_by_size{0, 0, 0x80, 0x800, 0x10000};
  const bool is_valid =
      code >= min_code_by_size[size] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return is_valid ? Character{code, size} : Character{};
}

}  // namespace fw::frontend
