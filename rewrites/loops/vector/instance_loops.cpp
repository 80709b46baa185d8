// Loop rerolling along the unrolled axes. A math function expands to dozens of operations, and a copy of them
// for each element of a short row would dominate the compile time. Its operands pass through the stack
// instead.
//
//   %y0 = exp(%x0)          =>    write(%in, %x0) ... write(%in + 9 * size, %x9)
//   ...                           loop %k = 0, 10 { write(%out + %k * size, exp(read(%in + %k * size))) }
//   %y9 = exp(%x9)                %y0 = read(%out) ... %y9 = read(%out + 9 * size)
#include "rewrites/loops/vector/instance_loops.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis.hpp"
#include "rewrites/loops/vector/body.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// With fewer instances or operations, the compile time that a loop saves is small.
constexpr std::int64_t min_rerolled_instances = 3;
constexpr std::int64_t min_rerolled_operations = 24;
/// Each input and output costs a store and a load.
constexpr std::int64_t min_operations_per_buffer = 8;
/// The main loop interleaves this many instances, to hide latency.
constexpr std::int64_t interleaved_instances = 2;

/// Whether the code of `op` is the same for each instance. Inactive lanes are read from the stack as 0, which
/// is no divisor of a `quotient`.
bool is_instance_independent(const Function& kernel, const Op& op) {
  const auto has_independent_ops = [&](RegionId region) {
    return std::ranges::all_of(kernel[region].ops,
                               [&](OpId id) { return is_instance_independent(kernel, kernel[id]); });
  };
  if (op.code == Opcode::if_ || op.code == Opcode::while_)
    return std::ranges::all_of(op.regions, has_independent_ops);
  return is_elementwise(op.code) && op.code != Opcode::quotient && !has_flag(op.code, flag::can_fail);
}

class InstanceLoopFinder {
 public:
  InstanceLoopFinder(const Function& kernel, const Schedule& schedule)
      : kernel_(kernel), schedule_(schedule) {}

  std::vector<InstanceLoop> find_loops(const std::vector<OpId>& ops) {
    for (const OpId id : ops) {
      const Op& op = kernel_[id];
      const Values free_values = find_free_values(kernel_, op);
      if (is_candidate(op, free_values) &&
          (run_.ops.empty() || schedule_.get_axes(op) == schedule_.get_axes(kernel_[run_.ops.front()]))) {
        append_to_run(id, free_values);
      } else if (std::ranges::any_of(free_values,
                                     [&](ValueId value) { return run_results_.contains(value); })) {
        finish_run();
      }
    }
    finish_run();
    return std::move(loops_);
  }

 private:
  [[nodiscard]] AxisSet get_unrolled_axes(ValueId value) const {
    return schedule_.get_axes(value) & schedule_.unrolled_axes;
  }

  [[nodiscard]] bool is_candidate(const Op& op, const Values& free_values) const {
    const AxisSet axes = get_unrolled_axes(op.result());
    std::int64_t instance_count = 1;
    for (std::size_t axis = 0; axis < schedule_.nest.rank(); ++axis)
      instance_count *= axes.contains(axis) ? schedule_.nest.extents[axis] : 1;
    return instance_count >= min_rerolled_instances &&
           schedule_.get_axes(op).contains(schedule_.nest.get_vector_axis()) &&
           is_instance_independent(kernel_, op) && std::ranges::all_of(free_values, [&](ValueId value) {
             return get_unrolled_axes(value).empty() || get_unrolled_axes(value) == axes;
           });
  }

  void append_to_run(OpId id, const Values& free_values) {
    run_.ops.push_back(id);
    run_results_.insert(kernel_[id].results.begin(), kernel_[id].results.end());
    for (const ValueId value : free_values) {
      if (++run_user_counts_[value] == 1 && !run_results_.contains(value) &&
          !get_unrolled_axes(value).empty())
        run_.inputs.push_back(value);
    }
    ++operation_count_;
    for (const RegionId region : kernel_[id].regions) kernel_.walk(region, [&](OpId) { ++operation_count_; });
  }

  void finish_run() {
    if (operation_count_ >= min_rerolled_operations) {
      collect_outputs();
      if (operation_count_ >=
          min_operations_per_buffer * (std::ssize(run_.inputs) + std::ssize(run_.outputs)))
        loops_.push_back(run_);
    }
    run_ = {};
    run_results_.clear();
    run_user_counts_.clear();
    operation_count_ = 0;
  }

  void collect_outputs() {
    if (user_counts_.empty()) {
      user_counts_.resize(kernel_.values.size());
      for (const OpId id : kernel_[schedule_.region].ops) {
        for (const ValueId value : find_free_values(kernel_, kernel_[id])) ++user_counts_[to_index(value)];
      }
      for (const LoopPhase& phase : schedule_.reduction_phases) {
        for (const ValueId value : phase.saved) ++user_counts_[to_index(value)];
      }
    }
    for (const OpId id : run_.ops) {
      for (const ValueId value : kernel_[id].results) {
        if (user_counts_[to_index(value)] > run_user_counts_[value]) run_.outputs.push_back(value);
      }
    }
  }

