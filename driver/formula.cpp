#include "driver/formula.hpp"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <numeric>

#include "driver/engine.hpp"
#include "ir/strings.hpp"
#include "platform/host.hpp"

namespace fw::driver {
namespace {

void check_options(const Options& options) {
  for (const std::string& name : options.disable) {
    if (std::ranges::count(optional_passes(), name) == 0) {
      throw Error(Error::Kind::value, std::format("'{}' is not an optional pass; those are {}", name,
                                                  ir::join(optional_passes(), ", ")));
    }
  }
  if (options.max_turns < 1) throw Error(Error::Kind::value, "the option 'max_turns' must be at least 1");
}

std::vector<std::size_t> list_indices(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

Formula::Formula(std::shared_ptr<const frontend::Tree> parsed, Options requested_options,
                 std::vector<std::size_t> results)
    : tree(std::move(parsed)),
      options(std::move(requested_options)),
      features(platform::get_host_features(options.cpu)),
      selection(results.empty() ? list_indices(frontend::get_result_count(*tree)) : results),
      inputs(results.empty() ? list_indices(frontend::get_input_names(*tree).size())
                             : frontend::find_required_inputs(*tree, results)),
      id(++get_engine().formula_count),
      is_shape_independent(frontend::is_shape_independent(*tree)) {
  check_options(options);
  for (const std::size_t input : inputs) input_names.push_back(frontend::get_input_names(*tree)[input]);
}

Formula::Formula(const Formula& unlabelled, std::vector<Labels> input_labels) : Formula(unlabelled) {
  labels = std::move(input_labels);
  id = ++get_engine().formula_count;
}

Formula::Formula(const Formula& whole, GraphBuilder builder, std::vector<std::string> names,
                 std::size_t results)
    : tree(whole.tree),
      graph(std::move(builder)),
      options(whole.options),
      features(whole.features),
      selection(list_indices(results)),
      inputs(list_indices(names.size())),
      input_names(std::move(names)),
      id(++get_engine().formula_count),
      is_shape_independent(false) {}

rewrites::PipelineOptions Formula::get_pipeline_options() const {
  const char* verify = std::getenv("FUSEWISE_VERIFY");
  return {.fuse = options.fuse,
          .verify = options.verify || (verify != nullptr && std::string_view(verify) == "1"),
          .disabled = options.disable};
}

Error Formula::make_error(const ir::Failure& failure) const {
  const auto error = [&](Error::Kind kind, const std::string& message) {
    return frontend::make_error_at(*tree, failure.source_offset, kind, message);
  };
  switch (failure.code) {
    case ir::Opcode::gather:
      return error(Error::Kind::index, std::format("index {} is out of bounds for axis {} with size {}",
                                                   failure.value, failure.axis, failure.bound));
    case ir::Opcode::int_pow:
      return error(Error::Kind::value, std::format("integers to negative integer powers are not allowed, and "
                                                   "an exponent is {}; cast the base to a float",
                                                   failure.value));
    case ir::Opcode::check: {
      const auto [kind, message] = frontend::describe_check(static_cast<ir::CheckReason>(failure.bound));
      return error(kind, std::string(message));
    }
    case ir::Opcode::narrow:
      return error(Error::Kind::overflow, std::format("a Python integer is out of bounds for {}",
                                                      name_of(static_cast<DType>(failure.bound))));
    default:
      return error(Error::Kind::value, std::format("this loop exceeded {} iterations for one element; if it "
                                                   "terminates, raise the option 'max_turns'",
                                                   failure.bound));
  }
}

}  // namespace fw::driver
