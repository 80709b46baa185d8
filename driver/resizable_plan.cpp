#include "driver/resizable_plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <utility>

#include "abi/alignment.hpp"
#include "ir/sum_blocks.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"

namespace fw::driver {
namespace {

/// The product of the reduced extents of `nest`, from `first_axis` inward.
std::int64_t count_reduced_elements(const abi::Nest& nest, std::size_t first_axis) {
  std::int64_t count = 1;
  for (std::size_t axis = first_axis; axis < nest.rank(); ++axis)
    count *= nest.reduced[axis] != 0 ? nest.extents[axis] : 1;
  return count;
}

/// The block axis of `nest` may have merged with some of the axes inside that of `sum`.
std::int64_t compute_block_length(const SumShape& sum, const abi::Nest& nest) {
  const ir::SumBlocks blocks = ir::choose_sum_blocks(sum.order, sum.extents);
  return blocks.length * blocks.inner_count / count_reduced_elements(nest, nest.block_axis + 1);
}

/// Whether `binding` accesses the partial results of a split reduction.
bool binds_partial_results(const abi::Step& step, const StepRule& rule, const abi::BufferBinding& binding) {
  if (rule.split_axis) return binding.is_store && binding.is_partial;
  return rule.tile_count_axis && step.frame[binding.slot + 1 + *rule.tile_count_axis] != 0;
}

/// Whether `first` and `second` can have another number of tiles along `rule.split_axis`.
bool can_resize_split(const abi::Step& first, const StepRule& rule, const abi::Step& second) {
  const auto has_tile_capacity = [&](const abi::StagingCopy& copy) {
    return copy.source_strides[*rule.split_axis] != 0;
  };
  if (std::ranges::any_of(first.staging_copies, has_tile_capacity) || !second.staging_copies.empty())
    return false;
  return std::ranges::all_of(first.bindings, [&](const abi::BufferBinding& binding) {
    return !binds_partial_results(first, rule, binding) ||
           (std::ranges::count(first.bindings, binding.buffer, &abi::BufferBinding::buffer) == 1 &&
            std::ranges::count(second.bindings, binding.buffer, &abi::BufferBinding::buffer) == 1 &&
            !std::ranges::contains(first.staging_copies, binding.buffer, &abi::StagingCopy::source));
  });
}

/// Any power of two of blocks gives the same bits. The tiles are at most as many as in `largest`.
std::int64_t choose_split_tile(const abi::Nest& nest, std::size_t axis, const abi::Nest& largest,
                               double element_ratio, bool has_fixed_order) {
  using rewrites::CostModel;
  const std::int64_t max_count = abi::divide_up(largest.extents[axis], largest.tile[axis]);
  const std::int64_t count =
      std::min(max_count, std::max<std::int64_t>(std::llround(static_cast<double>(max_count) * element_ratio),
                                                 2 * CostModel::min_tile_count));
  const std::int64_t unit = has_fixed_order && std::cmp_equal(axis, nest.block_axis) ? nest.block_length
                            : axis == nest.get_vector_axis() ? CostModel::tile_alignment_elements
                                                             : 1;
  return unit * static_cast<std::int64_t>(
                    std::bit_ceil<std::uint64_t>(abi::divide_up(nest.extents[axis], unit * count)));
}

template <class... Values>
void append_words(Key& key, Values... values) {
  key.insert(key.end(), {static_cast<std::int64_t>(values)...});
}

void append_step_structure(Key& key, const abi::Step& step, const StepRule& rule) {
  constexpr std::size_t none = SIZE_MAX;
  const abi::Nest& nest = step.nest;
  // The kernel fixes the rank, the kinds of axes, the band and the slots of the frame.
  append_words(key, reinterpret_cast<std::intptr_t>(step.kernel), nest.block_axis,
               rule.sum_index ? 0 : nest.block_length, rule.sum_index.value_or(none),
               rule.split_axis.value_or(none), rule.tile_count_axis.value_or(none), step.frame.size(),
               step.overwrites_input, step.bindings.size(), step.staging_copies.size(),
               step.first_uses.size(), step.last_uses.size());
  for (const abi::BufferBinding& binding : step.bindings) {
    append_words(key, binding.slot, binding.buffer.kind, binding.buffer.index, binding.is_store,
                 binding.is_partial, binds_partial_results(step, rule, binding));
  }
  for (const abi::StagingCopy& copy : step.staging_copies)
    append_words(key, copy.source.kind, copy.source.index, copy.element_bytes, copy.period);
  key.append_range(step.first_uses);
  key.append_range(step.last_uses);
}

}  // namespace

std::optional<std::int64_t> PlanParameter::read_value() const {
  if (dtype == DType::int64) return *field;
  if (dtype != DType::float32 && dtype != DType::float64) return std::nullopt;
  const bool is_single = dtype == DType::float32;
  const double value =
      is_single ? std::bit_cast<float>(static_cast<std::uint32_t>(*field)) : std::bit_cast<double>(*field);
  const bool is_exact = value >= 1 && value < (is_single ? 0x1p24 : 0x1p53) && value == std::floor(value);
  return is_exact ? std::optional(static_cast<std::int64_t>(value)) : std::nullopt;
}

void PlanParameter::write_value(std::int64_t value) const {
  *field = dtype == DType::int64     ? value
           : dtype == DType::float32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                     : std::bit_cast<std::int64_t>(static_cast<double>(value));
}

bool ResizablePlan::infer_rules() {
  rules.assign(plan.steps.size(), {});
  for (std::size_t index = 0; index < rules.size(); ++index) {
    const abi::Nest& nest = plan.steps[index].nest;
    StepRule& rule = rules[index];
    if (runtime::uses_streaming_variant(plan.steps[index])) return false;
    for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
      if (nest.tile[axis] == nest.extents[axis]) continue;
      if (nest.is_sequential(axis)) return false;
      if (nest.reduced[axis] == 0) continue;
      if (rule.split_axis || rule.tile_count_axis || index + 1 == rules.size()) return false;
      rule.split_axis = axis;
    }
    if (rule.split_axis) {
      const abi::Step& next = plan.steps[index + 1];
      if (!can_resize_split(plan.steps[index], rule, next) || next.nest.rank() != nest.rank()) return false;
      const std::size_t axis = *rule.split_axis;
      const std::size_t count_axis = next.nest.extents[axis] > 1 ? axis : next.nest.block_axis;
      if (next.nest.extents[count_axis] != abi::divide_up(nest.extents[axis], nest.tile[axis])) return false;
      rules[index + 1].tile_count_axis = count_axis;
    }
    if (!nest.has_looped_reduction() || rule.tile_count_axis) continue;
    const auto matches = [&](const SumShape& sum) {
      return sum.extents.product() == count_reduced_elements(nest, 0) &&
             compute_block_length(sum, nest) == nest.block_length;
    };
    const auto sum = std::ranges::find_if(sums, [&](const SumShape& candidate) {
      return ir::choose_sum_blocks(candidate.order, candidate.extents).inner_count > 1 && matches(candidate);
    });
    if (sum == sums.end()) continue;
    if (std::ranges::any_of(sums, [&](const SumShape& other) { return other != *sum && matches(other); }))
      return false;
    rule.sum_index = sum - sums.begin();
  }
  return std::ranges::all_of(sums, [&](const SumShape& sum) {
    const auto has_sum = [&](const StepRule& rule) { return rule.sum_index && sums[*rule.sum_index] == sum; };
    return ir::choose_sum_blocks(sum.order, sum.extents).inner_count == 1 ||
           sum.extents.product() <= ir::max_short_sum_length || std::ranges::any_of(rules, has_sum);
  });
}

