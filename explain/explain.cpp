#include "explain/explain.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <set>

#include "driver/binding.hpp"
#include "driver/loop_planner.hpp"
#include "explain/time_loops.hpp"
#include "fusewise/settings.hpp"
#include "ir/strings.hpp"
#include "ir/text.hpp"
#include "jit/jit.hpp"
#include "platform/x86/float_mode.hpp"
#include "runtime/launch.hpp"
#include "runtime/parallel_for.hpp"
#include "runtime/task_partition.hpp"

namespace fw {
namespace explain {
namespace {

using abi::Buffer;
using abi::BufferBinding;
using abi::Step;

std::string format_count(std::int64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(double bytes) {
  return bytes < 1e4   ? std::format("{:.0f} bytes", bytes)
         : bytes < 1e7 ? std::format("{:.0f} kB", bytes / 1e3)
                       : std::format("{:.0f} MB", bytes / 1e6);
}

std::string describe_loops(const abi::Nest& nest) {
  std::vector<std::string> loops;
  for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
    std::vector<std::string> notes;
    if (nest.reduced[axis] != 0) notes.emplace_back("reduced");
    if (nest.is_sequential(axis)) notes.emplace_back("sequential");
    if (nest.unrolled[axis] != 0) notes.emplace_back("unrolled");
    if (nest.is_band_axis(axis)) notes.push_back(std::format("bands of {}", abi::band_rows));
    if (nest.tile[axis] != nest.extents[axis]) notes.push_back(std::format("tiles of {}", nest.tile[axis]));
    loops.push_back(notes.empty() ? std::to_string(nest.extents[axis])
                                  : std::format("{} ({})", nest.extents[axis], ir::join(notes, ", ")));
  }
  return ir::join(loops, " x ");
}

std::string describe_buffer(const Plan& plan, const Step& step, Buffer buffer) {
  switch (buffer.kind) {
    case Buffer::Kind::input: return get_input_label(plan.formula->input_names, buffer.index);
    case Buffer::Kind::result: return std::format("result {}", buffer.index);
    case Buffer::Kind::staged:
      return describe_buffer(plan, step, step.staging_copies[buffer.index].source) + " (staged)";
    case Buffer::Kind::rotating: return std::format("carried array {}", buffer.index);
    case Buffer::Kind::iteration: return "the iteration index";
    default: return std::format("temporary {}", buffer.index);
  }
}

bool has_tiled_reduction(const abi::Nest& nest) {
  for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
    if (nest.reduced[axis] != 0 && nest.tile[axis] != nest.extents[axis]) return true;
  }
  return false;
}

std::string describe_step(const Plan& plan, const Step& step, std::int64_t lanes) {
  std::array<std::vector<std::string>, 2> names;  // read, written
  for (const BufferBinding& binding : step.bindings) {
    if (binding.buffer.kind == Buffer::Kind::none) continue;
    std::vector<std::string>& list = names[binding.is_store ? 1 : 0];
    const bool by_tile = binding.is_partial && has_tiled_reduction(step.nest);
    const std::string name =
        describe_buffer(plan, step, binding.buffer) + (by_tile ? " (for each tile)" : "");
    if (std::ranges::count(list, name) == 0) list.push_back(name);
  }
  const int threads = runtime::get_available_threads();
  const std::int64_t task_count =
      step.cycles < abi::LaunchCosts::min_parallel_cycles
          ? 1
          : runtime::TaskPartition(step.nest, step.cycles, step.has_data_dependent_cost, threads).task_count;
  std::string text = std::format("loops {}; {}; {}\n", describe_loops(step.nest),
                                 format_count(step.nest.extents.product() == 1 ? 1 : lanes, "lane"),
                                 format_count(std::min<std::int64_t>(task_count, threads), "thread"));
  if (!names[0].empty())
    text += std::format("  reads  {}: {}\n", format_bytes(step.bytes_read), ir::join(names[0], ", "));
  text += std::format("  writes {}: {}{}{}\n", format_bytes(step.bytes_written), ir::join(names[1], ", "),
                      step.overwrites_input ? "; overwrites an input" : "",
                      runtime::uses_streaming_variant(step) && !step.streaming_only_prefetches
                          ? "; non-temporal stores"
                          : "");
  return text;
}

std::string describe_remark(const Formula& formula, const rewrites::Remark& remark) {
  const Error located = frontend::make_error_at(*formula.tree, remark.source_offset, Error::Kind::value, "");
  return located.line() == 0
             ? remark.text
             : std::format("line {}, column {}: {}", located.line(), located.column(), remark.text);
}

template <class Text>
std::string print_each_kernel(const Explanation& explanation, std::string_view comment, Text text) {
  std::string all;
  for (std::size_t k = 0; k < explanation.loops.size(); ++k) {
    all += std::format("{} kernel {}\n{}", comment, k,
                       text(explanation.loops[k], explanation.plan->formula->features));
  }
  return all;
}

}  // namespace

std::string get_input_label(std::span<const std::string> argument_names, std::size_t index) {
  return index < argument_names.size() ? argument_names[index]
                                       : std::format("scalar {}", index - argument_names.size());
}

std::shared_ptr<const Explanation> explain_call(const std::shared_ptr<const Formula>& formula,
                                                std::span<const Argument> arguments,
                                                std::span<const View> outputs) {
  const platform::DefaultFloatMode mode;
  auto explanation = std::make_shared<Explanation>();
  std::vector<Explanation::Pass>& passes = explanation->passes;
  const auto record_pass = [&](std::string_view name, int rewrite_count) -> std::string& {
    auto pass = std::ranges::find(passes, name, &Explanation::Pass::name);
    if (pass == passes.end()) pass = passes.insert(pass, {std::string(name)});
    pass->rewrite_count += rewrite_count;
    return pass->ir;
  };
  bool lowered = false;
  std::map<std::string, std::string> earlier_segments;  // their IR after each pass, and after all
  const auto observe_program = [&](std::string_view name, int rewrite_count, const ir::Function& function) {
    if (name == driver::segment_marker) {
      for (const Explanation::Pass& pass : passes) earlier_segments[pass.name] = pass.ir;
      earlier_segments[""] = lowered ? explanation->program : "";
      return;
    }
    const std::string text = ir::print(function);
    record_pass(name, rewrite_count) = earlier_segments[std::string(name)] + text;
    explanation->program = earlier_segments[""] + text;
    lowered = lowered || name == "lower";
    if (!lowered) explanation->groups = function;
  };
  explanation->plan = driver::make_plan(formula, arguments, outputs, observe_program, &explanation->remarks);
  if (explanation->plan->is_probe) {
    passes.clear();
    earlier_segments.clear();
    lowered = false;
    explanation->remarks = {
        {ir::no_source_offset,
         "a shape depends on the data, so further loops compute it before these kernels"}};
    const driver::Binding binding = driver::bind_call(formula, arguments, outputs);
    explanation->plan = driver::make_plan(formula, binding.probe_results->arguments, outputs, observe_program,
                                          &explanation->remarks);
  }

  rewrites::PipelineOptions pipeline = formula->get_pipeline_options();
  pipeline.observe = [&](std::string_view name, int rewrite_count, const ir::Function& function) {
    record_pass(name, rewrite_count) +=
        std::format("# kernel {}\n{}", explanation->loops.size(), ir::print(function));
  };
  for (const auto& [step, source] :
       std::views::zip(explanation->plan->steps, explanation->plan->step_sources)) {
    ir::Function loops = source.kernel->get_function();
    explanation->metadata.push_back(rewrites::lower_to_vectors(loops, {.target = formula->features}, pipeline,
                                                               runtime::uses_streaming_variant(step)));
    explanation->loops.push_back(std::move(loops));
  }
  for (const std::string_view name : optional_passes()) record_pass(name, 0);
  return explanation;
}

}  // namespace explain

