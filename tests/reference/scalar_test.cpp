#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <sstream>
#include <string>

#include "interpreter/reference.hpp"
#include "ir/builder.hpp"
#include "ir/evaluate.hpp"
#include "ir/text.hpp"

namespace fw::ir {
namespace {

// Each line is an operation, its operands' type, its operands, and then the result's type and value.
constexpr const char* cases = R"(
add i8 127 1 -> i8 -128
sub u64 0 1 -> u64 18446744073709551615
mul u16 65535 65535 -> u16 1
mul i64 -9223372036854775808 -1 -> i64 -9223372036854775808
neg i32 -2147483648 -> i32 -2147483648
neg u8 1 -> u8 255
neg f32 0 -> f32 -0
abs i8 -128 -> i8 -128
abs f64 -0 -> f64 0
floor_div i32 -7 2 -> i32 -4
floor_div i32 7 -2 -> i32 -4
floor_div i32 -8 2 -> i32 -4
floor_div i32 7 0 -> i32 0
floor_div i64 -9223372036854775808 -1 -> i64 -9223372036854775808
floor_div u8 200 255 -> u8 0
mod i32 -7 2 -> i32 1
mod i32 7 -2 -> i32 -1
mod i32 7 0 -> i32 0
mod i32 -2147483648 -1 -> i32 0
fmod i16 -7 2 -> i16 -1
floor_div f64 1 0.1 -> f64 9
floor_div f64 -1 inf -> f64 -1
floor_div f64 0 -3 -> f64 -0
floor_div f32 1 -0 -> f32 -inf
floor_div f32 inf 2 -> f32 nan
mod f64 -5.5 2 -> f64 0.5
mod f64 4 -2 -> f64 -0
mod f64 -1 inf -> f64 inf
mod f32 1 0 -> f32 nan
fmod f64 -5.5 2 -> f64 -1.5
gcd i32 -12 18 -> i32 6
gcd i8 -128 0 -> i8 -128
int_pow i32 -3 3 -> i32 -27
int_pow u8 3 6 -> u8 217
int_pow i64 0 0 -> i64 1
int_pow i8 1 -1 -> i8 fails
div f32 1 3 -> f32 0x3eaaaaab
sqrt f64 -0 -> f64 -0
sqrt f32 6.25 -> f32 2.5
floor f32 -0.5 -> f32 -1
ceil f64 -0.5 -> f64 -0
trunc f32 -1.5 -> f32 -1
rint f64 2.5 -> f64 2
rint f32 -0.5 -> f32 -0
copysign f32 3 -0 -> f32 -3
min f32 0 -0 -> f32 -0
min f32 -0 0 -> f32 -0
max f64 -0 0 -> f64 0
max f64 0 -0 -> f64 0
max f32 nan 1 -> f32 nan
min f32 1 nan -> f32 nan
fmax f32 nan 1 -> f32 1
fmin f64 1 nan -> f64 1
fmin f64 0 -0 -> f64 -0
min u32 4294967295 1 -> u32 1
and i8 -2 7 -> i8 6
xor bool true true -> bool false
not bool false -> bool true
not u8 1 -> u8 254
shl i8 1 7 -> i8 -128
shl i32 1 32 -> i32 0
shl i64 1 -1 -> i64 0
shr i8 -128 7 -> i8 -1
shr i16 -5 99 -> i16 -1
shr i16 5 -1 -> i16 0
shr u64 18446744073709551615 64 -> u64 0
popcount i8 -1 -> i8 8
eq f32 nan nan -> bool false
eq f64 0 -0 -> bool true
ne f32 nan nan -> bool true
lt u8 1 255 -> bool true
le i8 1 -1 -> bool false
cast f32 300 -> u8 255
cast f32 -1 -> u32 0
cast f64 -1.9 -> i8 -1
cast f32 2147483648 -> i32 2147483647
cast f64 -inf -> i64 -9223372036854775808
cast f64 1e19 -> u64 10000000000000000000
cast f64 nan -> i16 0
cast f32 nan -> bool true
cast f16 -0 -> bool false
cast i16 256 -> bool true
cast i32 -1 -> u16 65535
cast u64 18446744073709551615 -> f32 0x5f800000
cast i64 1152921573326323713 -> f32 0x5d800001
cast f64 1.00048828125000022 -> f16 0x3c01
cast f32 1.00048828125 -> f16 0x3c00
cast i32 65520 -> f16 inf
cast f16 0x0001 -> f64 5.9604644775390625e-8
cast f16 inf -> i32 2147483647
bitcast f32 1 -> u32 0x3f800000
narrow i64 255 -> u8 255
narrow i64 256 -> u8 fails
narrow i64 -128 -> i8 -128
narrow i64 -1 -> u64 fails
narrow u64 9223372036854775808 -> i64 fails
narrow u64 18446744073709551615 -> i8 fails
fma f32 0x3f800001 0x3f7ffffe -1 -> f32 0xa8800000
quotient i32 -7 2 -> i32 -3
mul_high i32 -1 1 -> i32 -1
mul_high u64 18446744073709551615 18446744073709551615 -> u64 18446744073709551614
leading_zeros i16 1 -> i16 15
leading_zeros u8 0 -> u8 8
exp f64 -740 -> f64 0x55
log10 f64 1e22 -> f64 22
cbrt f64 -27 -> f64 -3
pow f32 0 0 -> f32 1
gammaln f64 -inf -> f64 inf
gammaln f32 2 -> f32 0
scalar_pow f64 -inf 0.5 -> f64 nan
scalar_pow f32 -2 3 -> f32 -8
gamma f64 6 -> f64 120
digamma f64 0 -> f64 -inf
trigamma f32 -3 -> f32 inf
betaln f64 -1 1 -> f64 0
ndtri f64 0.5 -> f64 0
i0 f64 inf -> f64 nan
expit f64 -740 -> f64 0x55
expit f32 inf -> f32 1
logit f64 0x3fe0000000000001 -> f64 0x3cc0000000000000
logit f32 1 -> f32 inf
logit f32 2 -> f32 nan
logaddexp f64 -inf -inf -> f64 -inf
logaddexp f64 inf inf -> f64 inf
logaddexp f64 1000 0 -> f64 1000
logaddexp f32 1 nan -> f32 nan
logaddexp2 f64 3 3 -> f64 4
xlogy f64 0 0 -> f64 0
xlogy f64 0 nan -> f64 nan
)";

struct Element {
  DType dtype;
  std::uint64_t bits;
};

Element parse_element(const std::string& type, const std::string& literal) {
  const Function function = parse("%0 = constant " + literal + " : " + type);
  return {function.values[0].type.dtype, get_constant_bits(function.ops[0])};
}

std::string format_result(DType dtype, std::optional<std::uint64_t> bits) {
  if (!bits) return "fails";
  const std::array operands{*bits, *bits};
  const bool is_nan = dtype > DType::float16 && evaluate(Opcode::ne, dtype, DType::boolean, operands) == 1U;
  return is_nan ? "nan" : std::to_string(*bits);
}

/// Runs the operation on arrays of `length` elements, and returns the last element of the result.
std::optional<std::uint64_t> evaluate_with_reference(Opcode code, DType operand, DType result,
                                                     const std::vector<std::uint64_t>& bits,
                                                     std::int64_t length) {
  Builder builder;
  Values operands;
  for (const std::uint64_t operand_bits : bits) {
    operands.push_back(builder.broadcast_to(builder.constant_bits(operand, operand_bits), {length}));
  }
  const ValueId value = builder.emit(code, operands, {result, {length}});
  try {
    const Array array = interpreter::run_reference(builder.finish({value}), {}).front();
    std::uint64_t last = 0;
    std::memcpy(&last, static_cast<char*>(array.data) + (length - 1) * size_of(result), size_of(result));
    return last;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

TEST(ScalarSemantics, ScalarVectorAndRemainderLoopResultsMatch) {
  std::istringstream lines(cases + 1);
  for (std::string line; std::getline(lines, line);) {
    SCOPED_TRACE(line);
    std::istringstream tokens(line);
    std::string name;
    std::string type;
    std::string token;
    tokens >> name >> type;
    const Opcode code = find_opcode(name).value();
    DType operand{};
    std::vector<std::uint64_t> operands;
    while (tokens >> token && token != "->") {
      operand = parse_element(type, token).dtype;
      operands.push_back(parse_element(type, token).bits);
    }
    tokens >> type >> token;
    const auto [result, bits] = parse_element(type, token == "fails" ? "0" : token);
    const std::string expected = token == "fails" ? token : format_result(result, bits);

    EXPECT_EQ(format_result(result, evaluate(code, operand, result, operands)), expected);
    EXPECT_EQ(format_result(result, evaluate_with_reference(code, operand, result, operands, 64)), expected);
    EXPECT_EQ(format_result(result, evaluate_with_reference(code, operand, result, operands, 67)), expected);
  }
}

TEST(ScalarSemantics, LookupWrapsItsIndex) {
  const std::array<std::int64_t, 4> table{10, 11, 12, 13};
  EXPECT_EQ(evaluate(Opcode::lookup, DType::int8, DType::int32, std::array{std::uint64_t{0xff}}, table), 13U);
}

TEST(ScalarSemantics, ScalarFunctionsAreCallableByAddress) {
  void* remainder = const_cast<void*>(get_scalar_function(Opcode::mod, DType::float32));
  void* root = const_cast<void*>(get_scalar_function(Opcode::cbrt, DType::float64));
  EXPECT_EQ(reinterpret_cast<float (*)(float, float)>(remainder)(-5.5F, 2), 0.5F);
  EXPECT_EQ(reinterpret_cast<double (*)(double)>(root)(8), 2);
  EXPECT_THROW(get_scalar_function(Opcode::mod, DType::int32), Error);
}

}  // namespace
}  // namespace fw::ir
