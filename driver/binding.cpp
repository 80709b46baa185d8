#include "driver/binding.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <optional>
#include <utility>

#include "abi/cancellation.hpp"
#include "driver/engine.hpp"
#include "driver/shape_pattern.hpp"
#include "driver/signature.hpp"
#include "driver/template_cache.hpp"
#include "ir/strings.hpp"
#include "platform/lifetime.hpp"
#include "platform/x86/float_mode.hpp"

namespace fw::driver {
namespace {

const char* find_view_error(const View& view, const void* data) {
  if (view.shape.size() != view.strides.size()) return "has different numbers of extents and strides";
  if (static_cast<std::size_t>(view.dtype) >= detail::dtype_table.size()) return "has no valid dtype";
  for (const std::int64_t extent : view.shape) {
    if (extent < 0) return "has a negative extent";
  }
  return data == nullptr && view.size() != 0 ? "has no memory" : nullptr;
}

bool is_c_contiguous(const View& view) {
  std::int64_t stride = size_of(view.dtype);
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return false;
    stride *= view.shape[axis];
  }
  return true;
}

/// An argument with the shape that all arrays share, if they do and are contiguous.
std::optional<std::size_t> find_common_shape(std::span<const Argument> arguments,
                                             std::span<const View> outputs) {
  const auto is_array = [](const Argument& argument) { return !argument.view().shape.empty(); };
  const auto first = std::ranges::find_if(arguments, is_array);
  if (first == arguments.end() || first->view().size() == 0) return std::nullopt;
  const auto has_common_layout = [&](const View& view) {
    return view.is_omitted() || (view.shape == first->view().shape && is_c_contiguous(view));
  };
  const auto has_other_layout = [&](const Argument& argument) {
    return is_array(argument) && !has_common_layout(argument.view());
  };
  if (std::ranges::any_of(arguments, has_other_layout) || !std::ranges::all_of(outputs, has_common_layout))
    return std::nullopt;
  return first - arguments.begin();
}

/// Plans for placeholder arrays of `flat_extent` elements.
std::shared_ptr<Plan> make_flat_plan(const std::shared_ptr<const Formula>& formula,
                                     const Operands& operands) {
  std::vector<View> layouts;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    View& view = layouts.emplace_back(operands[index]);
    if (view.shape.empty()) continue;
    view.shape = {abi::flat_extent};
    view.strides = {size_of(view.dtype)};
  }
  const PlaceholderOperands placeholders(operands, std::move(layouts));
  return make_plan(formula, placeholders.get_operands().arguments, placeholders.get_operands().outputs);
}

/// After this many consecutive calls, a shape gets a plan of its own, with tiles and kernels tuned for it.
constexpr int max_instance_repeat_count = 256;

/// A thread's last call of a formula.
struct LastCall {
  Signature signature;
  std::weak_ptr<const Plan> plan;
  std::optional<std::size_t> flat;  // the argument that has a flat plan's shape
  std::int64_t element_count = 0;
  int remaining_repeat_count = 0;  // positive if `plan` is the instance of a template
  std::size_t instance_slot_index = 0;
};

/// The most recent calls by formula, and plans by key, so that a warm call takes no lock.
struct ThreadLocalPlanCache {
  std::array<LastCall, 16> calls;
  std::array<std::weak_ptr<const Plan>, 16> plans;
  Key key;
  TemplateInstantiator instantiator;
};

/// Polls the `Cancel` at `context`. Its callback may make a call, which must not change the cache entries
/// that the interrupted planning is using.
bool poll_during_planning(void* context) {
  const auto& cancel = *static_cast<const Cancel*>(context);
  if (cancel.requested == nullptr) return false;
  auto& local_cache = platform::get_thread_local<ThreadLocalPlanCache>();
  ThreadLocalPlanCache saved_cache = std::exchange(local_cache, {});
  const bool is_requested = cancel.requested(cancel.context);
  local_cache = std::move(saved_cache);
  return is_requested;
}

