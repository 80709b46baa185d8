#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "driver/plan_template.hpp"

namespace fw::driver {

/// The templates of all formulas, and the policy that decides when to build one.
class TemplateCache {
 public:
  /// Keeps one thread's instance alive while the cache may.
  struct InstanceEntry : Cached, std::enable_shared_from_this<InstanceEntry> {
    std::shared_ptr<TemplateInstance> instance;
  };

  /// `limit` bounds both the patterns and the instances.
  explicit TemplateCache(std::int64_t limit) : families_(limit), instances_(limit) {}

  /// The templates whose ranges contain the call of `pattern`. They differ in their scalar programs.
  std::vector<std::shared_ptr<const PlanTemplate>> find_templates(const ShapePattern& pattern);
  std::shared_ptr<InstanceEntry> create_instance(std::shared_ptr<const PlanTemplate> source);

  /// Counts a call that took full planning, with the result `plan`. Builds a template around it if the
  /// formula keeps meeting new shapes.
  void record_miss(const Plan& plan, const Signature& signature, const Operands& operands);

  void set_limit(std::int64_t limit);
  void clear();

 private:
  /// The templates of one formula and one `ShapePattern`. `mutex_` guards its members.
  struct Family : Cached, std::enable_shared_from_this<Family> {
    std::vector<std::shared_ptr<const PlanTemplate>> templates;  ///< The newest last.
    Dims previous_values;                                        ///< Of the symbols, at the last miss.
    std::int64_t miss_count = 0;
    /// The samples that building has taken, less an allowance for each miss and each hit.
    double sample_debt = 0;
  };

  Cache<Family> families_;
  Cache<InstanceEntry> instances_;
  platform::ForkSafeMutex mutex_;
  std::atomic<std::int64_t> last_id_{0};
};

/// One thread's instances. A call in the range of the same template as the last takes no lock.
class TemplateInstantiator {
 public:
  /// Returns the plan for a call and sets the results of its scalar program, or returns null if no template
  /// serves the call. The plan is overwritten by a later call for its formula, unless it is still referenced.
  /// `slot_index` is the instance to try first, and is set to the one that served the call.
  std::shared_ptr<const Plan> instantiate_plan(const Signature& signature, const Operands& operands,
                                               std::vector<std::uint64_t>& scalars, std::size_t& slot_index);

 private:
  [[nodiscard]] std::shared_ptr<TemplateInstance> lock_idle_instance(std::size_t slot_index) const;

  ShapePattern pattern_;
  std::array<std::weak_ptr<TemplateCache::InstanceEntry>, 64> slots_;
};

}  // namespace fw::driver
