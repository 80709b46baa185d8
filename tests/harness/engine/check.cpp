#include "tests/harness/engine/check.hpp"

#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "ir/shape.hpp"
#include "tests/harness/engine/oracle.hpp"

namespace fw::harness {
namespace {

bool has_zero_stride(const View& array) { return std::ranges::count(array.strides, 0) > 0; }

View make_overlapping_view(View view, const Output& output) {
  view.data = static_cast<std::byte*>(view.data) + output.shift;
  if (view.size() == 0 || view.shape.empty()) return view;
  if (output.overlap == Output::Overlap::reversed) {
    view.data = static_cast<std::byte*>(view.data) + view.strides.back() * (view.shape.back() - 1);
    view.strides.back() *= -1;
  } else if (output.overlap == Output::Overlap::transposed && view.shape[0] == view.shape.back()) {
    std::swap(view.strides[0], view.strides.back());
  }
  return view;
}

/// Holds a case's inputs in guarded memory, and runs variants on them.
class CaseRunner {
 public:
  CaseRunner(const Case& test_case, const CheckOptions& check_options)
      : case_(test_case), check_options_(check_options) {
    for (const Input& input : test_case.inputs) {
      const auto aliasing_output = std::ranges::find(test_case.outputs, input.name, &Output::aliased_input);
      const std::int64_t shift = aliasing_output == test_case.outputs.end() ? 0 : aliasing_output->shift;
      GuardedArray& memory =
          inputs_.try_emplace(input.name, input.values.dtype, input.values.shape, input.layout, shift)
              .first->second;
      write_elements(memory.get_view(), read_elements(input.values));
      memory.save();
      read_only_scope_.define(input, memory.get_view());
      donating_scope_.define(input, memory.get_view(), input.donated);
    }
  }

  [[nodiscard]] const Scope& get_inputs() const { return read_only_scope_; }

  [[nodiscard]] std::optional<Error::Kind> get_reference_error_kind() const {
    try {
      const Kernel kernel = compile_kernel({});
      static_cast<void>(kernel.reference(read_only_scope_.get_arguments(kernel)));
      return std::nullopt;
    } catch (const Error& error) {
      return error.kind();
    }
  }

  /// Allows the oracle's error to be absent, or to be replaced by a later error.
  void make_error_optional() { is_error_optional_ = true; }

  /// Returns the results. Throws `Mismatch` unless `variant` matches `oracle` and writes only to its outputs.
  std::vector<Elements> run_variant(const Variant& variant, const Oracle& oracle,
                                    Names* applied_passes = nullptr) {
    std::vector<Array> owners;
    std::vector<View> results;
    std::vector<Elements> elements;
    bool failed = false;
    outputs_.clear();
    try {
      const Kernel kernel = compile_kernel(variant.options);
      argument_names_ = kernel.input_names();
      const std::vector<Argument> arguments =
          (variant.reference ? read_only_scope_ : donating_scope_).get_arguments(kernel);
      if (!variant.reference) results = allocate_outputs(kernel, arguments);
      if (applied_passes != nullptr) *applied_passes = get_applied_passes(kernel.explain(arguments, results));
      if (results.empty()) {
        owners = variant.reference ? kernel.reference(arguments) : kernel.call(arguments);
        results.assign(owners.begin(), owners.end());
        if (!oracle.get_error_kind()) require_types(results, oracle);
      } else {
        kernel.run(arguments, results);
      }
      if (oracle.get_error_kind() && !is_error_optional_)
        throw Mismatch("the call succeeded, but an error was expected");
      for (std::size_t index = 0; index < results.size(); ++index) {
        if (!oracle.get_error_kind() && !variant.options.fast_math)
          oracle.require_equal(case_.results[index], results[index]);
        elements.push_back(canonicalize_nans(read_elements(results[index]), results[index].dtype));
      }
    } catch (const Error& error) {
      failed = error.kind() == oracle.get_error_kind() ||
               (is_error_optional_ && error.kind() != Error::Kind::internal);
      if (!failed) throw Mismatch(std::string("unexpected error: ") + error.what());
    }
    require_nothing_else_changed(results, failed);
    return elements;
  }