[[gnu::noinline]] std::optional<frontend::ScalarProgram::Variant> run_scalar_program(
    Binding& binding, std::span<const Argument> arguments) {
  const platform::DefaultFloatMode mode;
  return binding.plan->scalars.run(arguments, binding.scalars);
}

bool try_template(const Operands& operands, LastCall& last, ThreadLocalPlanCache& local_cache,
                  Binding& binding) {
  binding.plan = local_cache.instantiator.instantiate_plan(last.signature, operands, binding.scalars,
                                                           last.instance_slot_index);
  if (binding.plan == nullptr) return false;
  last.plan = binding.plan;
  last.remaining_repeat_count = max_instance_repeat_count;
  return true;
}

[[gnu::noinline]] void find_plan(const std::shared_ptr<const Formula>& formula, std::int64_t call_id,
                                 const Operands& operands, bool is_hot, LastCall& last,
                                 ThreadLocalPlanCache& local_cache, Binding& binding) {
  const auto [arguments, outputs] = operands;
  if (call_id == formula->id) check_call(*formula, arguments, outputs);
  last.plan.reset();
  binding.plan.reset();
  last.signature.assign_from_call(call_id, operands);
  const bool has_exact_overlaps = last.signature.has_only_exact_overlaps(operands);
  last.flat = formula->is_shape_independent && has_exact_overlaps ? find_common_shape(arguments, outputs)
                                                                  : std::nullopt;
  last.element_count = last.flat ? arguments[*last.flat].view().size() : 0;
  // One new shape predicts another. Otherwise the templates are searched only if no plan is cached.
  const bool allows_template = !last.flat && has_exact_overlaps && call_id == formula->id && !is_hot;
  const bool prefers_template = std::exchange(last.remaining_repeat_count, 0) > 0 && allows_template;
  if (prefers_template && try_template(operands, last, local_cache, binding)) return;
  last.signature.write_key(local_cache.key,
                           last.flat ? Signature::ShapeEncoding::flat : Signature::ShapeEncoding::exact);

  // The plan for a signature may have been typed for other numbers. Each variant extends the key, until a
  // plan serves these numbers; one that is made for them always does.
  while (true) {
    std::weak_ptr<const Plan>& cached_plan =
        local_cache.plans[hash_key(local_cache.key) % local_cache.plans.size()];
    binding.plan = cached_plan.lock();
    if (binding.plan == nullptr || binding.plan->key != local_cache.key) {
      binding.plan = get_engine().plans.find(local_cache.key);
      if (binding.plan == nullptr) {
        if (allows_template && !prefers_template && try_template(operands, last, local_cache, binding))
          return;
        const std::shared_ptr<Plan> new_plan =
            last.flat ? make_flat_plan(formula, operands) : make_plan(formula, arguments, outputs);
        if (allows_template) get_engine().templates.record_miss(*new_plan, last.signature, operands);
        new_plan->key = local_cache.key;
        binding.plan = get_engine().plans.insert(new_plan);
      }
      cached_plan = binding.plan;
    }
    const std::optional<frontend::ScalarProgram::Variant> variant = run_scalar_program(binding, arguments);
    if (!variant) break;
    local_cache.key.push_back(-1);  // unlike the index of an overlapping array, which may also come next
    local_cache.key.append_range(*variant);
  }
  last.plan = binding.plan;
}

/// `probe_count` is the number of probes whose results are among the arguments.
[[gnu::always_inline]] inline Binding bind_plan(const std::shared_ptr<const Formula>& formula,
                                                const Operands& operands, std::int64_t probe_count,
                                                Cancel cancel) {
  auto& local_cache = platform::get_thread_local<ThreadLocalPlanCache>();
  LastCall& last =
      local_cache.calls[static_cast<std::size_t>(formula->id + probe_count) % local_cache.calls.size()];
  // No signature of a caller's own arguments has the id of one with the results of probes.
  const std::int64_t call_id = formula->id + (probe_count << 48);
  Binding binding{last.signature.match_and_rebind(call_id, operands) ? last.plan.lock() : nullptr};
  bool is_hot = false;
  if (binding.plan != nullptr && last.remaining_repeat_count != 0)
    is_hot = --last.remaining_repeat_count == 0;
  if (binding.plan == nullptr || is_hot ||
      (!binding.plan->scalars.steps.empty() && run_scalar_program(binding, operands.arguments))) {
    abi::run_cancellable({poll_during_planning, &cancel},
                         [&] { find_plan(formula, call_id, operands, is_hot, last, local_cache, binding); });
  } else {
    binding.plan->mark_referenced();
  }
  if (last.flat) binding.flat = &operands.arguments[*last.flat].view();
  binding.element_count = last.element_count;
  return binding;
}