int Report::kernels() const {
  const std::vector<abi::Step>& steps = explanation_->plan->steps;
  return static_cast<int>(
      std::max<std::int64_t>(std::ranges::count(steps, false, &abi::Step::is_peeled), steps.empty() ? 0 : 1));
}

std::int64_t Report::temporary_bytes() const {
  const driver::Plan& plan = *explanation_->plan;
  std::int64_t live_bytes = 0;
  std::int64_t peak_bytes = 0;
  // A loop holds all its temporaries throughout.
  for (std::size_t first = 0, end = 0; first < plan.steps.size(); first = end) {
    end = explain::find_end_of_statement(plan, first);
    const auto steps = std::span(plan.steps).subspan(first, end - first);
    for (const abi::Step& step : steps) {
      for (const std::uint32_t index : step.first_uses) live_bytes += plan.temporaries[index].bytes;
    }
    peak_bytes = std::max(peak_bytes, live_bytes);
    for (const abi::Step& step : steps) {
      for (const std::uint32_t index : step.last_uses) live_bytes -= plan.temporaries[index].bytes;
    }
  }
  return peak_bytes;
}

std::vector<std::pair<std::string, int>> Report::rewrites() const {
  std::vector<std::pair<std::string, int>> counts;
  for (const auto& pass : explanation_->passes) {
    if (std::ranges::count(optional_passes(), pass.name) > 0)
      counts.emplace_back(pass.name, pass.rewrite_count);
  }
  return counts;
}

std::string Report::text() const {
  const driver::Plan& plan = *explanation_->plan;
  std::string text = std::format("{}, {} of temporaries\n", explain::format_count(kernels(), "kernel"),
                                 explain::format_bytes(static_cast<double>(temporary_bytes())));
  for (std::size_t k = 0; k < plan.steps.size(); ++k) {
    text += explain::describe_time_loops(plan, k);
    text += std::format("{} {}: {}", plan.steps[k].is_peeled ? "peeled piece" : "kernel", k,
                        explain::describe_step(plan, plan.steps[k], explanation_->metadata[k].lanes));
  }
  std::vector<std::string> rewrite_texts;
  for (const auto& [name, count] : rewrites()) {
    if (count > 0) rewrite_texts.push_back(std::format("{} {}", name, count));
  }
  if (!rewrite_texts.empty()) text += std::format("rewrites: {}\n", ir::join(rewrite_texts, ", "));
  if (plan.formula->options.fast_math)
    text += "fast_math: fused multiply-add and multiplication by reciprocals are allowed\n";
  std::set<std::string> printed_remarks;
  for (const rewrites::Remark& remark : explanation_->remarks) {
    const std::string line = explain::describe_remark(*plan.formula, remark);
    if (printed_remarks.insert(line).second) text += line + "\n";
  }
  return text;
}

std::string Report::ir(std::string_view after) const {
  if (after.empty()) return explanation_->program;
  std::vector<std::string_view> names;
  for (const auto& pass : explanation_->passes) {
    if (pass.name == after) return pass.ir;
    names.push_back(pass.name);
  }
  throw Error(Error::Kind::value,
              std::format("there is no pass '{}'; the passes are {}", after, ir::join(names, ", ")));
}

std::string Report::llvm() const {
  return explain::print_each_kernel(*explanation_, ";", jit::print_llvm_ir);
}
std::string Report::assembly() const {
  return explain::print_each_kernel(*explanation_, "#", jit::print_assembly);
}
std::string Report::dot() const {
  return explain::draw_groups(explanation_->groups, explanation_->plan->formula->input_names);
}

}  // namespace fw
