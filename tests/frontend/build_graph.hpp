#pragma once

#include <map>
#include <numeric>
#include <optional>
#include <string>

#include "frontend/frontend.hpp"
#include "ir/text.hpp"
#include "ir/verifier.hpp"

namespace fw::frontend {

/// In these tests an input's name determines its type. An unlisted name is a float32 vector.
inline InputType get_input_type(const std::string& name) {
  static const std::map<std::string, InputType> types{
      {"b", {{DType::boolean, {8}}}},
      {"u", {{DType::uint8, {8}}}},
      {"i", {{DType::int32, {8}}}},
      {"h", {{DType::float16, {8}}}},
      {"d", {{DType::float64, {8}}}},
      {"m", {{DType::float32, {3, 8}}}},
      {"empty", {{DType::float32, {0, 8}}}},
      {"n", {{DType::int64, {}}, {}, true}},
      {"w", {{DType::float64, {}}, {}, true}},
  };
  InputType input = types.contains(name) ? types.at(name) : InputType{{DType::float32, {8}}};
  input.strides = c_strides(input.type.shape, input.type.dtype);
  return input;
}

/// Returns the verified graph of `results`, with only the inputs that they require. If `results` is empty,
/// includes all results and inputs.
inline ir::Function build_graph(const Tree& tree, std::vector<std::size_t> results = {}) {
  std::vector<std::size_t> inputs = find_required_inputs(tree, results);
  if (results.empty()) {
    results.resize(get_result_count(tree));
    inputs.resize(get_input_names(tree).size());
    std::iota(results.begin(), results.end(), 0);
    std::iota(inputs.begin(), inputs.end(), 0);
  }
  std::vector<InputType> types;
  types.reserve(inputs.size());
  for (const std::size_t input : inputs) types.push_back(get_input_type(get_input_names(tree)[input]));
  ir::Function graph = type_formula(tree, {inputs, types, results, {}, 100}).graph;
  ir::verify(graph, "frontend");
  return graph;
}

inline ir::Function build_graph(const std::string& source) { return build_graph(*parse(source)); }

inline std::string print_ir(const std::string& source) { return ir::print(build_graph(source)); }

inline std::optional<Error> capture_error(const std::string& source) {
  try {
    build_graph(source);
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

}  // namespace fw::frontend