[[gnu::noinline]] void run_probes(const std::shared_ptr<const Formula>& formula, const Operands& operands,
                                  Cancel cancel, Binding& binding) {
  const auto probed = std::make_shared<ProbeResults>();
  probed->arguments.assign_range(operands.arguments);
  for (std::int64_t probe_count = 1; binding.plan->is_probe; ++probe_count) {
    std::vector<Array> results;
    std::vector<void*> addresses;
    for (const Result& result : binding.plan->results)
      addresses.push_back(
          results.emplace_back(result.layout.dtype, result.layout.shape, result.layout.strides).data);
    // Python releases the GIL at the first poll, so a short probe has none.
    const Cancel probe_cancel =
        runtime::is_compiled_and_short(*binding.plan, binding.element_count) ? Cancel{} : cancel;
    if (probe_cancel.requested != nullptr && probe_cancel.requested(probe_cancel.context))
      abi::throw_cancelled();
    binding.plan->run({probed->arguments, addresses, binding.element_count, probe_cancel, binding.scalars});
    for (Array& result : results) probed->append_result(std::move(result));
    binding = bind_plan(formula, {probed->arguments, operands.outputs}, probe_count, cancel);
  }
  binding.probe_results = probed;
}

}  // namespace

void check_call(const Formula& formula, std::span<const Argument> arguments, std::span<const View> outputs) {
  const std::vector<std::string>& names = formula.input_names;
  if (arguments.size() < names.size()) {
    throw Error(Error::Kind::type, std::format("the input '{}' is missing; the formula takes {}",
                                               names[arguments.size()], ir::join(names, ", ")));
  }
  if (arguments.size() > names.size()) {
    throw Error(Error::Kind::type, std::format("{} arguments were given, but the formula takes {} ({})",
                                               arguments.size(), names.size(), ir::join(names, ", ")));
  }
  if (!outputs.empty() && outputs.size() != formula.selection.size()) {
    throw Error(Error::Kind::value, std::format("the formula has {} results, but {} outputs were given",
                                                formula.selection.size(), outputs.size()));
  }
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (const char* problem = find_view_error(arguments[k].view(), arguments[k].data())) {
      throw Error(Error::Kind::value, std::format("the input '{}' {}", names[k], problem));
    }
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].is_omitted()) continue;
    if (const char* problem =
            outputs[k].writable ? find_view_error(outputs[k], outputs[k].data) : "is read-only") {
      throw Error(Error::Kind::value, std::format("output {} {}", k, problem));
    }
  }
}

void ProbeResults::append_result(Array result) {
  arguments.push_back(result.shape.empty() ? Argument::scalar(result.dtype, result.data)
                                           : Argument(static_cast<const View&>(result)));
  arrays.push_back(std::move(result));
}

bool needs_probe(const std::shared_ptr<const Formula>& formula, std::span<const Argument> arguments) {
  return bind_plan(formula, {arguments, {}}, 0, {}).plan->is_probe;
}

Binding bind_call(const std::shared_ptr<const Formula>& formula, std::span<const Argument> arguments,
                  std::span<const View> outputs, Cancel cancel) {
  Binding binding = bind_plan(formula, {arguments, outputs}, 0, cancel);
  if (binding.plan->is_probe) [[unlikely]]
    run_probes(formula, {arguments, outputs}, cancel, binding);
  return binding;
}

}  // namespace fw::driver
