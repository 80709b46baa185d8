#pragma once

#include <unordered_map>

#include "ir/rewriter.hpp"
#include "rewrites/complex/complex_term.hpp"

namespace fw::rewrites {

/// A rewriter that maps a complex value to its two components, or else to an interleaved value of the new
/// function, and converts between the two on demand.
class ComplexSplitter : public ir::Rewriter {
 public:
  ComplexSplitter(const ir::Function& function, ir::Hoisting hoisting)
      : Rewriter(function, hoisting), region_hoisting_(hoisting) {}

 protected:
  [[nodiscard]] bool has_complex_value(const ir::Op& op) const;
  [[nodiscard]] bool is_split(ir::ValueId old_value) const { return components_.contains(old_value); }

  /// Wraps a real value of the new function.
  Term make_term(ir::ValueId value);
  ComplexTerm get_components(ir::ValueId old_value);
  /// Like `get_components`, but both have the value's own shape.
  ComplexTerm get_full_components(ir::ValueId old_value);
  /// Returns the mapped value, which is interleaved if it is complex.
  ir::ValueId get_interleaved(ir::ValueId old_value);
  void set_components(ir::ValueId old_value, ComplexTerm z) { components_.insert_or_assign(old_value, z); }
  /// Maps a real `old_value` to `value`, broadcast to its shape.
  void set_real(ir::ValueId old_value, Term value);

  /// Rewrites `op` if it only selects, copies or converts the representation of complex values, and returns
  /// whether it does.
  bool split_data_movement(const ir::Op& op);
  /// Emits `op` once for each component. Its real operands are the same for both.
  void split_componentwise(const ir::Op& op);

 private:
  void split_region_op(const ir::Op& op);
  /// Returns the mapped values, with two for each complex one.
  ir::Values flatten_values(const ir::Values& old_values);
  [[nodiscard]] std::vector<ir::Type> flatten_types(const ir::Values& old_values) const;
  void map_flattened(const ir::Values& old_values, const ir::Values& values);

  ir::Hoisting region_hoisting_;
  TermContext float32_context_{builder(), FloatFormat::from_dtype(DType::float32)};
  TermContext float64_context_{builder(), FloatFormat::from_dtype(DType::float64)};
  std::unordered_map<ir::ValueId, ComplexTerm> components_;
};

}  // namespace fw::rewrites
