#include "jit/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace fw::jit {
namespace {

using ir::Opcode;
using Predicate = llvm::CmpInst::Predicate;
namespace intrinsic = llvm::Intrinsic;

Value emit_float_arithmetic(VectorBuilder& builder, Opcode code, std::span<const Value> operands) {
  Value x = operands.front();
  Value y = operands.back();
  switch (code) {
    case Opcode::add: return builder.CreateFAdd(x, y);
    case Opcode::sub: return builder.CreateFSub(x, y);
    case Opcode::mul: return builder.CreateFMul(x, y);
    // The fence hides the divisor from LLVM 22, which would fold the division into a select between 1 and 0,
    // and can then fold 0 / 0 to 0.
    case Opcode::div: return builder.CreateFDiv(x, builder.CreateArithmeticFence(y, y->getType()));
    case Opcode::neg: return builder.CreateFNeg(x);
    case Opcode::abs: return builder.CreateUnaryIntrinsic(intrinsic::fabs, x);
    case Opcode::sqrt: return builder.CreateUnaryIntrinsic(intrinsic::sqrt, x);
    case Opcode::floor: return builder.CreateUnaryIntrinsic(intrinsic::floor, x);
    case Opcode::ceil: return builder.CreateUnaryIntrinsic(intrinsic::ceil, x);
    case Opcode::trunc: return builder.CreateUnaryIntrinsic(intrinsic::trunc, x);
    case Opcode::rint: return builder.CreateUnaryIntrinsic(intrinsic::roundeven, x);
    case Opcode::copysign: return builder.CreateBinaryIntrinsic(intrinsic::copysign, x, y);
    case Opcode::fma: return builder.CreateIntrinsic(intrinsic::fma, {x->getType()}, {x, operands[1], y});
    case Opcode::min:
    case Opcode::max:
    case Opcode::fmin:
    case Opcode::fmax: return builder.get_lowering().emit_float_min_max(builder, code, x, y);
    default: ir::throw_internal_error(std::string(ir::get_op_info(code).name) + " was not expanded");
  }
}

Value emit_shift(VectorBuilder& builder, Opcode code, bool is_signed_type, Value x, Value count) {
  Value max_count = VectorBuilder::get_integer_constant(x, VectorBuilder::get_bit_width(x) - 1);
  Value in_range = builder.CreateICmpULE(count, max_count);
  if (code == Opcode::shr && is_signed_type)
    return builder.CreateAShr(x, builder.CreateSelect(in_range, count, max_count));
  if (const auto* constant = llvm::dyn_cast<llvm::Constant>(in_range);
      constant != nullptr && constant->isAllOnesValue()) {
    return code == Opcode::shl ? builder.CreateShl(x, count) : builder.CreateLShr(x, count);
  }
  return builder.CreateSelect(
      in_range, code == Opcode::shl ? builder.CreateShl(x, count) : builder.CreateLShr(x, count),
      VectorBuilder::get_integer_constant(x, 0));
}

/// Multiplies 32-bit halves. No target has a vector instruction for this, and LLVM would scalarise it.
Value emit_mul_high_uint64(VectorBuilder& builder, Value x, Value y) {
  const auto emit_low = [&](Value value) { return builder.CreateAnd(value, 0xffffffff); };
  const auto emit_high = [&](Value value) { return builder.CreateLShr(value, 32); };
  Value carry = emit_high(builder.CreateMul(emit_low(x), emit_low(y)));
  Value first = builder.CreateAdd(builder.CreateMul(emit_high(x), emit_low(y)), carry);
  Value second = builder.CreateAdd(builder.CreateMul(emit_low(x), emit_high(y)), emit_low(first));
  return builder.CreateAdd(builder.CreateAdd(builder.CreateMul(emit_high(x), emit_high(y)), emit_high(first)),
                           emit_high(second));
}

Value emit_integer_arithmetic(VectorBuilder& builder, Opcode code, bool is_signed_type, Value x, Value y) {
  switch (code) {
    case Opcode::add: return builder.CreateAdd(x, y);
    case Opcode::sub: return builder.CreateSub(x, y);
    case Opcode::mul: return builder.CreateMul(x, y);
    case Opcode::quotient: return is_signed_type ? builder.CreateSDiv(x, y) : builder.CreateUDiv(x, y);
    case Opcode::wide_quotient: return builder.emit_call(get_wide_quotient_symbol(), x->getType(), {x, y});
    case Opcode::neg: return builder.CreateNeg(x);
    case Opcode::abs:
      return is_signed_type ? builder.CreateBinaryIntrinsic(intrinsic::abs, x, builder.getFalse()) : x;
    case Opcode::min:
      return builder.CreateBinaryIntrinsic(is_signed_type ? intrinsic::smin : intrinsic::umin, x, y);
    case Opcode::max:
      return builder.CreateBinaryIntrinsic(is_signed_type ? intrinsic::smax : intrinsic::umax, x, y);
    case Opcode::bit_and: return builder.CreateAnd(x, y);
    case Opcode::bit_or: return builder.CreateOr(x, y);
    case Opcode::bit_xor: return builder.CreateXor(x, y);
    case Opcode::bit_not: return builder.CreateNot(x);
    case Opcode::shl:
    case Opcode::shr: return emit_shift(builder, code, is_signed_type, x, y);
    case Opcode::popcount: return builder.CreateUnaryIntrinsic(intrinsic::ctpop, x);
    case Opcode::leading_zeros: return builder.CreateBinaryIntrinsic(intrinsic::ctlz, x, builder.getFalse());
    case Opcode::mul_high: {
      if (!is_signed_type && VectorBuilder::get_bit_width(x) == 64 && VectorBuilder::get_lane_count(x) != 0)
        return emit_mul_high_uint64(builder, x, y);
      if (!is_signed_type && VectorBuilder::get_bit_width(x) == 32 && VectorBuilder::get_lane_count(x) != 0)
        return builder.get_lowering().emit_mul_high_uint32(builder, x, y);
      llvm::Type* wide_type = builder.get_integer_type_like(x, 2 * VectorBuilder::get_bit_width(x));
      Value wide = builder.CreateIntCast(x, wide_type, is_signed_type);
      Value product = builder.CreateMul(wide, builder.CreateIntCast(y, wide_type, is_signed_type));
      return builder.CreateTrunc(builder.CreateLShr(product, VectorBuilder::get_bit_width(x)), x->getType());
    }
    default:
      ir::throw_internal_error(std::string(ir::get_op_info(code).name) + " of integers was not expanded");
  }
}

Value emit_comparison(VectorBuilder& builder, Opcode code, DType dtype, Value x, Value y) {
  if (dtype == DType::boolean)
    return code == Opcode::ne ? builder.CreateXor(x, y) : builder.CreateNot(builder.CreateXor(x, y));
  const auto emit_for_dtype = [&](Predicate float_predicate, Predicate signed_predicate,
                                  Predicate unsigned_predicate) {
    return builder.emit_predicate_to_mask(builder.CreateCmp(is_float(dtype)    ? float_predicate
                                                            : is_signed(dtype) ? signed_predicate
                                                                               : unsigned_predicate,
                                                            x, y),
                                          VectorBuilder::get_bit_width(x));
  };
  switch (code) {
    case Opcode::eq: return emit_for_dtype(Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ);
    case Opcode::ne: return emit_for_dtype(Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE);
    case Opcode::lt: return emit_for_dtype(Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT);
    default: return emit_for_dtype(Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE);
  }
}

/// Whether `value` is a vector, and the target cannot convert vectors between 64-bit integers and floats.
bool lacks_int64_conversion(const VectorBuilder& builder, Value value) {
  return VectorBuilder::get_lane_count(value) != 0 && !builder.get_features().has_int64_conversion;
}

Value emit_integer_to_float(VectorBuilder& builder, Value x, DType from, llvm::Type* result) {
  if (size_of(from) < 4)
    return builder.CreateSIToFP(
        builder.CreateIntCast(x, builder.get_integer_type_like(x, 32), is_signed(from)), result);
  if (!is_signed(from)) return builder.CreateUIToFP(x, result);
  if (from != DType::int64 || !result->getScalarType()->isDoubleTy() || !lacks_int64_conversion(builder, x))
    return builder.CreateSIToFP(x, result);
  // Each half becomes the low bits of a double; only the last addition rounds.
  Value high =
      builder.CreateBitCast(builder.CreateXor(builder.CreateLShr(x, 32), 0x4530000080000000), result);
  Value low =
      builder.CreateBitCast(builder.CreateOr(builder.CreateAnd(x, 0xffffffff), 0x4330000000000000), result);
  return builder.CreateFAdd(
      builder.CreateFSub(high, VectorBuilder::get_float_constant(high, 0x1p84 + 0x1p63 + 0x1p52)), low);
}

/// Converts float64 to float32, rounding to odd, so that a second rounding to half precision equals a single
/// rounding.
Value emit_round_to_odd(VectorBuilder& builder, Value x) {
  Value nearest = builder.CreateFPTrunc(
      x, VectorBuilder::get_vector_type(builder.getFloatTy(), VectorBuilder::get_lane_count(x)));
  Value rounded_magnitude =
      builder.CreateUnaryIntrinsic(intrinsic::fabs, builder.CreateFPExt(nearest, x->getType()));
  Value exact_magnitude = builder.CreateUnaryIntrinsic(intrinsic::fabs, x);
  Value bits = builder.emit_bitcast_to_integer(nearest);
  bits = builder.CreateAdd(
      bits, builder.CreateSExt(builder.CreateFCmpOGT(rounded_magnitude, exact_magnitude), bits->getType()));
  return builder.CreateBitCast(
      builder.CreateOr(bits, builder.CreateZExt(builder.CreateFCmpONE(rounded_magnitude, exact_magnitude),
                                                bits->getType())),
      nearest->getType());
}

/// Rounds the 64-bit integer `x` to odd at bit 11 if it exceeds 2**53, so that a float64 represents it.
Value emit_round_integer_to_odd(VectorBuilder& builder, Value x, bool is_signed_type) {
  Value low_bits = VectorBuilder::get_integer_constant(x, 0x7ff);
  Value rounded =
      builder.CreateAnd(builder.CreateOr(x, builder.CreateAdd(builder.CreateAnd(x, low_bits), low_bits)),
                        builder.CreateNot(low_bits));
  Value magnitude = emit_integer_arithmetic(builder, Opcode::abs, is_signed_type, x, x);
  return builder.CreateSelect(
      builder.CreateICmpULT(magnitude, VectorBuilder::get_integer_constant(x, 1ULL << 53U)), x, rounded);
}

/// Rounds the float32 `x` to its upper 16 bits, with ties to even. With `has_short_nans`, any NaN in `x` is
/// quiet and has only zeros in its lower 16 bits.
Value emit_round_to_bfloat16(VectorBuilder& builder, Value x, bool has_short_nans = false) {
  Value bits = builder.emit_bitcast_to_integer(x);
  Value increment = builder.CreateAdd(builder.CreateAnd(builder.CreateLShr(bits, 16), 1),
                                      VectorBuilder::get_integer_constant(bits, 0x7fff));
  Value rounded = builder.CreateAdd(bits, increment);
  // The carry could turn another NaN into an infinity or a zero.
  if (!has_short_nans)
    rounded = builder.CreateSelect(builder.CreateFCmpUNO(x, x), builder.CreateOr(bits, 0x40'0000), rounded);
  return builder.CreateTrunc(builder.CreateLShr(rounded, 16), builder.get_integer_type_like(x, 16));
}

/// Returns the bits of the bfloat16 `value` as a float32. A value that was just rounded stays in 32-bit
/// lanes.
Value emit_bfloat16_bits(VectorBuilder& builder, Value value) {
  llvm::Type* wide_type = builder.get_integer_type_like(value, 32);
  const auto* truncation = llvm::dyn_cast<llvm::TruncInst>(value);
  const auto* shift =
      truncation != nullptr ? llvm::dyn_cast<llvm::LShrOperator>(truncation->getOperand(0)) : nullptr;
  if (shift != nullptr && shift->getOperand(1) == llvm::ConstantInt::get(wide_type, 16))
    return builder.CreateAnd(shift->getOperand(0), 0xffff'0000);
  return builder.CreateShl(builder.CreateZExt(value, wide_type), 16);
}

/// Whether the float32 `value` is arithmetic on bfloat16 values. A NaN is then the default one, or an
/// operand's.
bool is_bfloat16_arithmetic(const ir::Function& function, ir::ValueId value) {
  const ir::Op* op = function.get_producer(value);
  if (op == nullptr || function.dtype(value) != DType::float32 ||
      !std::ranges::contains(std::array{Opcode::add, Opcode::sub, Opcode::mul, Opcode::div, Opcode::sqrt},
                             op->code))
    return false;
  return std::ranges::all_of(op->operands, [&](ir::ValueId operand) {
    if (const auto bits = function.constant_bits(operand)) return (*bits & 0xffffU) == 0;
    const ir::Op* cast = function.get_producer(operand, Opcode::cast);
    return cast != nullptr && function.dtype(cast->operands[0]) == DType::bfloat16;
  });
}

}  // namespace

Value emit_float_to_integer(VectorBuilder& builder, Value x, DType to) {
  llvm::Type* result = builder.get_integer_type_like(x, 8 * size_of(to));
  if (size_of(to) < 4 || to == DType::int32)
    return builder.CreateTrunc(builder.CreateFPToSI(x, builder.get_integer_type_like(x, 32)), result);
  if (size_of(to) == 4 || !lacks_int64_conversion(builder, x))
    return is_signed(to) ? builder.CreateFPToSI(x, result) : builder.CreateFPToUI(x, result);
  // Each half is an integer below 2**51, so adding 1.5 * 2**52 leaves it in the low bits of the mantissa.
  Value truncated = builder.CreateFPExt(
      builder.CreateUnaryIntrinsic(intrinsic::trunc, x),
      VectorBuilder::get_vector_type(builder.getDoubleTy(), VectorBuilder::get_lane_count(x)));
  const auto emit_fma = [&](Value p, double q, Value r) {
    return builder.CreateIntrinsic(intrinsic::fma, {p->getType()},
                                   {p, VectorBuilder::get_float_constant(p, q), r});
  };
  Value magic = VectorBuilder::get_float_constant(truncated, 0x1.8p52);
  Value high = emit_fma(truncated, 0x1p-32, magic);
  Value low = builder.CreateFAdd(emit_fma(builder.CreateFSub(high, magic), -0x1p32, truncated), magic);
  Value upper = builder.CreateShl(builder.emit_bitcast_to_integer(high), 32);
  return builder.CreateAdd(
      upper, builder.CreateSub(builder.emit_bitcast_to_integer(low), builder.emit_bitcast_to_integer(magic)));
}

Value emit_conversion(VectorBuilder& builder, Value value, DType from, DType to, bool saturate) {
  if (from == to) return value;
  const unsigned lane_count = VectorBuilder::get_lane_count(value);
  llvm::Type* result = VectorBuilder::get_vector_type(builder.get_element_type(to), lane_count);
  llvm::Type* half_type = VectorBuilder::get_vector_type(builder.getHalfTy(), lane_count);
  if (from == DType::float16) {
    Value widened = builder.CreateFPExt(builder.CreateBitCast(value, half_type),
                                        VectorBuilder::get_vector_type(builder.getFloatTy(), lane_count));
    // Without the fence, LLVM would fold both conversions into one that needs a library call.
    return emit_conversion(
        builder, to == DType::float32 ? widened : builder.CreateArithmeticFence(widened, widened->getType()),
        DType::float32, to, saturate);
  }
  if (from == DType::bfloat16) {
    Value bits = emit_bfloat16_bits(builder, value);
    return emit_conversion(
        builder,
        builder.CreateBitCast(bits, VectorBuilder::get_vector_type(builder.getFloatTy(), lane_count)),
        DType::float32, to, saturate);
  }
  if (to == DType::bfloat16) {
    const DType source = from == DType::float32 || size_of(from) < 4 ? DType::float32 : DType::float64;
    if (is_integer(from) && size_of(from) == 8)
      value = emit_round_integer_to_odd(builder, value, is_signed(from));
    Value real = emit_conversion(builder, value, from, source, saturate);
    return emit_round_to_bfloat16(builder,
                                  source == DType::float32 ? real : emit_round_to_odd(builder, real));
  }
  if (to == DType::float16) {
    Value as_float32 = from == DType::float64
                           ? emit_round_to_odd(builder, value)
                           : emit_conversion(builder, value, from, DType::float32, saturate);
    return builder.CreateBitCast(builder.CreateFPTrunc(as_float32, half_type), result);
  }
  if (to == DType::boolean)
    return emit_comparison(builder, Opcode::ne, from, value, llvm::Constant::getNullValue(value->getType()));
  if (from == DType::boolean) {
    Value one = is_float(to) ? llvm::ConstantFP::get(result, 1) : llvm::ConstantInt::get(result, 1);
    return builder.CreateSelect(builder.emit_mask_to_predicate(value), one,
                                llvm::Constant::getNullValue(result));
  }
  if (is_integer(from))
    return is_integer(to) ? builder.CreateIntCast(value, result, is_signed(from))
                          : emit_integer_to_float(builder, value, from, result);
  if (is_float(to)) return builder.CreateFPCast(value, result);
  return saturate ? builder.get_lowering().emit_saturating_cast(builder, value, to)
                  : builder.CreateFreeze(emit_float_to_integer(builder, value, to));
}

Value emit_elementwise(VectorBuilder& builder, const ir::Function& function, const ir::Op& op,
                       std::span<const Value> operands) {
  const DType dtype = function.dtype(op.operands.back());
  const DType result = function.dtype(op.result());
  Value x = operands.front();
  if (op.code == Opcode::cast && result == DType::bfloat16 &&
      is_bfloat16_arithmetic(function, op.operands[0]))
    return emit_round_to_bfloat16(builder, x, /*has_short_nans=*/true);
  if (op.code == Opcode::cast || op.code == Opcode::cast_in_range)
    return emit_conversion(builder, x, dtype, result, op.code == Opcode::cast);
  if (op.code == Opcode::bitcast)
    return builder.CreateBitCast(x, VectorBuilder::get_vector_type(builder.get_element_type(result),
                                                                   VectorBuilder::get_lane_count(x)));
  if (ir::get_op_info(op.code).kind == ir::OpKind::comparison)
    return emit_comparison(builder, op.code, dtype, x, operands.back());
  if (is_float(dtype)) return emit_float_arithmetic(builder, op.code, operands);
  return emit_integer_arithmetic(builder, op.code, is_signed(dtype), x, operands.back());
}

}  // namespace fw::jit
