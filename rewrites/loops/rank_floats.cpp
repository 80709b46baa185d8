// Computes a float minimum or maximum reduction on integers that have the same order, with NaNs at the
// extreme that the reduction selects. One integer instruction then handles NaNs and signed zeros.
//
//   %m = reduce_max %x : f32     =>     %k = add (flip_negative (bitcast %x)), %bias : i32
//                                       %m = bitcast (flip_negative (sub (reduce_max %k), %bias)) : f32
#include <algorithm>

#include "ir/rewriter.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

bool is_profitable_as_integer(const Function& function, const Op& op, const TargetFeatures& target) {
  if (op.code != Opcode::reduce_min && op.code != Opcode::reduce_max) return false;
  const DType dtype = function.dtype(op.result());
  return dtype == DType::float32 || (dtype == DType::float64 && target.has_int64_min_max);
}

class FloatRanker : public Rewriter {
 public:
  FloatRanker(const Function& function, const TargetFeatures& target)
      : Rewriter(function, Hoisting::off), target_(target) {}

 private:
  /// Negative floats decrease as their bits increase. This reverses their order, and is its own inverse.
  ValueId flip_negative(ValueId bits) {
    const DType dtype = builder().dtype(bits);
    const std::int64_t sign_bit = 8 * size_of(dtype) - 1;
    const ValueId sign = builder().apply(Opcode::shr, {bits, builder().integer(dtype, sign_bit)});
    const ValueId magnitude = builder().constant_bits(dtype, (std::uint64_t{1} << sign_bit) - 1);
    return builder().apply(Opcode::bit_xor, {bits, builder().apply(Opcode::bit_and, {sign, magnitude})});
  }

  void rewrite(const Op& op) override {
    if (!is_profitable_as_integer(old(), op, target_)) {
      clone(op);
      return;
    }
    builder().inherit_origin(op);
    const DType float_dtype = old().dtype(op.result());
    const DType rank_dtype = integer_dtype(size_of(float_dtype), true);
    const auto reduce = [&](ValueId ranks) {
      return builder().emit(op.code, {ranks}, {rank_dtype, old().shape(op.result())}, op.attributes);
    };
    const ValueId bits = builder().bitcast(get_mapped(op.operands[0]), rank_dtype);
    if (op.code == Opcode::reduce_max && old().get_producer(op.operands[0], Opcode::abs) != nullptr) {
      map(op.result(), builder().bitcast(reduce(bits), float_dtype));
      return;
    }
    // NaNs are ordered beyond both infinities. The bias wraps those at one end around to the end that is
    // selected.
    const std::int64_t nan_count =
        (std::int64_t{1} << FloatFormat::from_dtype(float_dtype).fraction_bits) - 1;
    const ValueId bias =
        builder().integer(rank_dtype, op.code == Opcode::reduce_max ? -nan_count : nan_count);
    const ValueId extremum = reduce(builder().apply(Opcode::add, {flip_negative(bits), bias}));
    map(op.result(),
        builder().bitcast(flip_negative(builder().apply(Opcode::sub, {extremum, bias})), float_dtype));
  }

  const TargetFeatures& target_;
};

}  // namespace

int rank_floats(Function& function, const Context& context) {
  const Op& nest = get_nest_op(function);
  if (!Nest::decode(nest.attributes).has_looped_reduction()) return 0;
  const auto rewrite_count =
      static_cast<int>(std::ranges::count_if(function[nest.regions[0]].ops, [&](OpId id) {
        return is_profitable_as_integer(function, function[id], context.target);
      }));
  if (rewrite_count > 0) function = FloatRanker(function, context.target).run();
  return rewrite_count;
}

}  // namespace fw::rewrites
