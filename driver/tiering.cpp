#include "driver/tiering.hpp"

#include <cstdlib>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "driver/plan.hpp"
#include "interpreter/vector_interpreter.hpp"

namespace fw::driver {
namespace {

/// Both the time to interpret a kernel and the time to compile it are proportional to its operations, so the
/// iteration count decides. Cheap kernels may have more iterations, because compilation also has a fixed
/// cost.
constexpr double max_interpreted_iterations = 16'384;
constexpr double max_interpreted_cycles = 100'000;

/// The instruction budget takes about half as long as the compilation. It bounds data-dependent loops.
constexpr std::int64_t base_instruction_budget = 80'000;
constexpr std::int64_t instruction_budget_per_operation = 1'000;

bool has_setting(const char* variable_name, std::string_view expected_value) {
  const char* value = std::getenv(variable_name);
  return value != nullptr && value == expected_value;
}

/// A debugger or a profiler expects machine code.
bool is_interpreter_disabled() {
  return has_setting("FUSEWISE_INTERPRET", "0") || has_setting("FUSEWISE_GDB", "1") ||
         has_setting("FUSEWISE_PERF", "1");
}

/// Whether the sign or the payload of a computed NaN can reach a result that is not a NaN.
bool can_observe_nan_bits(const ir::Function& kernel) {
  bool can_observe = false;
  kernel.walk(ir::body_region, [&](ir::OpId id) {
    const ir::Op& op = kernel[id];
    if (op.code != ir::Opcode::bitcast && op.code != ir::Opcode::copysign) return;
    const ir::ValueId operand = op.operands.back();
    can_observe |= is_float(kernel.dtype(operand)) && !kernel.constant_bits(operand) &&
                   kernel.get_producer(operand, ir::Opcode::load) == nullptr;
  });
  return can_observe;
}

/// The first status other than 0 among the blocks of a step.
struct StepOutcome {
  std::int64_t status = 0;
  std::int64_t error_value = 0;

  friend bool operator==(const StepOutcome&, const StepOutcome&) = default;
};

/// A launch of a kernel that has no machine code yet.
class ColdLaunch {
 public:
  ColdLaunch(KernelCacheEntry& kernel, const Formula& formula, const abi::StepRunner& run_step)
      : kernel_(kernel),
        formula_(formula),
        run_step_(run_step),
        loops_(kernel.get_function()),
        metadata_(rewrites::lower_for_interpreter(loops_, {.target = formula.features},
                                                  formula.get_pipeline_options())) {}

  /// Returns false, with the step's buffers unchanged, if the interpreter bails out.
  bool interpret() {
    interpreter::VectorInterpreter interpreter = make_interpreter();
    run_interpreter(interpreter);
    if (interpreter.has_bailed_out()) interpreter.get_undo_log().roll_back();
    return !interpreter.has_bailed_out();
  }

  /// Throws if the interpreter and the machine code give different results. The buffers remain unchanged.
  void compare_tiers() {
    const abi::KernelCode& code = kernel_.load_variant(false, formula_);
    // Another thread may be modifying an input, so a difference counts only if it is reproducible.
    constexpr int attempt_count = 8;
    using Results = std::pair<StepOutcome, std::vector<std::byte>>;
    std::optional<std::pair<Results, Results>> first_difference;
    for (int attempt = 0; attempt < attempt_count; ++attempt) {
      interpreter::VectorInterpreter interpreter = make_interpreter();
      const auto take_results = [&](StepOutcome outcome) {
        if (outcome.status == abi::stop_status && !interpreter.has_bailed_out()) abi::throw_cancelled();
        Results results{outcome, interpreter.get_undo_log().read_current_bytes()};
        interpreter.get_undo_log().roll_back();
        return results;
      };
      const Results interpreted = take_results(run_interpreter(interpreter));
      if (interpreter.has_bailed_out()) return;
      const Results compiled = take_results(run_blocks(code.metadata, code.entry));
      const std::pair difference{interpreted, compiled};
      if (interpreted == compiled || first_difference.value_or(difference) != difference) return;
      first_difference = difference;
    }
    ir::throw_internal_error("the results of `VectorInterpreter` differ from those of the machine code");
  }

 private:
  using BlockFunction = std::function<std::int64_t(std::int64_t* frame)>;

  [[nodiscard]] interpreter::VectorInterpreter make_interpreter() const {
    return {loops_, base_instruction_budget + instruction_budget_per_operation * std::ssize(loops_.ops)};
  }

  StepOutcome run_interpreter(interpreter::VectorInterpreter& interpreter) const {
    try {
      return run_blocks(metadata_, [&](std::int64_t* frame) {
        // The frame begins a thread's scratch memory, and the saved values end it.
        const std::int64_t end =
            frame[abi::slot::saved_values] + metadata_.saved_bytes * frame[abi::slot::saved_pitch];
        return interpreter.run_block(
            frame, {reinterpret_cast<std::byte*>(frame), reinterpret_cast<std::byte*>(end)});
      });
    } catch (...) {
      interpreter.get_undo_log().roll_back();
      throw;
    }
  }

  /// Runs the step with `run_block` as its entry point.
  StepOutcome run_blocks(const abi::KernelMetadata& metadata, const BlockFunction& run_block) const {
    // An entry point has no context argument. A cancellation callback may start a nested call.
    thread_local const BlockFunction* current_entry = nullptr;
    struct Restorer {
      const BlockFunction* outer_entry;
      ~Restorer() { current_entry = outer_entry; }
    };
    StepOutcome outcome;
    const BlockFunction entry = [&](std::int64_t* frame) {
      const std::int64_t status = run_block(frame);
      if (status != 0 && outcome.status == 0) outcome = {status, frame[abi::slot::error_value]};
      return status;
    };
    const Restorer restorer{std::exchange(current_entry, &entry)};
    const bool is_stopped =
        !run_step_({[](std::int64_t* frame) { return (*current_entry)(frame); }, metadata});
    return is_stopped ? StepOutcome{abi::stop_status} : outcome;
  }

  KernelCacheEntry& kernel_;
  const Formula& formula_;
  const abi::StepRunner& run_step_;
  ir::Function loops_;
  abi::KernelMetadata metadata_;
};

}  // namespace

bool is_small_step(const abi::Step& step, double scale) {
  double iteration_count = scale;
  for (std::size_t axis = 0; axis <= step.nest.get_vector_axis(); ++axis)
    iteration_count *= static_cast<double>(step.nest.extents[axis]);
  return iteration_count <= max_interpreted_iterations || step.cycles * scale <= max_interpreted_cycles;
}

bool interpret_step(const abi::Plan& base, std::size_t step_index, double scale,
                    const abi::StepRunner& run_step) {
  const auto& plan = static_cast<const Plan&>(base);
  const Formula& formula = *plan.formula;
  KernelCacheEntry& kernel = *plan.step_sources[step_index].kernel;
  if (!is_small_step(plan.steps[step_index], scale) || is_interpreter_disabled() ||
      !kernel.count_cold_launch(formula, step_index) || can_observe_nan_bits(kernel.get_function()))
    return false;
  ColdLaunch launch(kernel, formula, run_step);
  if (!formula.get_pipeline_options().verify) return launch.interpret();
  launch.compare_tiers();
  return false;
}

}  // namespace fw::driver