void ResizablePlan::append_structure(Key& structure) const {
  append_words(structure, plan.steps.size(), plan.temporaries.size(), plan.scalars.steps.size(), sums.size());
  for (const auto& [step, rule, source] : std::views::zip(plan.steps, rules, plan.step_sources)) {
    append_step_structure(structure, step, rule);
    for (const ir::Failure& site : source.error_sites)
      append_words(structure, site.code, site.source_offset, site.bound, site.axis);
  }
  for (const Result& result : plan.results) {
    append_words(structure, result.layout.dtype, result.layout.shape.size(), result.buffer.kind,
                 result.buffer.index);
  }
  for (const frontend::ScalarProgram::Step& step : plan.scalars.steps) {
    append_words(structure, step.kind, step.left, step.right, step.is_pinned, step.is_input,
                 step.outcome ? step.outcome->to_bits() : 0);
  }
  for (const SumShape& sum : sums) {
    append_words(structure, sum.order, sum.extents.size(),
                 ir::choose_sum_blocks(sum.order, sum.extents).axis);
  }
}

std::vector<PlanParameter> ResizablePlan::list_parameters() {
  std::vector<PlanParameter> parameters;
  const auto add_all = [&](Dims& fields) {
    for (std::int64_t& field : fields) parameters.push_back({&field});
  };
  std::vector<bool> holds_partial_results(plan.temporaries.size());
  for (auto&& [step, rule, source] : std::views::zip(plan.steps, rules, plan.step_sources)) {
    const std::size_t rank = step.nest.rank();
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (axis != rule.tile_count_axis) parameters.push_back({&step.nest.extents[axis]});
    }
    std::vector<std::optional<DType>> slot_dtypes(step.frame.size(), DType::int64);
    slot_dtypes[abi::slot::block_length].reset();
    std::fill_n(slot_dtypes.begin() + abi::slot::extents, rank, std::nullopt);
    for (const auto& [slot, dtype] : rewrites::find_float_parameters(source.kernel->get_function()))
      slot_dtypes[slot] = dtype;
    for (const abi::BufferBinding& binding : step.bindings) {
      if (binding.buffer.kind != abi::Buffer::Kind::staged && !binds_partial_results(step, rule, binding))
        continue;
      std::fill_n(slot_dtypes.begin() + binding.slot, 1 + rank, std::nullopt);
      if (binding.buffer.kind == abi::Buffer::Kind::temporary)
        holds_partial_results[binding.buffer.index] = true;
    }
    for (auto&& [field, dtype] : std::views::zip(step.frame, slot_dtypes)) {
      if (dtype) parameters.push_back({&field, *dtype});
    }
    for (abi::StagingCopy& copy : step.staging_copies) {
      parameters.push_back({&copy.source_offset});
      add_all(copy.source_strides);
    }
  }
  for (std::size_t index = 0; index < plan.temporaries.size(); ++index) {
    if (!holds_partial_results[index]) parameters.push_back({&plan.temporaries[index].bytes});
  }
  for (Result& result : plan.results) {
    add_all(result.layout.shape);
    add_all(result.layout.strides);
  }
  for (SumShape& sum : sums) add_all(sum.extents);
  return parameters;
}

