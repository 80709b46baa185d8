#include "fusewise/kernel.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <new>
#include <ranges>

#include "driver/binding.hpp"
#include "driver/derivatives.hpp"
#include "driver/typed_graph.hpp"
#include "explain/explain.hpp"
#include "fusewise/expr.hpp"
#include "interpreter/reference.hpp"
#include "platform/x86/float_mode.hpp"
#include "runtime/launch.hpp"
#include "runtime/result_allocation.hpp"

namespace fw {
namespace {

template <class Action>
decltype(auto) translate_bad_alloc(Action action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw Error(Error::Kind::memory, "out of memory");
  }
}

template <class Parse>
Kernel make_kernel(const Options& options, Parse parse) {
  const platform::DefaultFloatMode mode;  // literals are rounded here
  return translate_bad_alloc([&] {
    return Kernel(std::make_shared<driver::Formula>(parse(), options, std::vector<std::size_t>{}));
  });
}

/// Shortens the first axis of `result`, so that it has `length` elements in all.
void truncate_result(View& result, const Argument& length) {
  result.shape[0] = *static_cast<const std::int64_t*>(length.data()) / (result.size() / result.shape[0]);
}

void check_result(std::size_t index, std::size_t count) {
  if (index < count) return;
  throw Error(Error::Kind::index, std::format("there is no result {}: the formula has {}",
                                              static_cast<std::int64_t>(index), count));
}

/// Calls `run` with the address of each of `results`.
template <class Results, class Run>
void with_addresses(const Results& results, Run run) {
  std::array<void*, 16> inline_addresses;  // NOLINT(*-member-init)
  std::vector<void*> heap_addresses(results.size() > inline_addresses.size() ? results.size() : 0);
  const std::span addresses(heap_addresses.empty() ? inline_addresses.data() : heap_addresses.data(),
                            results.size());
  for (std::size_t k = 0; k < results.size(); ++k) addresses[k] = results[k].data;
  run(addresses);
}

std::vector<Array> run_reference_with_probes(const driver::Formula& formula,
                                             std::span<const Argument> arguments) {
  driver::ProbeResults probed{.arguments = {arguments.begin(), arguments.end()}};
  while (true) {
    const frontend::TypedFormula typed = driver::type_with_constants(formula, probed.arguments);
    std::vector<const void*> inputs;
    inputs.reserve(probed.arguments.size());
    for (const Argument& argument : probed.arguments) inputs.push_back(argument.data());
    std::vector<Array> results = interpreter::run_reference(typed.graph, inputs);
    for (const auto& [result, length] : std::views::zip(results, typed.length_arguments)) {
      if (length) truncate_result(result, probed.arguments[*length]);
    }
    if (!typed.is_probe) return results;
    for (Array& result : results) probed.append_result(std::move(result));
  }
}

}  // namespace

std::span<const std::string_view> optional_passes() { return rewrites::optional_passes(); }

Kernel compile(std::string_view source, const Options& options) {
  return make_kernel(options, [&] { return frontend::parse(source); });
}

Kernel compile(const std::vector<Expr>& results, const Options& options) {
  return make_kernel(options, [&] { return frontend::build_tree_from_expressions(results); });
}

std::size_t Call::result_count() const { return plan_->results.size(); }

View Call::result(std::size_t index) const {
  check_result(index, result_count());
  if (!outputs_.empty() && !outputs_[index].is_omitted()) return outputs_[index];
  const driver::Result& planned = plan_->results[index];
  View view = planned.layout;
  if (flat_view_ != nullptr && !view.shape.empty()) {
    view.shape = flat_view_->shape;
    view.strides = c_strides(view.shape, view.dtype);
  }
  if (planned.length_argument) truncate_result(view, arguments_[*planned.length_argument]);
  if (planned.buffer.kind == abi::Buffer::Kind::input)
    view.data = arguments_[planned.buffer.index].view().data;
  return view;
}

Array Call::allocate(std::size_t index) const {
  return translate_bad_alloc([&] { return runtime::allocate_result(result(index), arguments_); });
}

bool Call::brief() const {
  return runtime::is_compiled_and_short(*plan_, flat_view_ != nullptr ? flat_view_->size() : 0);
}

void Call::run(std::span<void* const> results, Cancel cancel) const {
  if (results.size() != result_count())
    throw Error(Error::Kind::value, "a call needs one address for each result");
  translate_bad_alloc([&] {
    plan_->run({arguments_, results, flat_view_ != nullptr ? flat_view_->size() : 0, cancel, scalars_});
  });
}

