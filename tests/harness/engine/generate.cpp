#include "tests/harness/engine/generate.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "tests/harness/engine/data.hpp"
#include "tests/harness/engine/statement_writer.hpp"

namespace fw::harness {
namespace {

/// Resolves each `@safe;fallible@` to its safe alternative, except the first if `select_fallible`.
std::string resolve_fallible_choices(std::string text, bool select_fallible) {
  for (std::size_t open = text.find('@'); open != std::string::npos; open = text.find('@')) {
    const std::size_t middle = text.find(';', open);
    const std::size_t close = text.find('@', middle);
    text.replace(open, close - open + 1,
                 select_fallible ? text.substr(middle + 1, close - middle - 1)
                                 : text.substr(open + 1, middle - open - 1));
    select_fallible = false;
  }
  return text;
}

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {
    const Dims domain = generate_domain(random_);
    // A sum of this many integers of magnitude at most 7 is exact in float32.
    constexpr std::int64_t max_exact_sum_length = (1 << 24) / 7;
    max_element_count_ = std::clamp<std::int64_t>(4 * domain.product(), 4096, max_exact_sum_length);
    case_.inputs = generate_inputs(random_, domain);
    for (const Input& input : case_.inputs) {
      scope_.define(input, input.values);
      variables_.push_back({input.name, input.values.dtype, input.values.shape, input.weak});
    }
  }

  Case generate_case() {
    may_fail_ = random_.draw_chance(25);
    const std::size_t statement_count = random_.choose({1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 12});
    while (case_.statements.size() < statement_count)
      try_add_statement(StatementWriter(random_, variables_, max_element_count_, get_next_statement_index())
                            .write_statement());
    choose_results();
    if (random_.draw_chance(40)) choose_outputs();
    for (Input& input : case_.inputs) randomize_input(input);
    case_.remove_dead_code();
    return std::move(case_);
  }

 private:
  [[nodiscard]] int get_next_statement_index() const { return static_cast<int>(case_.statements.size()); }

  /// Adds `statement` if the reference can run it, which also determines its types.
  void try_add_statement(Statement statement) {
    const std::string unresolved_text = statement.text;
    statement.text = resolve_fallible_choices(unresolved_text, false);
    std::vector<Array> values;
    try {
      const Kernel kernel = statement.compile_kernel();
      values = kernel.reference(scope_.get_arguments(kernel));
      if (std::ranges::any_of(values, [&](const Array& value) { return value.size() > max_element_count_; }))
        return;
      if (!has_same_types_in_context(statement, values)) return;
      used_names_.insert(kernel.input_names().begin(), kernel.input_names().end());
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::internal) return;
      throw Error(error.kind(), statement.text + error.what());
    }
    safe_text_ += statement.text;
    scope_.define(statement.names, values);
    for (std::size_t index = 0; index < values.size() && statement.precision != Precision::sum; ++index) {
      variables_.push_back({statement.names[index], values[index].dtype, values[index].shape});
    }
    if (may_fail_ && unresolved_text != statement.text) {
      statement.text = resolve_fallible_choices(unresolved_text, true);
      may_fail_ = false;
    }
    case_.statements.push_back(std::move(statement));
  }

  /// If earlier statements make a condition constant, its untaken branch does not affect the types. The
  /// oracle cannot model that, as it evaluates one statement at a time.
  [[nodiscard]] bool has_same_types_in_context(const Statement& statement,
                                               const std::vector<Array>& isolated_results) const {
    if (!statement.has_condition()) return true;
    const Kernel kernel = Statement{statement.names, safe_text_ + statement.text}.compile_kernel();
    const std::vector<Argument> arguments = scope_.get_arguments(kernel);
    const Call call = kernel.bind(arguments);
    for (std::size_t index = 0; index < isolated_results.size(); ++index) {
      if (call.result(index).dtype != isolated_results[index].dtype ||
          call.result(index).shape != isolated_results[index].shape)
        return false;
    }
    return true;
  }

  void choose_results() {
    Names& results = case_.results;
    for (std::size_t index = case_.statements.size(); index-- > 0;) {
      for (const std::string& name : case_.statements[index].names) {
        if (!results.empty() && !random_.draw_chance(used_names_.contains(name) ? 12 : 75)) continue;
        (results.empty() || (results.size() < 4 && random_.draw_chance(90)) ? results : case_.unselected)
            .push_back(name);
      }
    }
    if (random_.draw_chance(6)) results.push_back(random_.choose(variables_).name);
    std::ranges::rotate(results, results.begin() + random_.draw_below(results.size()));
  }

  void choose_outputs() {
    std::vector<Input> unaliased_inputs = case_.inputs;
    for (std::string& result : case_.results) {
      Output& output = case_.outputs.emplace_back(Output{.layout = generate_layout(random_, true)});
      const auto aliased = std::ranges::find_if(unaliased_inputs, [&](const Input& input) {
        return !input.weak && input.values.shape == scope_[result].shape;
      });
      if (std::ranges::count(variables_, result, &Variable::name) == 0) continue;
      if (aliased != unaliased_inputs.end() && random_.draw_chance(65)) {
        result = add_cast(result, aliased->values.dtype);
        output = make_overlapping_output(*aliased);
        unaliased_inputs.erase(aliased);
      } else if (random_.draw_chance(15) &&
                 !is_weak(result)) {  // a weak scalar is range-checked, not wrapped
        output.dtype = is_float(scope_[result].dtype)
                           ? random_.choose({DType::float16, DType::float32, DType::float64})
                           : random_.choose({DType::int16, DType::float32});
      } else {
        output.extra_axis = random_.draw_chance(8);
      }
    }
  }

  [[nodiscard]] bool is_weak(const std::string& name) const {
    return std::ranges::find(variables_, name, &Variable::name)->weak;
  }

  std::string add_cast(const std::string& name, DType dtype) {
    if (scope_[name].dtype == dtype) return name;
    const std::string result = "v" + std::to_string(get_next_statement_index());
    try_add_statement(
        {.names = {result}, .text = std::format("{} = {}({})\n", result, name_of(dtype), name)});
    return result;
  }

  Output make_overlapping_output(const Input& aliased) {
    using enum Output::Overlap;
    Output output{.aliased_input = aliased.name,
                  .overlap = random_.choose({in_place, in_place, shifted, reversed, transposed})};
    if (output.overlap == shifted) {
      output.shift = random_.choose({1, -1, 1, -1, 3, -8, 64}) * size_of(aliased.values.dtype);
      if (random_.draw_chance(10)) output.shift += 1;
    }
    return output;
  }

  void randomize_input(Input& input) {
    if (input.weak && may_fail_ && input.values.dtype == DType::int64) {
      input.values.values<std::int64_t>()[0] = random_.choose({300, 70'000, -200});
      may_fail_ = false;
    }
    const bool is_output = std::ranges::count(case_.outputs, input.name, &Output::aliased_input) > 0;
    input.donated = !input.weak && !is_output && random_.draw_chance(12);
  }

  Random random_;
  Case case_;
  Scope scope_;
  std::vector<Variable> variables_;
  std::set<std::string> used_names_;
  std::string safe_text_;  // the statements so far, with only safe alternatives
  std::int64_t max_element_count_ = 0;
  bool may_fail_ = false;
};

}  // namespace

Case generate_case(std::uint64_t seed) { return Generator(seed).generate_case(); }

}  // namespace fw::harness
