#pragma once

#include <unordered_map>
#include <vector>

#include "ir/rewriter.hpp"
#include "rewrites/autodiff/activity.hpp"
#include "rewrites/autodiff/differential.hpp"

namespace fw::rewrites::autodiff {

/// The tangents along one direction, by the values of the old function.
struct Direction {
  explicit Direction(const ir::Function& function) : activity(function) {}

  [[nodiscard]] OptionalDifferential find_tangent(ir::ValueId value) const {
    const auto found = tangents.find(value);
    return found == tangents.end() ? std::nullopt : found->second;
  }
  void seed_tangent(ir::ValueId value, const Differential& tangent) {
    activity.insert(value);
    tangents[value] = tangent;
  }

  Activity activity;
  std::unordered_map<ir::ValueId, OptionalDifferential> tangents;
};

/// Clones a function without an active `if`, and builds the tangents of its values along each of
/// `directions_`.
class TangentPropagator : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 protected:
  void rewrite(const ir::Op& op) override;

  /// Returns a copy of `op` whose operands and results are those of the new function.
  [[nodiscard]] ir::Op map_operation(const ir::Op& op) const;
  /// Returns `input`, which seeds the differential of a value of `type`.
  Differential read_seed(const Input& input, const ir::Type& type, std::string_view description);
  /// Returns `differential` as an array of `type`.
  ir::ValueId convert_to_result(const OptionalDifferential& differential, const ir::Type& type);

  DifferentialBuilder differentials_{builder()};
  std::vector<Direction> directions_;

 private:
  void rewrite_loop(const ir::Op& loop);
  OptionalDifferential build_tangent(const ir::Op& op, const Direction& direction);
  /// `op` only moves the elements of its operands, so it moves their tangents alike.
  Differential build_moved_tangent(const ir::Op& op, const Direction& direction);
};

}  // namespace fw::rewrites::autodiff