 private:
  [[nodiscard]] Kernel compile_kernel(Options options) const {
    options.max_turns = max_turns;
    const Kernel full_kernel = compile(
        check_options_.inject_bug ? check_options_.inject_bug(case_.get_formula()) : case_.get_formula(),
        options);
    std::vector<std::size_t> selection(case_.results.size());
    std::iota(selection.begin(), selection.end(), 0);
    return case_.unselected.empty() ? full_kernel : full_kernel.select(selection);
  }

  static Elements canonicalize_nans(Elements elements, DType dtype) {
    const auto is_nan = [&](std::uint64_t element) { return std::isnan(to_double(element, dtype)); };
    if (is_float(dtype)) std::ranges::replace_if(elements, is_nan, UINT64_MAX);
    return elements;
  }

  static Names get_applied_passes(const Report& report) {
    Names applied_passes;
    for (const auto& [pass, count] : report.rewrites()) {
      if (count > 0 && std::ranges::count(optional_passes(), pass) > 0) applied_passes.push_back(pass);
    }
    return applied_passes;
  }

  std::vector<View> allocate_outputs(const Kernel& kernel, const std::vector<Argument>& arguments) {
    std::vector<View> views;
    if (case_.outputs.empty()) return views;
    const Call call = kernel.bind(arguments);
    for (const Output& output : case_.outputs) {
      const View result = call.result(views.size());
      const auto aliased = inputs_.find(output.aliased_input);
      if (aliased != inputs_.end() && aliased->second.get_view().shape == result.shape &&
          aliased->second.get_view().dtype == result.dtype && !has_zero_stride(aliased->second.get_view())) {
        views.push_back(make_overlapping_view(aliased->second.get_view(), output));
        continue;
      }
      Dims shape = ir::pad_shape(result.shape, result.shape.size() + (output.extra_axis ? 1 : 0));
      if (output.extra_axis) shape[0] = 2;
      outputs_.emplace_back(output.dtype.value_or(result.dtype), shape, output.layout).save();
      views.push_back(outputs_.back().get_view());
    }
    return views;
  }

  void require_types(const std::vector<View>& results, const Oracle& oracle) const {
    for (std::size_t index = 0; index < case_.results.size(); ++index) {
      const View expected = oracle.get_values()[case_.results[index]];
      if (results.at(index).dtype != expected.dtype || results[index].shape != expected.shape) {
        throw Mismatch(std::format("{} has type {} {}, expected {} {}", case_.results[index],
                                   name_of(results[index].dtype), ir::to_string(results[index].shape),
                                   name_of(expected.dtype), ir::to_string(expected.shape)));
      }
    }
  }

  /// A failed call may have written to an output, except where it overlaps an input. Also restores the inputs
  /// for the next call.
  void require_nothing_else_changed(const std::vector<View>& written, bool failed) {
    const auto require_unchanged = [](GuardedArray& memory, const std::string& name) {
      if (const std::optional<std::int64_t> byte_offset = memory.restore_all()) {
        throw Mismatch(std::format("the byte at offset {} of {} was modified", *byte_offset, name));
      }
    };
    for (const Input& input : case_.inputs) {
      GuardedArray& memory = inputs_.at(input.name);
      if (input.donated) memory.restore(memory.get_view());
      if (std::ranges::count(case_.outputs, input.name, &Output::aliased_input) > 0) {
        const Elements actual = failed ? read_elements(memory.get_view()) : Elements{};
        for (const View& view : written) memory.restore(view);
        if (failed && std::ranges::count(argument_names_, input.name) > 0 &&
            actual != read_elements(memory.get_view()))
          throw Mismatch("the failed call modified input " + input.name);
      }
      require_unchanged(memory, input.name);
    }
    for (GuardedArray& memory : outputs_) {
      memory.restore(memory.get_view());
      require_unchanged(memory, "an output");
    }
  }

