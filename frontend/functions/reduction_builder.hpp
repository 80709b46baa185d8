#pragma once

#include <optional>

#include "frontend/functions.hpp"
#include "frontend/masked.hpp"

namespace fw::frontend {

/// Emits reductions over the array and the axes of a call, which by the function table's convention are its
/// first two parameters. The elements that a masked array or `where=` excludes are replaced with the
/// reduction's neutral element.
///
/// The terms that its functions take broadcast to the operand's shape, and those that they return keep the
/// reduced axes, with extent 1.
class ReductionBuilder {
 public:
  explicit ReductionBuilder(const Invocation& call);

  /// Returns the array, or the full value of a masked one.
  [[nodiscard]] Term get_operand() const { return operand_; }
  [[nodiscard]] DType get_dtype() const { return operand_.get_dtype(); }

  /// The reduction of no elements is the neutral element of `code`.
  [[nodiscard]] Term emit_reduce(ir::Opcode code, Term values) const;
  /// Emits a sum or a product in `dtype`. For float16 the result is a float32.
  [[nodiscard]] Term emit_sum_or_product(ir::Opcode code, Term values, DType dtype) const;
  [[nodiscard]] Term emit_sum(Term values, DType dtype) const {
    return emit_sum_or_product(ir::Opcode::reduce_sum, values, dtype);
  }
  /// Emits the flat index, in C order, of the minimum or maximum among the reduced elements.
  [[nodiscard]] Term emit_arg_reduce(ir::Opcode code, Term values) const;
  /// Returns the number of elements that are reduced into each result, which is a literal without a mask.
  [[nodiscard]] Value emit_element_count() const;

  /// Gives `result` the shape that `keepdims` selects.
  [[nodiscard]] Value apply_keepdims(Term result) const;
  /// Like `apply_keepdims`, for a reduction that has no identity and so fails without elements.
  [[nodiscard]] Value finish_nonempty(Term result) const;

 private:
  [[nodiscard]] Dims parse_axes(std::size_t rank) const;
  void select_masked_operand(const Value& masked);
  [[nodiscard]] std::int64_t get_reduced_count() const;
  [[nodiscard]] Term replace_excluded(ir::Opcode code, Term values) const;

  const Invocation& call_;
  Emitter& emitter_;
  Term operand_;
  ir::Shape shape_;
  ir::Attributes axes_;
  ir::Shape result_shape_;
  std::optional<Term> included_;     ///< Which elements are reduced, if not all.
  std::optional<Mask> result_mask_;  ///< Set if the compacted axis is not reduced.
};

}  // namespace fw::frontend
