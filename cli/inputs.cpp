#include "cli/inputs.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <complex>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <map>
#include <optional>

#include "cli/files.hpp"
#include "cli/npy.hpp"

namespace fw::cli {
namespace {

template <class Integer>
std::optional<Argument> parse_integer(std::string_view text) {
  Integer number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

/// Returns `std::nullopt` if `text` is not a number.
std::optional<Argument> parse_number(std::string text) {
  if (text == "True" || text == "False") return text == "True";
  if (text.starts_with('+')) text.erase(0, 1);
  if (text.find_first_of("-.0123456789") == 0) std::erase(text, '_');
  const std::size_t first_digit = text.starts_with('-') ? 1 : 0;
  if (text.size() > first_digit && text.find_first_not_of("0123456789", first_digit) == std::string::npos) {
    if (auto number = parse_integer<std::int64_t>(text)) return number;
    if (auto number = parse_integer<std::uint64_t>(text)) return number;
    throw Error(Error::Kind::overflow, text + " is an integer of more than 64 bits; write it as a float");
  }
  // strtod also reads hexadecimal, where it would make a float of what looks like an integer.
  if (text.empty() || text.find_first_of("xX \t") != std::string::npos) return std::nullopt;
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (*end == '\0') return number;
  if (end == text.c_str()) return std::nullopt;
  if (strcasecmp(end, "j") == 0) return std::complex(0.0, number);
  if (*end != '+' && *end != '-') return std::nullopt;
  const double imag = std::strtod(end, &end);
  if (strcasecmp(end, "j") != 0) return std::nullopt;
  return std::complex(number, imag);
}

std::string suggest_value(const std::string& value) {
  for (const char* boolean : {"True", "False"}) {
    if (strcasecmp(value.c_str(), boolean) == 0) return std::format("write {}", boolean);
  }
  if (value.contains(','))
    return "write a number with a decimal point and no comma, as in 2.5, or save an array as a .npy file";
  return "give a number such as 2.5, True or False, or the path of a .npy file";
}

/// Throws if `value`, which is not a number, names no file. `read_file` reports a missing `.npy` file.
void require_file(const std::string& name, const std::string& value) {
  std::error_code error;
  if (value.ends_with(".npy") || std::filesystem::exists(value, error) || error) return;
  throw Error(Error::Kind::value,
              std::format("the value '{}' of the input '{}' is neither a number nor a file; {}", value, name,
                          suggest_value(value)));
}

std::map<std::string, std::string> split_bindings(const Kernel& kernel,
                                                  std::span<const std::string> bindings) {
  std::map<std::string, std::string> values;
  for (const std::string& binding : bindings) {
    const std::size_t equals = binding.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == binding.size()) {
      throw Error(Error::Kind::type, std::format("'{}' is neither name=file.npy nor name=number", binding));
    }
    std::string name = binding.substr(0, equals);
    if (const std::optional<std::size_t> index = kernel.find_input(name)) name = kernel.input_names()[*index];
    if (!values.emplace(name, binding.substr(equals + 1)).second) {
      throw Error(Error::Kind::type, std::format("the input '{}' is given twice", name));
    }
  }
  return values;
}

}  // namespace

Inputs::Inputs(const Kernel& kernel, std::span<const std::string> bindings) {
  std::map<std::string, std::string> values = split_bindings(kernel, bindings);
  for (const std::string& name : kernel.input_names()) {
    const auto binding = values.extract(name);
    if (!binding) {
      throw Error(Error::Kind::type,
                  std::format("the input '{0}' is missing; give {0}=file.npy or {0}=number", name));
    }
    const std::optional<Argument> number = parse_number(binding.mapped());
    if (!number) require_file(name, binding.mapped());
    arguments_.push_back(number ? *number : load_array(binding.mapped()));
  }
  if (!values.empty()) {
    throw Error(Error::Kind::type, std::format("'{}' is not an input of the formula", values.begin()->first));
  }
}

Argument Inputs::load_array(const std::string& path) {
  const FileContents file = read_file(path);
  files_.push_back(file.owner);
  try {
    return parse_npy(file.bytes);
  } catch (const Error& error) {
    throw Error(error.kind(), std::format("cannot read {}: {}", path, error.what()));
  }
}

}  // namespace fw::cli
