#include "bench/workloads.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>
#include <stdexcept>

namespace fw::bench {
namespace {

/// Parses `n`, `s` or an integer, optionally divided by an integer.
std::int64_t parse_extent(const std::string& text, std::int64_t element_count) {
  const std::size_t slash = text.find('/');
  const std::string base = text.substr(0, slash);
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(element_count)));
  const std::int64_t extent = base == "n" ? element_count : (base == "s" ? side : std::stoll(base));
  const std::int64_t divisor = slash == std::string::npos ? 1 : std::stoll(text.substr(slash + 1));
  if (divisor < 1) throw std::invalid_argument("the extent '" + text + "' needs a positive divisor");
  return std::max<std::int64_t>(1, extent / divisor);
}

Array make_input(const std::string& description, std::int64_t element_count, std::mt19937_64& random) {
  std::istringstream stream(description);
  std::vector<std::string> fields;
  for (std::string field; stream >> field;) fields.push_back(field);
  if (fields.size() != 3 && fields.size() != 4) {
    throw std::invalid_argument("expected an input of the form \"dtype shape low high\", got \"" +
                                description + "\"");
  }
  Dims shape;
  std::istringstream extents(fields.size() == 4 ? fields[1] : "");
  for (std::string extent; std::getline(extents, extent, ',');)
    shape.push_back(parse_extent(extent, element_count));

  const Array random_values(DType::float64, shape);
  std::uniform_real_distribution<double> uniform(std::stod(fields[fields.size() - 2]),
                                                 std::stod(fields.back()));
  for (double& value : random_values.values<double>()) value = uniform(random);
  return compile(fields[0] + "(x)").reference({random_values}).front();
}

}  // namespace

std::vector<Workload> read_workloads(const std::string& path) {
  std::vector<Workload> workloads;
  for (const auto& [name, table] : toml::parse_file(path)) {
    const toml::node_view entry(table);
    Workload workload{std::string(name.str()), entry["formula"].value_or("")};
    if (workload.formula.empty() || !entry["inputs"].is_table()) {
      throw std::invalid_argument(path + ": [" + workload.name + "] needs a formula and inputs");
    }
    for (const auto& [input, description] : *entry["inputs"].as_table()) {
      workload.inputs.emplace(input.str(), description.value_or(""));
    }
    workloads.push_back(std::move(workload));
  }
  return workloads;
}

Operands::Operands(const Workload& workload, std::int64_t element_count) {
  std::mt19937_64 random(element_count);
  for (const auto& [name, description] : workload.inputs)
    inputs[name] = make_input(description, element_count, random);
  const Kernel kernel = compile(workload.formula);
  outputs = kernel.call(get_arguments(kernel));
}

std::vector<Argument> Operands::get_arguments(const Kernel& kernel) const {
  std::vector<Argument> arguments;
  for (const std::string& name : kernel.input_names()) {
    if (!inputs.contains(name))
      throw std::invalid_argument("the workload does not describe the input " + name);
    arguments.emplace_back(inputs.at(name));
  }
  return arguments;
}

}  // namespace fw::bench
