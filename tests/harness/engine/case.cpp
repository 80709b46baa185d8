#include "tests/harness/engine/case.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "ir/shape.hpp"

namespace fw::harness {
namespace {

std::string describe_layout(const Layout& layout) {
  std::string text;
  if (layout.misalignment != 0) text += std::format(", misaligned by {}", layout.misalignment);
  if (layout.swapped) text += ", byte-swapped";
  return text + (layout.ends_at_guard_page ? "" : ", starts at a guard page");
}

std::string describe_input(const Input& input) {
  constexpr std::size_t max_printed_count = 12;
  const View& values = input.values;
  const Elements elements = read_elements(values);
  Names printed_values;
  for (std::size_t index = 0; index < std::min(elements.size(), max_printed_count); ++index) {
    printed_values.push_back(to_string(elements[index], values.dtype));
  }
  if (elements.size() > max_printed_count) printed_values.emplace_back("...");
  return std::format(
      "# {}: {}{} {}, strides {}{}{} = [{}]\n", input.name, input.weak ? "weak " : "", name_of(values.dtype),
      ir::to_string(values.shape), ir::to_string(input.layout.compute_strides(values.shape, values.dtype)),
      describe_layout(input.layout), input.donated ? ", donated" : "", join_names(printed_values));
}

std::string describe_output(const std::string& result, const Output& output) {
  constexpr std::array overlap_names{"in place", "shifted", "reversed", "transposed"};
  constexpr std::array order_names{"C order", "Fortran order", "last axis outermost"};
  if (!output.aliased_input.empty()) {
    return std::format("# out for {}: aliases {}, {}, shifted by {} bytes\n", result, output.aliased_input,
                       overlap_names.at(static_cast<std::size_t>(output.overlap)), output.shift);
  }
  const Layout& layout = output.layout;
  return std::format("# out for {}: {}, {}, steps from the last axis {}, row gap {}, element gap {}{}{}\n",
                     result, output.dtype ? name_of(*output.dtype) : "the result's dtype",
                     order_names.at(static_cast<std::size_t>(layout.order)),
                     ir::to_string(Dims(layout.steps)), layout.row_gap, layout.element_gap,
                     describe_layout(layout), output.extra_axis ? ", a leading axis of 2" : "");
}

struct LiveNames {
  std::set<std::string> names;

  bool operator()(const std::string& name) const { return names.contains(name); }
  [[nodiscard]] bool contains_any(const Names& candidates) const {
    return std::ranges::any_of(candidates, std::cref(*this));
  }
  [[nodiscard]] bool contains_all(const Names& candidates) const {
    return std::ranges::all_of(candidates, std::cref(*this));
  }
};

LiveNames find_live_names(const std::vector<Statement>& statements, const Names& results) {
  LiveNames live_names{{results.begin(), results.end()}};
  for (const Statement& statement : std::views::reverse(statements)) {
    if (!live_names.contains_any(statement.names)) continue;
    const Kernel kernel = statement.compile_kernel();
    live_names.names.insert(kernel.input_names().begin(), kernel.input_names().end());
  }
  return live_names;
}

}  // namespace

std::string join_names(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

Kernel Statement::compile_kernel() const {
  return compile(text + "return " + join_names(names), {.max_turns = max_turns});
}

bool Statement::has_condition() const {
  return std::ranges::any_of(std::array{"if ", "while ", "for ", " and ", " or ", " <= "},
                             [&](const char* keyword) { return text.contains(keyword); });
}

std::string Case::get_formula() const {
  std::string text;
  for (const Statement& statement : statements) text += statement.text;
  return text + "return " + join_names(results) + (unselected.empty() ? "" : ", " + join_names(unselected)) +
         "\n";
}

std::string Case::describe() const {
  std::string text = get_formula();
  if (!unselected.empty()) text += std::format("# select the first {} results\n", results.size());
  for (const Input& input : inputs) text += describe_input(input);
  for (std::size_t index = 0; index < outputs.size(); ++index)
    text += describe_output(results[index], outputs[index]);
  return text;
}

bool Case::has_dead_variable() const {
  const LiveNames live_names = find_live_names(statements, results);
  return std::ranges::any_of(statements, [&](const Statement& statement) {
    return live_names.contains_any(statement.names) && !live_names.contains_all(statement.names);
  });
}

void Case::remove_dead_code() {
  Names roots = results;
  roots.insert(roots.end(), unselected.begin(), unselected.end());
  const LiveNames live_names = find_live_names(statements, roots);
  std::erase_if(statements,
                [&](const Statement& statement) { return !live_names.contains_any(statement.names); });
  std::erase_if(inputs, [&](const Input& input) { return !live_names(input.name); });
}

void Scope::define(const Input& input, const View& memory, bool donate) {
  Argument& argument = arguments_[input.name];
  if (!input.weak) {
    argument = donate ? Argument::donate(memory) : Argument(memory);
  } else if (is_float(memory.dtype)) {
    argument = input.values.values<double>()[0];
  } else {
    argument = input.values.values<std::int64_t>()[0];
  }
}

void Scope::define(const Names& names, const std::vector<Array>& values) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    owned_arrays_.push_back(values[index]);
    arguments_[names[index]] = values[index];
  }
}

View Scope::operator[](const std::string& name) const {
  const Argument& argument = arguments_.at(name);
  View view = argument.view();
  view.data = const_cast<void*>(argument.data());
  return view;
}

std::vector<Argument> Scope::get_arguments(const Kernel& kernel) const {
  std::vector<Argument> arguments;
  for (const std::string& name : kernel.input_names()) {
    if (!contains(name)) throw Error(Error::Kind::type, "the name '" + name + "' is undefined");
    arguments.push_back(arguments_.at(name));
  }
  return arguments;
}

}  // namespace fw::harness
