#include <charconv>
#include <limits>
#include <optional>
#include <string>

#include "frontend/lexer.hpp"

namespace fw::frontend {
namespace {

int get_digit_value(char digit) {
  if (is_digit(digit)) return digit - '0';
  const int letter = (digit | ' ') - 'a';
  return letter >= 0 && letter < 6 ? 10 + letter : std::numeric_limits<int>::max();
}

int get_literal_base(std::string_view text) {
  if (text.size() < 2 || text[0] != '0') return 10;
  switch (text[1] | ' ') {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
  }
}

/// Returns `nullopt` unless every underscore is between two digits.
std::optional<std::string> remove_underscores(std::string_view text, int base) {
  std::string digits;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] != '_') {
      digits += text[index];
    } else if (index + 1 == text.size() || get_digit_value(text[index + 1]) >= base ||
               (index > 0 && get_digit_value(text[index - 1]) >= base)) {
      return std::nullopt;
    }
  }
  return digits;
}

std::optional<Number> parse_float_literal(const std::string& digits) {
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (end != digits.data() + digits.size()) return std::nullopt;
  if (error != std::errc::result_out_of_range) return Number::from_real(value);
  const std::size_t exponent = digits.find_first_of("eE");
  const bool underflows = exponent == std::string::npos ? digits.find_first_not_of('0') == digits.find('.')
                                                        : digits[exponent + 1] == '-';
  return Number::from_real(underflows ? 0.0 : std::numeric_limits<double>::infinity());
}

std::optional<Number> parse_integer_literal(const Tree& tree, const Token& token, const std::string& digits,
                                            int base) {
  Integer value = 0;
  for (const char digit : digits) {
    if (get_digit_value(digit) >= base) return std::nullopt;
    if (__builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, get_digit_value(digit), &value)) {
      throw_error_at(tree, token.source_offset, Error::Kind::overflow,
                     {"this integer needs more than 127 bits; for a float, add `.0`"});
    }
  }
  if (digits.empty() || (base == 10 && digits[0] == '0' && value != 0)) return std::nullopt;
  return Number::from_integer(value);
}

[[noreturn]] void reject_number_literal(const Tree& tree, const Token& token) {
  throw_error_at(tree, token.source_offset, Error::Kind::syntax,
                 {"`", token.text, "` is not a number; write numbers as in 12, 0x1F, 2.5e-3 or 2j"});
}

}  // namespace

Number parse_number_literal(const Tree& tree, const Token& token) {
  const int base = get_literal_base(token.text);
  if (const auto digits = remove_underscores(token.text.substr(base == 10 ? 0 : 2), base)) {
    const bool is_float_literal = base == 10 && digits->find_first_of(".eE") != std::string::npos;
    if (const auto number = is_float_literal ? parse_float_literal(*digits)
                                             : parse_integer_literal(tree, token, *digits, base))
      return *number;
  }
  reject_number_literal(tree, token);
}

Number parse_imaginary_literal(const Tree& tree, const Token& token) {
  if (const auto digits = remove_underscores(token.text.substr(0, token.text.size() - 1), 10)) {
    if (const auto number = parse_float_literal(*digits)) return *number;
  }
  reject_number_literal(tree, token);
}

}  // namespace fw::frontend