  const Function& kernel_;
  const Schedule& schedule_;
  std::vector<int> user_counts_;  // for each value, the operations at the top level of the nest that use it
  std::vector<InstanceLoop> loops_;
  InstanceLoop run_;
  std::unordered_set<ValueId> run_results_;
  std::unordered_map<ValueId, int> run_user_counts_;
  std::int64_t operation_count_ = 0;
};

/// The instances of one value, adjacent on the stack.
class InstanceBuffer {
 public:
  InstanceBuffer(VectorEmitter& emitter, const Type& type, std::int64_t instance_count)
      : emitter_(&emitter),
        type_(type),
        address_(emitter.emit_stack_buffer(instance_count * get_instance_bytes())) {}

  [[nodiscard]] Term read_instance(Term index) const {
    return emitter_->emit_contiguous_read(address_ + index * get_instance_bytes(), type_);
  }
  void write_instance(Term index, Term value) const {
    emitter_->emit_write(address_ + index * get_instance_bytes(), emitter_->emit_int64(size_of(type_.dtype)),
                         {broadcast_to(value, type_.shape)}, 0, true);
  }

 private:
  [[nodiscard]] std::int64_t get_instance_bytes() const {
    return type_.shape.product() * size_of(type_.dtype);
  }

  VectorEmitter* emitter_;
  Type type_;
  Term address_;
};

}  // namespace

std::vector<InstanceLoop> find_instance_loops(const Function& kernel, const Schedule& schedule,
                                              const std::vector<OpId>& ops) {
  if (schedule.unrolled_axes.empty() || schedule.is_banded()) return {};
  return InstanceLoopFinder(kernel, schedule).find_loops(ops);
}

// Inside the loop, the first instances stand for those of the current iteration.
void LoopBodyEmitter::emit_instance_loop(const InstanceLoop& loop) {
  const std::vector<UnrollIndex> instances = list_instances(schedule_.get_axes(kernel_[loop.ops.front()]));
  const std::int64_t count = std::ssize(instances);
  const std::int64_t group_size = is_masked_ ? 1 : interleaved_instances;
  const std::int64_t looped_count = count < 2 * group_size ? 0 : count - count % group_size;
  const auto emit_instances = [&](std::int64_t begin, std::int64_t end) {
    for (const OpId id : loop.ops) {
      for (std::int64_t k = begin; k < end; ++k) emit_op(kernel_[id], instances[k]);
    }
  };
  emit_instances(looped_count, count);
  if (looped_count == 0) return;

  std::vector<InstanceBuffer> input_buffers;
  std::vector<InstanceBuffer> output_buffers;
  const auto make_buffer = [&](ValueId value) {
    const bool is_vector = schedule_.get_axes(value).contains(vector_axis_);
    return InstanceBuffer(emitter_, make_vector_type(kernel_.dtype(value), is_vector ? lane_count_ : 0),
                          looped_count);
  };
  for (const ValueId value : loop.inputs) {
    input_buffers.push_back(make_buffer(value));
    for (std::int64_t k = 0; k < looped_count; ++k)
      input_buffers.back().write_instance(emitter_.emit_int64(k), get_mapped(value, instances[k]));
  }
  for (const ValueId value : loop.outputs) output_buffers.push_back(make_buffer(value));
  const auto read_instances = [&](const Values& values, const std::vector<InstanceBuffer>& buffers,
                                  Term first, std::int64_t instance_count) {
    for (const auto& [value, buffer] : std::views::zip(values, buffers)) {
      for (std::int64_t k = 0; k < instance_count; ++k)
        set_mapped(value, instances[k], buffer.read_instance(first + k));
    }
  };

  std::vector<Terms> outer_inputs;
  outer_inputs.reserve(group_size);
  for (std::int64_t k = 0; k < group_size; ++k) outer_inputs.push_back(get_mapped(loop.inputs, instances[k]));
  emitter_.emit_loop({0, looped_count, group_size}, [&](Term first) {
    read_instances(loop.inputs, input_buffers, first, group_size);
    emit_instances(0, group_size);
    for (const auto& [value, buffer] : std::views::zip(loop.outputs, output_buffers)) {
      for (std::int64_t k = 0; k < group_size; ++k)
        buffer.write_instance(first + k, get_mapped(value, instances[k]));
    }
  });
  for (std::int64_t k = 0; k < group_size; ++k) set_mapped(loop.inputs, instances[k], outer_inputs[k]);
  read_instances(loop.outputs, output_buffers, emitter_.emit_int64(0), looped_count);
}

}  // namespace fw::rewrites
