#include <algorithm>
#include <bit>
#include <cmath>
#include <format>

#include "ir/accessors.hpp"
#include "ir/half_precision.hpp"
#include "ir/strings.hpp"
#include "ir/text.hpp"

namespace fw::ir {
namespace {

/// Returns the shortest text that parses to the same `bits`.
std::string format_constant(DType dtype, std::uint64_t bits) {
  if (dtype == DType::boolean) return bits != 0 ? "true" : "false";
  if (is_unsigned(dtype)) return std::to_string(bits);
  if (is_signed(dtype) || is_temporal(dtype)) {
    const std::int64_t unused_bit_count = 64 - 8 * size_of(dtype);
    return std::to_string(static_cast<std::int64_t>(bits << unused_bit_count) >> unused_bit_count);
  }
  const auto format_float = [bits](auto value, std::uint64_t quiet_nan) {
    return std::isnan(value) && bits != quiet_nan ? std::format("{:#x}", bits) : std::format("{}", value);
  };
  if (dtype == DType::float64) return format_float(std::bit_cast<double>(bits), 0x7ff8ULL << 48);
  if (dtype == DType::float32)
    return format_float(std::bit_cast<float>(static_cast<std::uint32_t>(bits)), 0x7fc00000);
  return format_float(decode_half_precision(dtype, static_cast<std::uint16_t>(bits)),
                      dtype == DType::float16 ? 0x7e00 : 0x7fc0);
}

std::string format_attributes(const Op& op) {
  const std::vector<AttributeName> names = get_attribute_names(op.code);
  const std::optional<std::size_t> length = get_list_length(names, op.attributes.size());
  if (!length) return std::format(" {{?=[{}]}}", join(op.attributes, ","));
  std::vector<std::string> parts;
  const std::int64_t* next = op.attributes.data();
  for (const auto& [name, is_list] : names) {
    parts.push_back(is_list ? std::format("{}=[{}]", name, join(std::span(next, *length), ","))
                            : std::format("{}={}", name, *next));
    next += is_list ? *length : 1;
  }
  return parts.empty() ? "" : std::format(" {{{}}}", join(parts, " "));
}

class Printer {
 public:
  explicit Printer(const Function& function)
      : function_(function), value_numbers_(function.values.size(), -1) {
    print_region(body_region, "");
  }

  std::string take_text() { return std::move(text_); }

 private:
  template <class Format>
  static std::string format_list(const Values& values, Format format) {
    std::string text;
    for (const ValueId value : values) text += (text.empty() ? "" : ", ") + format(value);
    return text;
  }

  std::string format_value(ValueId value) {
    if (to_index(value) >= value_numbers_.size()) return "%?";
    if (value_numbers_[to_index(value)] < 0) value_numbers_[to_index(value)] = next_number_++;
    return "%" + std::to_string(value_numbers_[to_index(value)]);
  }

  std::string format_values(const Values& values) {
    return format_list(values, [&](ValueId value) { return format_value(value); });
  }

  void print_region(RegionId region, const std::string& indent) {
    for (const OpId id : function_[region].ops) print_op(function_[id], indent);
    if (!function_[region].yields.empty())
      text_ += indent + "yield " + format_values(function_[region].yields) + "\n";
  }

  void print_op(const Op& op, const std::string& indent) {
    text_ += indent;
    if (!op.results.empty()) text_ += format_values(op.results) + " = ";
    text_ += get_op_info(op.code).name;
    if (!op.operands.empty()) text_ += " " + format_values(op.operands);
    if (op.code == Opcode::constant && op.results.size() == 1 && op.attributes.size() == 1) {
      text_ += " " + format_constant(function_.dtype(op.result()), get_constant_bits(op));
    } else {
      text_ += format_attributes(op);
    }
    const auto format_type = [&](ValueId value) { return to_string(function_.type(value)); };
    if (!op.results.empty()) text_ += " : " + format_list(op.results, format_type);
    for (const RegionId region : op.regions) {
      const auto format_argument = [&](ValueId value) {
        return format_value(value) + ": " + format_type(value);
      };
      text_ += " (" + format_list(function_[region].arguments, format_argument) + ") {\n";
      print_region(region, indent + "  ");
      text_ += indent + "}";
    }
    text_ += "\n";
  }

  const Function& function_;
  std::vector<int> value_numbers_;
  int next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Type& type) {
  std::string element(name_of(type.dtype));
  if (type.dtype == DType::bfloat16) {
    element = "bf16";
  } else if (is_temporal(type.dtype)) {
    std::ranges::replace(element, '[', '_');
    std::erase(element, ']');
  } else if (is_integer(type.dtype) || is_float(type.dtype)) {
    element = std::format("{}{}", element.front(), 8 * size_of(type.dtype));
  }
  return type.shape.empty() ? element : std::format("{}[{}]", element, join(type.shape, ","));
}

std::string print(const Function& function) { return Printer(function).take_text(); }

}  // namespace fw::ir
