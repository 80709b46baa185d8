#include "frontend/value.hpp"

#include <format>

namespace fw::frontend {

std::string describe_value(const Value& value) {
  switch (value.kind) {
    case Value::Kind::none: return "None";
    case Value::Kind::ellipsis: return "`...`";
    case Value::Kind::dtype: return "a dtype";
    case Value::Kind::limits: return "a dtype's limits";
    case Value::Kind::tuple:
      return std::format("a {} of {}", value.is_list ? "list" : "tuple", value.items.size());
    case Value::Kind::sequence: return "a list";
    case Value::Kind::string: return "a string";
    case Value::Kind::masked: return "the result of a mask";
    case Value::Kind::slice: return "a slice";
    case Value::Kind::nullable: return std::format("a nullable column of type {}", name_of(value.dtype));
    case Value::Kind::literal:
    case Value::Kind::array: return std::string("a value of type ").append(name_of(value.dtype));
    default: return "a value that differs in kind between branches";
  }
}

}  // namespace fw::frontend