bool ResizablePlan::has_capacity_in(const Plan& smallest) const {
  constexpr std::int64_t max_element_bytes = 16;
  for (const auto& [step, rule] : std::views::zip(plan.steps, rules)) {
    for (const abi::BufferBinding& binding : step.bindings) {
      if (!rule.tile_count_axis || binding.buffer.kind == abi::Buffer::Kind::temporary ||
          !binds_partial_results(step, rule, binding))
        continue;
      const auto result = std::ranges::find(smallest.results, binding.buffer, &Result::buffer);
      if (result == smallest.results.end() || step.nest.extents.product() * max_element_bytes >
                                                  result->layout.size() * size_of(result->layout.dtype))
        return false;
    }
  }
  return true;
}

void ResizablePlan::derive_fields(const Plan& largest) {
  for (std::size_t index = 0; index < rules.size(); ++index) {
    abi::Step& step = plan.steps[index];
    abi::Nest& nest = step.nest;
    const abi::Nest& largest_nest = largest.steps[index].nest;
    const StepRule& rule = rules[index];
    const double element_ratio =
        static_cast<double>(nest.extents.product()) / static_cast<double>(largest_nest.extents.product());
    step.cycles = largest.steps[index].cycles * element_ratio;
    if (rule.sum_index)
      step.frame[abi::slot::block_length] = nest.block_length =
          compute_block_length(sums[*rule.sum_index], nest);
    for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
      step.frame[abi::slot::extents + axis] = nest.extents[axis];
      nest.tile[axis] = std::min(nest.extents[axis], largest_nest.tile[axis]);
    }
    if (rule.split_axis) {
      const std::size_t axis = *rule.split_axis;
      abi::Nest& next = plan.steps[index + 1].nest;
      nest.tile[axis] =
          std::min(nest.extents[axis], choose_split_tile(nest, axis, largest_nest, element_ratio,
                                                         /*has_fixed_order=*/next.block_length == 1));
      next.extents[*rules[index + 1].tile_count_axis] = abi::divide_up(nest.extents[axis], nest.tile[axis]);
    }
    step.is_tiled = nest.tile != nest.extents;
  }
}

}  // namespace fw::driver