const std::vector<std::string>& Kernel::input_names() const { return formula_->input_names; }
std::size_t Kernel::result_count() const { return formula_->selection.size(); }
ResultContainer Kernel::get_result_container() const {
  return frontend::get_result_container(*formula_->tree);
}

std::optional<std::size_t> Kernel::find_input(std::string_view name) const {
  const auto found =
      std::ranges::find(input_names(), frontend::normalize_identifier(name), frontend::normalize_identifier);
  return found == input_names().end() ? std::nullopt : std::optional(found - input_names().begin());
}

const std::string& Kernel::source() const { return frontend::get_source(*formula_->tree); }
const Options& Kernel::options() const { return formula_->options; }
const std::vector<std::size_t>& Kernel::selection() const { return formula_->selection; }

std::vector<std::size_t> Kernel::list_updated_inputs() const {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < formula_->inputs.size() && !formula_->graph; ++index) {
    if (std::ranges::contains(frontend::get_updated_inputs(*formula_->tree), formula_->inputs[index]))
      indices.push_back(index);
  }
  return indices;
}

bool Kernel::needs_probe(std::span<const Argument> arguments) const {
  return translate_bad_alloc([&] { return driver::needs_probe(formula_, arguments); });
}

Call Kernel::bind(std::span<const Argument> arguments, std::span<const View> outputs, Cancel cancel) const {
  driver::Binding binding =
      translate_bad_alloc([&] { return driver::bind_call(formula_, arguments, outputs, cancel); });
  Call call;
  call.plan_ = std::move(binding.plan);
  call.probe_results_ = std::move(binding.probe_results);
  call.arguments_ = call.probe_results_ != nullptr ? call.probe_results_->arguments : arguments;
  call.outputs_ = outputs;
  call.flat_view_ = binding.flat;
  call.scalars_ = std::move(binding.scalars);
  return call;
}

std::vector<Array> Kernel::call(std::span<const Argument> arguments, Cancel cancel) const {
  return translate_bad_alloc([&] {
    const Call call = bind(arguments, {}, cancel);
    std::vector<Array> results;
    results.reserve(call.result_count());
    for (std::size_t k = 0; k < call.result_count(); ++k) {
      const View layout = call.result(k);
      if (layout.data != nullptr) {
        results.emplace_back(layout, nullptr);
      } else {
        results.push_back(runtime::allocate_result(layout, arguments));
      }
    }
    with_addresses(results, [&](auto addresses) { call.run(addresses, cancel); });
    return results;
  });
}

void Kernel::run(std::span<const Argument> arguments, std::span<const View> outputs, Cancel cancel) const {
  if (outputs.empty() || std::ranges::any_of(outputs, &View::is_omitted))
    throw Error(Error::Kind::value, "run needs an output for each result");
  translate_bad_alloc([&] {
    const driver::Binding binding = driver::bind_call(formula_, arguments, outputs, cancel);
    with_addresses(outputs, [&](auto addresses) {
      binding.plan->run({binding.probe_results != nullptr ? binding.probe_results->arguments : arguments,
                         addresses, binding.element_count, cancel, binding.scalars});
    });
  });
}

std::vector<Array> Kernel::reference(std::span<const Argument> arguments) const {
  return translate_bad_alloc([&] {
    const platform::DefaultFloatMode mode;
    driver::check_call(*formula_, arguments, {});
    try {
      return run_reference_with_probes(*formula_, arguments);
    } catch (const ir::Failure& failure) {
      throw formula_->make_error(failure);
    }
  });
}

Kernel Kernel::select(const std::vector<std::size_t>& results) const {
  if (formula_->graph) throw Error(Error::Kind::unsupported, "a stage's results cannot be selected");
  if (results.empty()) throw Error(Error::Kind::value, "select needs at least one result");
  return translate_bad_alloc([&] {
    std::vector<std::size_t> selection;
    for (const std::size_t result : results) {
      check_result(result, result_count());
      selection.push_back(formula_->selection[result]);
    }
    return Kernel(formula_->derivative
                      ? driver::make_derived_formula(*formula_->derivative, selection)
                      : std::make_shared<driver::Formula>(formula_->tree, formula_->options, selection));
  });
}

Report Kernel::explain(std::span<const Argument> arguments, std::span<const View> outputs) const {
  driver::check_call(*formula_, arguments, outputs);
  return translate_bad_alloc([&] { return Report(explain::explain_call(formula_, arguments, outputs)); });
}

}  // namespace fw
