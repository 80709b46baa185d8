#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/operations.hpp"

namespace fw::ir {

struct AttributeName {
  std::string_view name;
  bool is_list = false;
};

/// Parses the `attributes` column of the operation table.
constexpr std::vector<AttributeName> get_attribute_names(Opcode code) {
  std::vector<AttributeName> names;
  for (std::string_view remaining = get_op_info(code).attributes; !remaining.empty();) {
    const std::string_view word = remaining.substr(0, remaining.find(' '));
    names.push_back({word.substr(0, word.find('[')), word.ends_with("[]")});
    remaining.remove_prefix(std::min(word.size() + 1, remaining.size()));
  }
  return names;
}

/// Returns the common length of the lists in `names`, or nullopt if `count` attributes cannot match `names`.
inline std::optional<std::size_t> get_list_length(const std::vector<AttributeName>& names,
                                                  std::size_t count) {
  const auto list_count = static_cast<std::size_t>(std::ranges::count(names, true, &AttributeName::is_list));
  const std::size_t scalar_count = names.size() - list_count;
  if (count < scalar_count ||
      (list_count == 0 ? count != scalar_count : (count - scalar_count) % list_count != 0))
    return std::nullopt;
  return list_count == 0 ? 0 : (count - scalar_count) / list_count;
}

}  // namespace fw::ir
