#include "frontend/lexer.hpp"

#include <algorithm>
#include <array>

#include "frontend/unicode.hpp"

namespace fw::frontend {
namespace {

constexpr std::array<std::string_view, 35> keywords{
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

/// The symbols of more than one character, longest first.
constexpr std::array<std::string_view, 26> long_symbols{
    "**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=",
    "+=",  "-=",  "*=",  "/=",  "%=",  "&=", "|=", "^=", "@=", "->", ":=", "&&", "||"};
constexpr std::string_view short_symbols = "()[]{},:;.=+-*/%&|^~<>@!?";

bool is_newline(char code) { return code == '\n' || code == '\r'; }

/// Accepts every non-ASCII character outside the Unicode blocks of spaces, punctuation and symbols. So a
/// Unicode minus sign is rejected, and does not join two names into one.
bool is_name_character(char32_t code) {
  const auto is_in_range = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
  if (code < 0x80) return is_in_range('a', 'z') || is_in_range('A', 'Z') || is_digit(code) || code == '_';
  if (code == U'µ' || code == U'ª' || code == U'º' || is_in_range(0x2090, 0x209C) ||
      is_in_range(0x2102, 0x2139))
    return true;
  return !(code < 0xC0 || code == U'×' || code == U'÷' || is_in_range(0x2000, 0x2BFF) ||
           is_in_range(0x3000, 0x3020) || is_in_range(0xFE00, 0xFF20) || is_in_range(0xFFE0, 0xFFFF) ||
           is_in_range(0x1F000, 0x1FFFF));
}

/// The width of a line's indentation with tab stops of 8, and of 1. Both widths must order the lines the same
/// way.
struct Indentation {
  std::size_t expanded_width = 0;
  std::size_t character_count = 0;
};

class Lexer {
 public:
  explicit Lexer(Tree& tree) : tree_(tree), text_(tree.source) {
    if (text_.starts_with(byte_order_mark)) position_ = byte_order_mark.size();
  }

  std::vector<Token> scan_source() {
    while (position_ < text_.size()) scan_logical_line();
    const std::size_t end = tokens_.empty() ? position_ : tokens_.back().source_offset;
    for (std::size_t level = 1; level < indentation_stack_.size(); ++level)
      add_token(Token::Kind::dedent, end, 0);
    add_token(Token::Kind::end, end, 0);
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] char peek_character(std::size_t lookahead = 0) const {
    return position_ + lookahead < text_.size() ? text_[position_ + lookahead] : '\n';
  }

  [[noreturn]] void throw_syntax_error(std::size_t source_offset, Message message) const {
    throw_error_at(tree_, static_cast<ir::SourceOffset>(source_offset), Error::Kind::syntax, message);
  }

  void add_token(Token::Kind kind, std::size_t start, std::size_t size) {
    tokens_.push_back({text_.substr(start, size), static_cast<ir::SourceOffset>(start), kind});
  }

  void skip_newline() {
    position_ =
        std::min(text_.size(), position_ + (peek_character() == '\r' && peek_character(1) == '\n' ? 2 : 1));
  }

  void skip_whitespace_and_comment() {
    while (peek_character() == ' ' || peek_character() == '\t' || peek_character() == '\f') ++position_;
    if (peek_character() != '#') return;
    while (!is_newline(peek_character())) ++position_;
  }

  /// One logical line.
  void scan_logical_line() {
    Indentation indentation;
    for (; peek_character() == ' ' || peek_character() == '\t'; ++position_) {
      indentation.expanded_width += peek_character() == '\t' ? 8 - indentation.expanded_width % 8 : 1;
      ++indentation.character_count;
    }
    skip_whitespace_and_comment();
    if (!is_newline(peek_character())) {
      update_indentation(indentation);
      while (position_ < text_.size() && (!is_newline(peek_character()) || !open_bracket_offsets_.empty())) {
        scan_token();
        skip_whitespace_and_comment();
      }
      if (!open_bracket_offsets_.empty())
        throw_syntax_error(open_bracket_offsets_.back(), {"this bracket is never closed"});
      add_token(Token::Kind::newline, position_, 0);
    }
    skip_newline();
  }

  void update_indentation(const Indentation& indentation) {
    bool is_consistent = true;
    if (indentation_stack_.empty()) {
      indentation_stack_.push_back(indentation);
    } else if (indentation.expanded_width > indentation_stack_.back().expanded_width) {
      is_consistent = indentation.character_count > indentation_stack_.back().character_count;
      indentation_stack_.push_back(indentation);
      add_token(Token::Kind::indent, position_, 0);
    }
    for (; indentation_stack_.size() > 1 &&
           indentation.expanded_width < indentation_stack_.back().expanded_width;
         indentation_stack_.pop_back()) {
      add_token(Token::Kind::dedent, position_, 0);
    }
    if (indentation.expanded_width != indentation_stack_.back().expanded_width)
      throw_syntax_error(position_, {"this indentation matches no enclosing block"});
    if (!is_consistent || indentation.character_count != indentation_stack_.back().character_count) {
      throw_syntax_error(position_,
                         {"this indentation mixes tabs and spaces ambiguously; use one or the other"});
    }
  }

  void scan_token() {
    const char first = peek_character();
    if (is_newline(first)) {
      skip_newline();
    } else if (first == '\\') {
      if (!is_newline(peek_character(1)))
        throw_syntax_error(position_, {"a backslash must be the last character of its line"});
      ++position_;
      skip_newline();
    } else if (is_digit(first) || (first == '.' && is_digit(peek_character(1)))) {
      scan_number();
    } else if (first == '"' || first == '\'') {
      scan_string();
    } else if (short_symbols.contains(first)) {
      scan_symbol();
    } else {
      scan_name();
    }
  }

  /// Consumes every character that could be part of a number. `parse_number_literal` validates the token.
  void scan_number() {
    const std::size_t start = position_;
    const bool is_hexadecimal = peek_character(1) == 'x' || peek_character(1) == 'X';
    const auto continues_number = [&] {
      const char next = peek_character();
      if (next == '+' || next == '-')
        return !is_hexadecimal && (text_[position_ - 1] == 'e' || text_[position_ - 1] == 'E');
      return next == '.' || is_name_character(static_cast<unsigned char>(next));
    };
    while (continues_number()) ++position_;
    add_token(Token::Kind::number, start, position_ - start);
  }

  void scan_string() {
    const std::size_t start = position_;
    const std::string_view quotes = text_.substr(
        position_, peek_character(1) == peek_character() && peek_character(2) == peek_character() ? 3 : 1);
    for (position_ += quotes.size(); !text_.substr(position_).starts_with(quotes);) {
      if (position_ + 1 >= text_.size() || (quotes.size() == 1 && is_newline(peek_character()))) {
        throw_syntax_error(start, {"this string is never closed"});
      }
      position_ += peek_character() == '\\' ? 2 : 1;
    }
    add_token(Token::Kind::string, start + quotes.size(), position_ - start - quotes.size());
    tokens_.back().source_offset = static_cast<ir::SourceOffset>(start);
    position_ += quotes.size();
  }

  void scan_symbol() {
    const std::string_view rest = text_.substr(position_);
    const auto* found =
        std::ranges::find_if(long_symbols, [rest](std::string_view text) { return rest.starts_with(text); });
    const std::size_t size = found == long_symbols.end() ? 1 : found->size();
    if (peek_character() == '(' || peek_character() == '[' || peek_character() == '{')
      open_bracket_offsets_.push_back(position_);
    if (peek_character() == ')' || peek_character() == ']' || peek_character() == '}') {
      if (open_bracket_offsets_.empty())
        throw_syntax_error(position_, {"this closing bracket has no opening bracket"});
      open_bracket_offsets_.pop_back();
    }
    add_token(Token::Kind::symbol, position_, size);
    position_ += size;
  }

  void scan_name() {
    const std::size_t start = position_;
    while (position_ < text_.size()) {
      const Character character = decode_first_character(text_.substr(position_));
      if (!is_name_character(character.code)) break;
      position_ += character.size;
    }
    const std::string_view word = text_.substr(start, position_ - start);
    if (word.empty()) {
      throw_syntax_error(
          position_,
          {"this character is invalid in a formula, which is UTF-8 with ASCII operators and spaces"});
    }
    const bool is_docstring_prefix =
        (word == "r" || word == "u") && (peek_character() == '"' || peek_character() == '\'');
    if (is_docstring_prefix) return;
    add_token(std::ranges::binary_search(keywords, word) ? Token::Kind::keyword : Token::Kind::name, start,
              word.size());
    if (std::string normalized = normalize_identifier(word); normalized != word)
      tokens_.back().text = tree_.owned_strings.emplace_back(std::move(normalized));
  }

  Tree& tree_;
  std::string_view text_;
  std::size_t position_ = 0;
  std::vector<Token> tokens_;
  std::vector<Indentation> indentation_stack_;
  std::vector<std::size_t> open_bracket_offsets_;
};

}  // namespace

std::vector<Token> tokenize(Tree& tree) { return Lexer(tree).scan_source(); }

}  // namespace fw::frontend