  const Case& case_;
  const CheckOptions& check_options_;
  std::map<std::string, GuardedArray> inputs_;
  std::vector<GuardedArray> outputs_;
  Names argument_names_;  // `select` may have dropped an input
  Scope read_only_scope_;
  Scope donating_scope_;  // with donations
  bool is_error_optional_ = false;
};

/// Even an inexact sum is bit-identical for every thread count.
void run_multi_and_single_threaded(CaseRunner& runner, const Variant& variant, const Oracle& oracle,
                                   Names& applied_passes) {
  const std::vector<Elements> threaded = runner.run_variant(variant, oracle, &applied_passes);
  if (tbb::task_arena(1).execute([&] { return runner.run_variant(variant, oracle); }) != threaded) {
    throw Mismatch("the results depend on the thread count");
  }
}

/// `fast_math` rounds differently from the oracle, but its bits do not depend on fusion.
void compare_fused_and_unfused(CaseRunner& runner, const Variant& variant, const Oracle& oracle) {
  Variant unfused = variant;
  unfused.options.fuse = false;
  if (runner.run_variant(variant, oracle) != runner.run_variant(unfused, oracle))
    throw Mismatch("the results depend on fusion");
}

/// The reference runs a loop for all of its variables, including dead and empty ones. Compiled code need not
/// raise the errors of such a loop.
bool may_fail_in_dead_code(const Case& test_case, const Oracle& oracle) {
  const auto is_empty = [&](const std::string& name) {
    return oracle.get_values().contains(name) && oracle.get_values()[name].size() == 0;
  };
  const auto loops_over_empty_array = [&](const Statement& statement) {
    return statement.text.contains("while") &&
           std::ranges::any_of(statement.compile_kernel().input_names(), is_empty);
  };
  return test_case.has_dead_variable() || std::ranges::any_of(test_case.statements, loops_over_empty_array);
}

std::vector<Variant> list_additional_variants(const Names& applied_passes, std::uint64_t pass_index,
                                              const Oracle& oracle) {
  std::vector<Variant> variants{{"unfused", {.fuse = false}}};
  if (!applied_passes.empty()) {
    const std::string& pass = applied_passes[pass_index % applied_passes.size()];
    variants.push_back({"without " + pass, {.disable = {pass}}});
  }
  variants.push_back({"for AVX2", {.cpu = CpuLevel::avx2}});
  if (oracle.is_free_of_math()) variants.push_back({.name = "reference", .reference = true});
  if (pass_index % 4 == 0 && !oracle.get_error_kind())
    variants.push_back({"with fast_math", {.fast_math = true}});
  return variants;
}

}  // namespace

CheckResult check_case(const Case& test_case, const CheckOptions& check_options) {
  CheckResult check_result;
  Variant current_variant = check_options.only_variant.value_or(Variant{"fused"});
  try {
    CaseRunner runner(test_case, check_options);
    const Oracle oracle(test_case, runner.get_inputs());
    if (oracle.get_error_kind() && runner.get_reference_error_kind() != oracle.get_error_kind())
      return check_result;
    if (oracle.get_error_kind() && may_fail_in_dead_code(test_case, oracle)) runner.make_error_optional();
    check_result.outcome =
        oracle.get_error_kind() ? CheckResult::Outcome::error : CheckResult::Outcome::values;

    run_multi_and_single_threaded(runner, current_variant, oracle, check_result.applied_passes);
    if (current_variant.options.fast_math) compare_fused_and_unfused(runner, current_variant, oracle);
    if (check_options.only_variant) return check_result;
    for (const Variant& variant :
         list_additional_variants(check_result.applied_passes, check_options.pass_index, oracle)) {
      current_variant = variant;
      if (variant.options.fast_math) {
        compare_fused_and_unfused(runner, variant, oracle);
      } else {
        runner.run_variant(variant, oracle);
      }
    }
  } catch (const Mismatch& mismatch) {
    check_result.failure = {current_variant, mismatch.what()};
  }
  return check_result;
}

}  // namespace fw::harness
