#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <unordered_map>

#include "ir/attributes.hpp"
#include "ir/half_precision.hpp"
#include "ir/text.hpp"

namespace fw::ir {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {
    advance_token();
    parse_region(body_region, 0);
    if (!token_.empty()) throw_syntax_error("expected the end of the text");
  }

  Function take_function() { return std::move(function_); }

 private:
  static constexpr int max_region_depth = 256;

  [[noreturn]] void throw_syntax_error(const std::string& message) const {
    throw Error(Error::Kind::syntax,
                "IR text, line " + std::to_string(line_) + ", at '" + std::string(token_) + "': " + message,
                line_);
  }

  /// A token is a word, or any other single character, including a newline.
  void advance_token() {
    if (token_ == "\n") ++line_;
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r"), text_.size()));
    if (text_.starts_with('#')) text_.remove_prefix(std::min(text_.find('\n'), text_.size()));
    const auto is_word_character = [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("%_.+-").contains(static_cast<char>(c));
    };
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(text_, is_word_character) - text_.begin());
    token_ = text_.substr(0, std::max<std::size_t>(length, 1));
    text_.remove_prefix(token_.size());
  }

  bool accept_token(std::string_view token) {
    if (token_ != token) return false;
    advance_token();
    return true;
  }

  void expect_token(std::string_view token) {
    if (!accept_token(token)) throw_syntax_error("expected '" + std::string(token) + "'");
  }

  template <class T, class... Base>
  T parse_number(std::string_view word, Base... base) const {
    T value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base...);
    if (error != std::errc{} || end != word.data() + word.size())
      throw_syntax_error("expected a number that fits its type");
    return value;
  }

  std::int64_t parse_integer() {
    const auto value = parse_number<std::int64_t>(token_);
    advance_token();
    return value;
  }

  Attributes parse_integer_list() {
    Attributes values;
    expect_token("[");
    while (!accept_token("]")) {
      if (!values.empty()) expect_token(",");
      values.push_back(parse_integer());
    }
    return values;
  }

  Type parse_type() {
    const auto* row = std::ranges::find(detail::dtype_table, token_, [](const detail::DTypeInfo& candidate) {
      return to_string(Type{candidate.dtype});
    });
    if (row == detail::dtype_table.end()) throw_syntax_error("expected a type");
    advance_token();
    const Attributes extents = token_ == "[" ? parse_integer_list() : Attributes{};
    if (extents.size() > Shape::capacity) throw_syntax_error("too many axes");
    return {row->dtype, Shape(extents)};
  }

  std::int64_t parse_constant(std::string_view word, DType dtype) const {
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
    std::uint64_t bits = 0;
    if (dtype == DType::boolean) {
      if (word != "true" && word != "false") throw_syntax_error("a bool is true or false");
      bits = word == "true" ? 1 : 0;
    } else if (word.starts_with("0x")) {
      bits = parse_number<std::uint64_t>(word.substr(2), 16);
    } else if (!is_float(dtype)) {
      bits = is_unsigned(dtype) ? parse_number<std::uint64_t>(word) : parse_number<std::int64_t>(word);
    } else if (dtype == DType::float64) {
      bits = std::bit_cast<std::uint64_t>(parse_number<double>(word));
    } else if (dtype == DType::float32) {
      bits = std::bit_cast<std::uint32_t>(parse_number<float>(word));
    } else {
      bits = encode_half_precision(dtype, parse_number<float>(word));
    }
    return static_cast<std::int64_t>(bits & mask);
  }

  std::vector<std::string_view> parse_names() {
    std::vector<std::string_view> words;
    for (bool has_next = token_.starts_with('%'); has_next; has_next = accept_token(",")) {
      if (!token_.starts_with('%')) throw_syntax_error("expected a value");
      words.push_back(token_);
      advance_token();
    }
    return words;
  }

  Values parse_operands() {
    Values values;
    for (const std::string_view name : parse_names()) {
      const auto found = values_.find(name);
      if (found == values_.end()) throw_syntax_error(std::string(name) + " is not defined");
      values.push_back(found->second);
    }
    return values;
  }

  ValueId define_value(std::string_view name, const Value& value) {
    const auto id = static_cast<ValueId>(function_.values.size());
    if (!values_.emplace(name, id).second) throw_syntax_error(std::string(name) + " is defined twice");
    function_.values.push_back(value);
    return id;
  }

  Attributes parse_attributes(Opcode code) {
    Attributes values;
    if (get_op_info(code).attributes.empty()) return values;
    expect_token("{");
    std::optional<std::size_t> length;
    for (const auto& [name, is_list] : get_attribute_names(code)) {
      expect_token(name);
      expect_token("=");
      const Attributes part = is_list ? parse_integer_list() : Attributes{parse_integer()};
      if (is_list && length.value_or(part.size()) != part.size())
        throw_syntax_error("the lists differ in length");
      if (is_list) length = part.size();
      values.insert(values.end(), part.begin(), part.end());
    }
    expect_token("}");
    return values;
  }

  void parse_region(RegionId region, int depth) {
    if (depth > max_region_depth) throw_syntax_error("regions nest too deeply");
    while (accept_token("\n")) {
    }
    while (!token_.empty() && token_ != "}" && token_ != "yield") {
      parse_op(region, depth);
      while (accept_token("\n")) {
      }
    }
    if (accept_token("yield")) function_[region].yields = parse_operands();
    while (accept_token("\n")) {
    }
  }

  RegionId parse_inner_region(int depth) {
    const auto region = static_cast<RegionId>(function_.regions.size());
    function_.regions.emplace_back();
    for (std::uint32_t index = 0; !accept_token(")"); ++index) {
      if (index > 0) expect_token(",");
      const std::vector<std::string_view> name = parse_names();
      if (name.size() != 1) throw_syntax_error("expected one argument");
      expect_token(":");
      function_[region].arguments.push_back(define_value(name[0], {parse_type(), no_op, index, region}));
    }
    expect_token("{");
    parse_region(region, depth + 1);
    expect_token("}");
    return region;
  }

  void parse_op(RegionId parent, int depth) {
    const std::vector<std::string_view> results = parse_names();
    if (!results.empty()) expect_token("=");
    const std::optional<Opcode> code = find_opcode(token_);
    if (!code) throw_syntax_error("expected an operation");
    advance_token();
    Op op{.code = *code, .parent = parent, .operands = parse_operands()};
    const std::string_view literal = token_;
    if (op.code == Opcode::constant) {
      if (results.size() != 1) throw_syntax_error("a constant has one result");
      advance_token();
    } else {
      op.attributes = parse_attributes(op.code);
    }
    std::vector<Type> types;
    while (types.size() < results.size()) {
      expect_token(types.empty() ? ":" : ",");
      types.push_back(parse_type());
    }
    if (op.code == Opcode::constant) op.attributes = {parse_constant(literal, types[0].dtype)};
    while (accept_token("(")) op.regions.push_back(parse_inner_region(depth));

    const auto id = static_cast<OpId>(function_.ops.size());
    for (std::uint32_t k = 0; k < results.size(); ++k) {
      op.results.push_back(define_value(results[k], {types[k], id, k, parent}));
    }
    for (const RegionId region : op.regions) function_[region].owner = id;
    function_[parent].ops.push_back(id);
    function_.ops.push_back(std::move(op));
  }

  std::string_view text_;
  std::string_view token_;
  int line_ = 1;
  Function function_;
  std::unordered_map<std::string_view, ValueId> values_;
};

}  // namespace

Function parse(std::string_view text) { return Parser(text).take_function(); }

}  // namespace fw::ir
