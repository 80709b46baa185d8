#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "frontend/tree.hpp"

namespace fw::frontend {

struct Token {
  enum class Kind : std::uint8_t { name, keyword, number, string, symbol, newline, indent, dedent, end };

  std::string_view text;  ///< A name is normalised, and a string has no quotes.
  ir::SourceOffset source_offset = 0;
  Kind kind = Kind::end;

  /// Whether the token is the keyword or symbol `expected_text`.
  [[nodiscard]] bool is(std::string_view expected_text) const {
    return (kind == Kind::symbol || kind == Kind::keyword) && text == expected_text;
  }
};

/// Splits `tree.source` into Python tokens. Indentation is relative to the first line.
std::vector<Token> tokenize(Tree& tree);

inline bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }

/// Converts a number token to its value, and throws if it is malformed. Defined in number_literals.cpp.
Number parse_number_literal(const Tree& tree, const Token& token);
/// Returns the imaginary part of a literal that ends with `j`.
Number parse_imaginary_literal(const Tree& tree, const Token& token);

}  // namespace fw::frontend
