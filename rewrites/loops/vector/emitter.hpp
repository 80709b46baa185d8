#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "ir/builder.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites {

/// The type of a vector of `lane_count` elements, or of a scalar if `lane_count` is 0.
inline ir::Type make_vector_type(DType dtype, std::int64_t lane_count) {
  return {dtype, lane_count == 0 ? ir::Shape{} : ir::Shape{lane_count}};
}

/// The iterations of a `loop`. The bounds may be integer literals.
struct LoopRange {
  Term begin;
  Term end;
  std::int64_t step = 1;
  bool is_masked = false;
};

/// Builds a function at the vector level, whose operations `ir/vector.hpp` describes. Arithmetic is written
/// with the operators of the returned terms.
class VectorEmitter {
 public:
  VectorEmitter() = default;
  VectorEmitter(const VectorEmitter&) = delete;
  VectorEmitter& operator=(const VectorEmitter&) = delete;

  Term emit_integer(DType dtype, std::int64_t value) { return {context_, builder_.integer(dtype, value)}; }
  Term emit_int64(std::int64_t value) { return emit_integer(DType::int64, value); }
  Term emit_float(DType dtype, double value) { return {context_, builder_.real(dtype, value)}; }
  Term emit_constant_bits(DType dtype, std::uint64_t bits) {
    return {context_, builder_.constant_bits(dtype, bits)};
  }
  Term emit_parameter(std::int64_t slot);

  Term emit_lane_indices(std::int64_t lane_count);
  Term emit_active_mask(std::int64_t lane_count);
  /// Gives a scalar if `lane_count` is 0.
  Term emit_shuffle(const Terms& vectors, const ir::Attributes& indices, std::int64_t lane_count);
  Term emit_slice(Term vector, std::int64_t first_lane, std::int64_t lane_count);
  Term emit_rotate(Term vector, Term count);
  Term emit_permute(Term table, Term indices);
  Term emit_compress(Term mask, Term vector);
  Term emit_mask_bits(Term mask);
  Term emit_count_true(Term mask);

  /// The address of new, uninitialised memory.
  Term emit_stack_buffer(std::int64_t bytes);
  Term emit_read(Term address, Term stride, const ir::Type& type);
  /// Result j is j elements past result 0 in memory.
  Terms emit_reads(Term address, Term stride, const ir::Type& type, std::int64_t result_count);
  Term emit_contiguous_read(Term address, const ir::Type& type);
  Term emit_read_at(Term address, Term indices, std::int64_t scale, DType dtype);
  /// The write is non-temporal if `streaming_alignment` is not 0.
  void emit_write(Term address, Term stride, const Terms& values, std::int64_t streaming_alignment = 0,
                  bool writes_all_lanes = false);
  void emit_contiguous_write(Term address, Term value);
  void emit_prefetch(Term address, std::int64_t cache_level = 2);

  void emit_register_width(int bytes);
  void emit_poll();
  /// `error_value` may be an integer literal.
  void emit_fail_if(Term condition, Term error_value, std::uint32_t error_site);

  /// Nothing is hoisted out of either branch.
  Terms emit_if(Term condition, const std::function<Terms()>& emit_then,
                const std::function<Terms()>& emit_else, bool is_rare = false);
  /// `emit_body(carried)` returns the next condition, followed by the next carried values.
  Terms emit_while(Term condition, const Terms& initial, std::span<const ir::Type> carried_types,
                   const std::function<Terms(const Terms&)>& emit_body);
  /// `emit_body(counter, carried)` returns the next carried values.
  Terms emit_loop(const LoopRange& range, const Terms& initial,
                  const std::function<Terms(Term, const Terms&)>& emit_body);
  void emit_loop(const LoopRange& range, const std::function<void(Term)>& emit_body);

  /// The operand of the `cast` that defines `value`, if a `cast` does.
  [[nodiscard]] std::optional<Term> find_cast_operand(Term value) const;
  /// Whether `value` is not 0. For a `cast` of a bool, it is that bool.
  [[nodiscard]] Term convert_to_mask(Term value) const;

  /// The emitter cannot be used afterwards.
  ir::Function finish_function() { return builder_.finish({}); }

 private:
  Term emit_operation(ir::Opcode code, ir::Values operands, const ir::Type& type,
                      ir::Attributes attributes = {});
  [[nodiscard]] Terms get_results(ir::OpId id) const;

  ir::Builder builder_;
  TermContext context_{builder_, FloatFormat::from_dtype(DType::float64), dsl::Folding::integer_identities};
};

}  // namespace fw::rewrites
