#include "ir/evaluate.hpp"

#include <cstring>

#include "ir/complex_math.hpp"
#include "ir/scalar.hpp"

namespace fw::ir {
namespace {

using Bits = std::uint64_t;

template <class T>
T from_bits(Bits bits) {
  if constexpr (std::is_same_v<T, bool>) return bits != 0;
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
Bits to_bits(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

Bits cast_bits(Bits bits, DType from, DType to) {
  return scalar::dispatch_dtype(from, [&]<class From>(From) {
    return scalar::dispatch_dtype(
        to, [&]<class To>(To) { return to_bits(scalar::cast<To>(from_bits<From>(bits))); });
  });
}

bool is_negative(Bits bits, DType dtype) {
  return is_signed(dtype) && (bits >> (8 * size_of(dtype) - 1)) != 0;
}

std::optional<Bits> narrow_bits(Bits bits, DType from, DType to) {
  const Bits narrowed = cast_bits(bits, from, to);
  const bool is_exact =
      cast_bits(narrowed, to, from) == bits && is_negative(narrowed, to) == is_negative(bits, from);
  return is_exact ? std::optional(narrowed) : std::nullopt;
}

template <Opcode code, class T>
Bits apply_to_bits(Bits a, Bits b, Bits c) {
  return to_bits(scalar::apply<code>(from_bits<T>(a), from_bits<T>(b), from_bits<T>(c)));
}

Bits apply_operation(Opcode code, DType dtype, std::span<const Bits> operands) {
  const auto function = scalar::dispatch_operation(
      code, dtype, []<Opcode static_code, class T>() { return &apply_to_bits<static_code, T>; });
  return function(operands[0], operands.size() > 1 ? operands[1] : 0, operands.size() > 2 ? operands[2] : 0);
}

template <Opcode code, class... Operands>
auto call_operation(Operands... operands) {
  return scalar::apply<code>(operands...);
}

template <Opcode code, class T>
const void* get_function_address() {
  if constexpr (!scalar::Real<T> || (get_op_info(code).kind != OpKind::math && code != Opcode::fmod &&
                                     code != Opcode::mod && code != Opcode::floor_div)) {
    return nullptr;
  } else if constexpr (get_op_info(code).operands == 1) {
    return reinterpret_cast<const void*>(&call_operation<code, T>);
  } else {
    return reinterpret_cast<const void*>(&call_operation<code, T, T>);
  }
}

}  // namespace

std::optional<std::uint64_t> evaluate(Opcode code, DType operand, DType result,
                                      std::span<const std::uint64_t> operands,
                                      std::span<const std::int64_t> attributes) {
  switch (code) {
    case Opcode::where: return operands[0] != 0 ? operands[1] : operands[2];
    case Opcode::check: return operands[0] != 0 ? std::nullopt : std::optional(operands[1]);
    case Opcode::wrap_index: {
      const auto length = static_cast<Bits>(attributes[0]);
      const Bits wrapped = operands[0] + (is_negative(operands[0], operand) ? length : 0);
      return wrapped < length ? std::optional(wrapped) : std::nullopt;
    }
    case Opcode::copy:
    case Opcode::bitcast: return operands[0];
    case Opcode::cast:
    case Opcode::cast_in_range: return cast_bits(operands[0], operand, result);
    case Opcode::narrow: return narrow_bits(operands[0], operand, result);
    case Opcode::lookup:
      return static_cast<Bits>(
          attributes[cast_bits(operands[0], operand, DType::uint64) % attributes.size()]);
    case Opcode::real:
    case Opcode::imag: return std::nullopt;  // a complex element may not fit in `Bits`
    case Opcode::complex_math:
      return evaluate_complex_math(static_cast<Opcode>(attributes[0]), attributes[1], operand, operands);
    case Opcode::scalar_call: return apply_operation(static_cast<Opcode>(attributes[0]), operand, operands);
    case Opcode::int_pow:
      if (is_negative(operands[1], operand)) return std::nullopt;
      [[fallthrough]];
    default: return apply_operation(code, operand, operands);
  }
}

const void* get_scalar_function(Opcode code, DType dtype) {
  const void* address = scalar::dispatch_operation(
      code, dtype, []<Opcode static_code, class T>() { return get_function_address<static_code, T>(); });
  if (address == nullptr)
    throw_internal_error("no scalar function for " + std::string(get_op_info(code).name) + " of " +
                         std::string(name_of(dtype)));
  return address;
}

}  // namespace fw::ir
