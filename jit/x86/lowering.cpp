#include "jit/x86/lowering.hpp"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/Support/TargetSelect.h>

#include <cmath>
#include <string>
#include <utility>

#include "jit/arithmetic.hpp"

namespace fw::jit::x86 {
namespace {

using ir::Opcode;
using Predicate = llvm::CmpInst::Predicate;

/// Emits the pattern that LLVM selects as one MINPS or MAXPS. The result is `second` if the operands are
/// equal or either is NaN.
Value emit_compare_select(VectorBuilder& builder, bool is_max, Value first, Value second) {
  return builder.CreateSelect(
      builder.CreateFCmp(is_max ? Predicate::FCMP_OGT : Predicate::FCMP_OLT, first, second), first, second);
}

const llvm::ConstantFP* get_splat_constant(Value value) {
  auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  if (constant != nullptr && VectorBuilder::get_lane_count(value) != 0) constant = constant->getSplatValue();
  return llvm::dyn_cast_or_null<llvm::ConstantFP>(constant);
}

class X86Lowering final : public TargetLowering {
 public:
  void initialize_backend(std::vector<const char*>& llvm_options) const override {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    llvm_options.push_back("-x86-asm-syntax=intel");
  }

  // Without these, LLVM splits 512-bit vectors into 256-bit halves.
  void add_function_attributes(llvm::Function& function,
                               const target::TargetFeatures& features) const override {
    function.addFnAttr("prefer-vector-width", std::to_string(8 * features.vector_bytes));
    function.addFnAttr("min-legal-vector-width", std::to_string(8 * features.vector_bytes));
  }

  Value emit_permute(VectorBuilder& builder, Value source, Value indices) const override {
    const bool is_64_bit = VectorBuilder::get_bit_width(indices) == 64;
    if (indices->getType()->getPrimitiveSizeInBits() == 512) {
      return builder.CreateIntrinsic(
          is_64_bit ? llvm::Intrinsic::x86_avx512_permvar_di_512 : llvm::Intrinsic::x86_avx512_permvar_si_512,
          {source, indices});
    }
    llvm::Type* word_type = VectorBuilder::get_vector_type(builder.getInt32Ty(), 8);
    Value word_indices = indices;
    if (is_64_bit) {  // AVX2 permutes only 32-bit words: entry k is words 2k and 2k + 1
      Value even = builder.CreateShuffleVector(
          builder.CreateBitCast(builder.CreateAdd(indices, indices), word_type), {0, 0, 2, 2, 4, 4, 6, 6});
      word_indices = builder.CreateOr(even, builder.CreateAnd(builder.emit_lane_indices(32, 8), 1));
    }
    return builder.CreateBitCast(
        builder.CreateIntrinsic(llvm::Intrinsic::x86_avx2_permd,
                                {builder.CreateBitCast(source, word_type), word_indices}),
        indices->getType());
  }

  Value emit_float_min_max(VectorBuilder& builder, Opcode code, Value x, Value y) const override {
    const bool is_max = code == Opcode::max || code == Opcode::fmax;
    const bool skips_nan = code == Opcode::fmin || code == Opcode::fmax;
    if (get_splat_constant(x) != nullptr) std::swap(x, y);
    if (const llvm::ConstantFP* bound = get_splat_constant(y); bound != nullptr && !bound->isNaN()) {
      // Only zeros compare equal with different bits. `constant_wins_tie` is whether the result is then the
      // constant.
      const bool constant_wins_tie = bound->isNegative() != is_max;
      if (!bound->isZero() || constant_wins_tie == skips_nan)
        return skips_nan ? emit_compare_select(builder, is_max, x, y)
                         : emit_compare_select(builder, is_max, y, x);
      if (!skips_nan && is_max)
        return builder.CreateFAdd(emit_compare_select(builder, true, y, x), y);  // -0 + 0 is +0
    }
    if (skips_nan) {
      x = builder.CreateSelect(builder.CreateFCmpUNO(x, x), y, x);
      y = builder.CreateSelect(builder.CreateFCmpUNO(y, y), x, y);
    }
    // The two operand orders differ only for zeros and NaN, and the OR of their results is then -0 or a NaN.
    Value forward = builder.emit_bitcast_to_integer(emit_compare_select(builder, is_max, x, y));
    Value reverse = builder.emit_bitcast_to_integer(emit_compare_select(builder, is_max, y, x));
    Value merged = builder.CreateOr(forward, reverse);
    if (is_max) {
      Value sign = VectorBuilder::get_integer_constant(
          forward, std::uint64_t{1} << (VectorBuilder::get_bit_width(forward) - 1));
      merged = builder.CreateXor(merged, builder.CreateAnd(builder.CreateXor(forward, reverse), sign));
    }
    return builder.CreateBitCast(merged, x->getType());
  }

  // On vectors, llvm.fptosi.sat expands to many times as many instructions.
  Value emit_saturating_cast(VectorBuilder& builder, Value x, DType to) const override {
    const int digits = static_cast<int>(8 * size_of(to)) - (is_signed(to) ? 1 : 0);
    const double limit = std::ldexp(1.0, digits);
    Value without_nan = is_signed(to) ? builder.CreateSelect(builder.CreateFCmpORD(x, x), x,
                                                             VectorBuilder::get_float_constant(x, 0))
                                      : x;
    Value lower_clamped = emit_compare_select(
        builder, true, without_nan, VectorBuilder::get_float_constant(x, is_signed(to) ? -limit : 0));
    if (digits <= x->getType()->getScalarType()->getFPMantissaWidth()) {
      return emit_float_to_integer(
          builder,
          emit_compare_select(builder, false, lower_clamped, VectorBuilder::get_float_constant(x, limit - 1)),
          to);
    }
    Value result = emit_float_to_integer(builder, lower_clamped, to);
    return builder.CreateSelect(
        builder.CreateFCmpOLT(lower_clamped, VectorBuilder::get_float_constant(x, limit)), result,
        VectorBuilder::get_integer_constant(result, ~std::uint64_t{0} >> (64 - digits)));
  }

  // One PMULUDQ multiplies the even lanes and one the odd lanes. LLVM would widen and narrow all lanes.
  Value emit_mul_high_uint32(VectorBuilder& builder, Value x, Value y) const override {
    const unsigned lane_count = VectorBuilder::get_lane_count(x);
    llvm::Type* pair_type = VectorBuilder::get_vector_type(builder.getInt64Ty(), lane_count / 2);
    const auto emit_product = [&](unsigned shift) {
      const auto emit_half = [&](Value value) {
        return builder.CreateAnd(builder.CreateLShr(builder.CreateBitCast(value, pair_type), shift),
                                 0xffffffff);
      };
      Value first = emit_half(x);
      return builder.CreateBitCast(builder.CreateMul(first, emit_half(y)), x->getType());
    };
    llvm::SmallVector<int, 64> shuffle_mask;
    for (unsigned lane = 0; lane < lane_count; ++lane)
      shuffle_mask.push_back(lane % 2 == 0 ? lane + 1 : lane_count + lane);
    Value even = emit_product(0);
    return builder.CreateShuffleVector(even, emit_product(32), shuffle_mask);
  }
};

constexpr X86Lowering lowering;

}  // namespace

const TargetLowering& get_lowering() { return lowering; }

}  // namespace fw::jit::x86
