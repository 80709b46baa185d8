#pragma once

#include <vector>

#include "ir/builder.hpp"

namespace fw::ir {

/// The base class of passes, which build a new function from an old one. A pass overrides `rewrite`, and
/// calls `clone` for the operations that it does not change.
class Rewriter {
 public:
  /// `hoisting` applies to the regions of `if`, `while` and `scan`. Nothing is hoisted out of any other
  /// region.
  explicit Rewriter(const Function& old, Hoisting hoisting = Hoisting::on)
      : old_(old), hoisting_(hoisting), mapped_(old.values.size(), no_value) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// Rewrites the whole body.
  Function run();

 protected:
  /// Builds the replacement of `op`, and maps its results.
  virtual void rewrite(const Op& op) { clone(op); }

  /// Returns the type that `clone` assigns to a value of the old `type`.
  [[nodiscard]] virtual Type convert_type(const Type& type) const { return type; }

  /// Copies `op` with mapped operands, and passes the operations of its regions to `rewrite`.
  void clone(const Op& op);
  RegionId clone_region(RegionId region, Hoisting hoisting);
  /// Passes the operations of `region` to `rewrite` at the current insertion point. Returns the mapped
  /// yields.
  Values inline_region(RegionId region);

  [[nodiscard]] ValueId get_mapped(ValueId old_value) const { return mapped_[to_index(old_value)]; }
  [[nodiscard]] Values get_mapped(const Values& old_values) const;
  void map(ValueId old_value, ValueId value) { mapped_[to_index(old_value)] = value; }
  void map(const Values& old_values, const Values& values);

  [[nodiscard]] const Function& old() const { return old_; }
  Builder& builder() { return builder_; }

 private:
  [[nodiscard]] std::vector<Type> convert_types(const Values& old_values) const;

  const Function& old_;
  Hoisting hoisting_;
  Builder builder_;
  Values mapped_;
};

/// Unlinks, in place, the operations that no result and no effect depends on. Returns their number.
/// An operation with regions keeps all of its results while one is used.
int remove_dead_code(Function& function);

}  // namespace fw::ir
