#include "tests/harness/engine/shrink.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "tests/harness/engine/oracle.hpp"

namespace fw::harness {
namespace {

template <class T>
void erase_at(std::vector<T>& list, std::size_t index) {
  list.erase(list.begin() + static_cast<std::ptrdiff_t>(index));
}

/// Each step tries changes of one kind, and keeps the first with which the check still fails.
class Shrinker {
 public:
  Shrinker(Case test_case, const CheckOptions& check_options)
      : smallest_case_(std::move(test_case)), check_options_(check_options) {}

  Case shrink_case() {
    bool shrunk = true;
    while (shrunk) {
      shrunk = false;
      for (const auto step :
           {&Shrinker::remove_result, &Shrinker::remove_statement, &Shrinker::simplify_memory_layout,
            &Shrinker::remove_line, &Shrinker::shrink_extent}) {
        while ((this->*step)()) shrunk = true;
      }
    }
    return std::move(smallest_case_);
  }

 private:
  bool try_change(const std::function<void(Case&)>& change) {
    if (--remaining_attempts_ < 0) return false;
    Case candidate = smallest_case_;
    change(candidate);
    try {
      candidate.remove_dead_code();
    } catch (const Error&) {
      return false;  // the change made the formula syntactically invalid
    }
    if (!check_case(candidate, check_options_).failure) return false;
    smallest_case_ = std::move(candidate);
    return true;
  }

  bool remove_result() {
    if (!smallest_case_.unselected.empty() &&
        try_change([](Case& candidate) { candidate.unselected.clear(); }))
      return true;
    for (std::size_t index = 0; index + 1 < smallest_case_.statements.size(); ++index) {
      const bool still_fails = try_change([index](Case& candidate) {
        candidate.results = candidate.statements[index].names;
        candidate.unselected.clear();
        candidate.outputs.clear();
      });
      if (still_fails) return true;
    }
    for (std::size_t index = 0; smallest_case_.results.size() > 1 && index < smallest_case_.results.size();
         ++index) {
      const bool still_fails = try_change([index](Case& candidate) {
        erase_at(candidate.results, index);
        if (!candidate.outputs.empty()) erase_at(candidate.outputs, index);
      });
      if (still_fails) return true;
    }
    return false;
  }

  /// Replaces a statement with inputs that hold its values.
  bool remove_statement() {
    Scope inputs;
    for (const Input& input : smallest_case_.inputs) inputs.define(input, input.values);
    Case exact = smallest_case_;
    for (Statement& statement : exact.statements) statement.precision = Precision::exact;
    std::optional<Oracle> oracle;
    try {
      oracle.emplace(exact, inputs);
    } catch (const Mismatch&) {
      return false;
    }
    for (std::size_t index = smallest_case_.statements.size(); index-- > 0;) {
      const Names names = smallest_case_.statements[index].names;
      const bool still_fails =
          oracle->get_values().contains(names[0]) && try_change([&](Case& candidate) {
            for (const std::string& name : names) {
              candidate.inputs.push_back({name, make_dense_copy(oracle->get_values()[name])});
            }
            erase_at(candidate.statements, index);
          });
      if (still_fails) return true;
    }
    return false;
  }

  bool simplify_memory_layout() {
    if (!smallest_case_.outputs.empty() && try_change([](Case& candidate) { candidate.outputs.clear(); }))
      return true;
    for (std::size_t index = 0; index < smallest_case_.outputs.size(); ++index) {
      if (smallest_case_.outputs[index] != Output{} &&
          try_change([index](Case& candidate) { candidate.outputs[index] = {}; }))
        return true;
    }
    for (std::size_t index = 0; index < smallest_case_.inputs.size(); ++index) {
      if (smallest_case_.inputs[index].donated &&
          try_change([index](Case& candidate) { candidate.inputs[index].donated = false; }))
        return true;
      if (smallest_case_.inputs[index].layout != Layout{} &&
          try_change([index](Case& candidate) { candidate.inputs[index].layout = {}; }))
        return true;
    }
    return false;
  }

  /// Removes a line of a block, with the lines that are indented under it.
  bool remove_line() {
    for (std::size_t index = 0; index < smallest_case_.statements.size(); ++index) {
      const std::string text = smallest_case_.statements[index].text;
      const auto find_next_line = [&](std::size_t line) { return text.find('\n', line) + 1; };
      const auto get_indent = [&](std::size_t line) { return text.find_first_not_of(' ', line) - line; };
      for (std::size_t line = 0; find_next_line(line) < text.size(); line = find_next_line(line)) {
        std::size_t end = find_next_line(line);
        while (get_indent(end) > get_indent(line)) end = find_next_line(end);
        if (try_change([&](Case& candidate) { candidate.statements[index].text.erase(line, end - line); }))
          return true;
      }
    }
    return false;
  }

  bool shrink_extent() {
    std::set<std::int64_t, std::greater<>> extents;
    for (const Input& input : smallest_case_.inputs)
      extents.insert(input.values.shape.begin(), input.values.shape.end());
    for (const std::int64_t extent : extents) {
      for (const std::int64_t smaller : std::set<std::int64_t>{1, 2, extent / 2, extent * 7 / 8}) {
        const bool still_fails = smaller > 0 && smaller < extent && try_change([&](Case& candidate) {
                                   for (Input& input : candidate.inputs) {
                                     View leading_block = input.values;
                                     std::ranges::replace(leading_block.shape, extent, smaller);
                                     input.values = make_dense_copy(leading_block);
                                   }
                                 });
        if (still_fails) return true;
      }
    }
    return false;
  }

  Case smallest_case_;
  const CheckOptions& check_options_;
  int remaining_attempts_ = 300;
};

}  // namespace

Case shrink_case(Case test_case, const CheckOptions& check_options) {
  return Shrinker(std::move(test_case), check_options).shrink_case();
}

std::string diagnose_failure(const Case& test_case, const CheckFailure& failure, CheckOptions check_options) {
  check_options.only_variant = failure.variant;
  const Case shrunk_case = shrink_case(test_case, check_options);
  const CheckResult check_result = check_case(shrunk_case, check_options);
  Names suspect_passes;
  for (const std::string& pass : check_result.applied_passes) {
    check_options.only_variant = failure.variant;
    check_options.only_variant->options.disable.push_back(pass);
    if (!check_case(shrunk_case, check_options).failure) suspect_passes.push_back(pass);
  }
  return std::format(
      "{}: {}\n{}{}", failure.variant.name, check_result.failure.value_or(failure).message,
      shrunk_case.describe(),
      suspect_passes.empty()
          ? ""
          : "The check passes if any one of these passes is disabled: " + join_names(suspect_passes) + "\n");
}

}  // namespace fw::harness
