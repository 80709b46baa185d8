#include "driver/template_cache.hpp"

#include <algorithm>
#include <utility>

#include "driver/engine.hpp"
#include "driver/template_builder.hpp"
#include "frontend/affine_shapes.hpp"
#include "platform/x86/float_mode.hpp"

namespace fw::driver {
namespace {

/// Many programs call a formula on two shapes, such as full chunks and the last one.
constexpr std::int64_t min_template_miss_count = 3;
constexpr std::size_t max_templates_per_family = 32;
/// Beside a longer call, planning is negligible.
constexpr double max_templated_cycles = 2e7;

// A family builds no template while its debt exceeds the maximum. Sampling thus adds a bounded time, and then
// at most half to that of full planning.
constexpr double max_sample_debt = 128;
constexpr double sample_allowance_per_call = 0.5;
/// A failure predicts further ones.
constexpr double failure_sample_debt = 16;

bool is_template_candidate(const Plan& plan) {
  double cycles = 0;
  for (const abi::Step& step : plan.steps) cycles += step.cycles;
  const Formula& formula = *plan.formula;
  return !plan.is_probe && cycles <= max_templated_cycles && !formula.graph && formula.labels.empty() &&
         frontend::has_affine_shapes(*formula.tree);
}

/// Runs the scalar program, and returns whether the template was typed for numbers like those in `arguments`.
bool accepts_numbers(const PlanTemplate& plan_template, std::span<const Argument> arguments,
                     std::vector<std::uint64_t>& scalars) {
  const frontend::ScalarProgram& program = plan_template.largest.plan.scalars;
  scalars.clear();
  if (program.steps.empty()) return true;
  const platform::DefaultFloatMode mode;
  return !program.run(arguments, scalars);
}

}  // namespace

std::vector<std::shared_ptr<const PlanTemplate>> TemplateCache::find_templates(const ShapePattern& pattern) {
  std::vector<std::shared_ptr<const PlanTemplate>> matches;
  const std::shared_ptr<Family> family = families_.find(pattern.key);
  if (family == nullptr) return matches;
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<const PlanTemplate>& candidate : family->templates) {
    if (candidate->range.contains(pattern.symbol_values)) matches.push_back(candidate);
  }
  if (!matches.empty()) family->sample_debt = std::max(family->sample_debt - sample_allowance_per_call, 0.0);
  return matches;
}

std::shared_ptr<TemplateCache::InstanceEntry> TemplateCache::create_instance(
    std::shared_ptr<const PlanTemplate> source) {
  const auto entry = std::make_shared<InstanceEntry>();
  entry->key = {++last_id_};
  entry->instance = std::make_shared<TemplateInstance>(std::move(source));
  return instances_.insert(entry);
}

void TemplateCache::record_miss(const Plan& plan, const Signature& signature, const Operands& operands) {
  ShapePattern pattern;
  if (!is_template_candidate(plan) || !pattern.assign_from_call(signature, operands)) return;
  std::shared_ptr<Family> family = families_.find(pattern.key);
  if (family == nullptr) {
    family = std::make_shared<Family>();
    family->key = pattern.key;
    family = families_.insert(family);
  }
  std::unique_lock lock(mutex_);
  const Dims previous_values = std::exchange(family->previous_values, pattern.symbol_values);
  family->sample_debt = std::max(family->sample_debt - sample_allowance_per_call, 0.0);
  if (++family->miss_count < min_template_miss_count || family->sample_debt > max_sample_debt ||
      previous_values == pattern.symbol_values)
    return;
  lock.unlock();

  const auto [plan_template, sample_count] = build_template(plan.formula, operands, pattern, previous_values);
  std::shared_ptr<const PlanTemplate> evicted;  // destroyed without the lock
  const std::lock_guard update_lock(mutex_);
  family->sample_debt +=
      static_cast<double>(sample_count) + (plan_template == nullptr ? failure_sample_debt : 0);
  if (plan_template == nullptr) return;
  plan_template->id = ++last_id_;
  if (family->templates.size() == max_templates_per_family) {
    evicted = std::move(family->templates.front());
    family->templates.erase(family->templates.begin());
  }
  family->templates.push_back(plan_template);
}

void TemplateCache::set_limit(std::int64_t limit) {
  families_.set_limit(limit);
  instances_.set_limit(limit);
}

void TemplateCache::clear() {
  families_.clear();
  instances_.clear();
}

std::shared_ptr<TemplateInstance> TemplateInstantiator::lock_idle_instance(std::size_t slot_index) const {
  const std::shared_ptr<TemplateCache::InstanceEntry> entry = slots_[slot_index].lock();
  if (entry == nullptr || entry->instance.use_count() != 1) return nullptr;
  entry->mark_referenced();
  // The increment of the count also synchronises with another thread that has released a `Call`.
  return entry->instance;
}

std::shared_ptr<const Plan> TemplateInstantiator::instantiate_plan(const Signature& signature,
                                                                   const Operands& operands,
                                                                   std::vector<std::uint64_t>& scalars,
                                                                   std::size_t& slot_index) {
  if (!pattern_.assign_from_call(signature, operands)) return nullptr;
  const auto accepts_call = [&](const PlanTemplate& candidate) {
    return candidate.pattern_key == pattern_.key && candidate.range.contains(pattern_.symbol_values) &&
           accepts_numbers(candidate, operands.arguments, scalars);
  };
  std::shared_ptr<TemplateInstance> instance = lock_idle_instance(slot_index);
  if (instance == nullptr || !accepts_call(instance->get_template())) {
    instance.reset();
    TemplateCache& cache = get_engine().templates;
    const std::vector<std::shared_ptr<const PlanTemplate>> candidates = cache.find_templates(pattern_);
    const auto match =
        std::ranges::find_if(candidates, [&](const auto& candidate) { return accepts_call(*candidate); });
    if (match == candidates.end()) return nullptr;
    slot_index = static_cast<std::size_t>((*match)->id) % slots_.size();
    instance = lock_idle_instance(slot_index);
    if (instance == nullptr || &instance->get_template() != match->get()) {
      const std::shared_ptr<TemplateCache::InstanceEntry> entry = cache.create_instance(*match);
      slots_[slot_index] = entry;
      instance = entry->instance;
    }
  }
  instance->resize_plan(pattern_.symbol_values);
  if (instance->get_template().verifies_instances) instance->verify_plan(operands);
  const Plan* plan = &instance->get_plan();
  return {std::move(instance), plan};
}

}  // namespace fw::driver
