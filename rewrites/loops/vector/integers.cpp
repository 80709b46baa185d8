#include "rewrites/loops/vector/integers.hpp"

#include <bit>

namespace fw::rewrites {
namespace {

using namespace ir;

class IntegerExpander {
 public:
  IntegerExpander(VectorEmitter& emitter, DType dtype)
      : emitter_(emitter),
        dtype_(dtype),
        unsigned_dtype_(integer_dtype(size_of(dtype), false)),
        bit_width_(8 * size_of(dtype)) {}

  // For a negative divisor, floor(n / d) = ~floor((n - 1) / |d|); for a negative n, floor(n / d) = ~(~n / d).
  Term expand_floor_div(Term n, Term d) {
    if (!is_signed(dtype_)) return mask_zero_divisor(d, divide_unsigned(n, make_nonzero(d)));
    if (is_positive_constant(d)) {
      if (const std::uint64_t bits = get_constant_or_zero(d); std::has_single_bit(bits))
        return n >> std::countr_zero(bits);
      const Term sign = emit_sign_mask(n);
      return from_unsigned(divide_unsigned(to_unsigned(n ^ sign), emit_magnitude(d))) ^ sign;
    }
    const Term divisor_sign = emit_sign_mask(d);
    const Term dividend_sign = where(n < -divisor_sign, make_constant(-1, n), 0);
    const Term unsigned_quotient =
        divide_unsigned(to_unsigned((n + divisor_sign) ^ dividend_sign), make_nonzero(emit_magnitude(d)));
    return mask_zero_divisor(d, from_unsigned(unsigned_quotient) ^ dividend_sign ^ divisor_sign);
  }

  Term expand_mod(Term n, Term d) {
    if (is_positive_constant(d) && std::has_single_bit(get_constant_or_zero(d)))
      return n & (get_constant_or_zero(d) - 1);
    return mask_zero_divisor(d, n - dsl::apply_op(Opcode::mul, {expand_floor_div(n, d), d}));
  }

  Term expand_fmod(Term n, Term d) {
    const Term remainder = from_unsigned(
        IntegerExpander(emitter_, unsigned_dtype_).expand_mod(emit_magnitude(n), emit_magnitude(d)));
    return is_signed(dtype_) ? (remainder ^ emit_sign_mask(n)) - emit_sign_mask(n) : remainder;
  }

  Term expand_gcd(Term a, Term b) {
    const Terms final_state =
        emit_while_nonzero({emit_magnitude(b), emit_magnitude(a)}, [&](const Terms& state) {
          return Terms{IntegerExpander(emitter_, unsigned_dtype_).expand_mod(state[1], state[0]), state[0]};
        });
    return from_unsigned(final_state[1]);
  }

  /// Exponentiation by squaring. `exponent` is not negative.
  Term expand_int_pow(Term base, Term exponent) {
    const Terms final_state =
        emit_while_nonzero({to_unsigned(exponent), base, make_constant(1, base)}, [&](const Terms& state) {
          const Term is_odd = equal(state[0] & 1, 1);
          return Terms{state[0] >> 1, state[1] * state[1], where(is_odd, state[2] * state[1], state[2])};
        });
    return final_state[2];
  }

 private:
  static std::uint64_t get_constant_or_zero(Term value) { return value.get_constant_bits().value_or(0); }
  static bool is_nonzero_constant(Term value) { return get_constant_or_zero(value) != 0; }
  [[nodiscard]] bool is_positive_constant(Term value) const {
    return is_nonzero_constant(value) &&
           (!is_signed(dtype_) || get_constant_or_zero(value) >> (bit_width_ - 1) == 0);
  }

  [[nodiscard]] Term from_unsigned(Term value) const { return bitcast(value, dtype_); }
  [[nodiscard]] Term to_unsigned(Term value) const { return bitcast(value, unsigned_dtype_); }
  [[nodiscard]] Term emit_sign_mask(Term value) const { return value >> (bit_width_ - 1); }

  /// The absolute value, in the unsigned dtype.
  Term emit_magnitude(Term value) {
    if (!is_signed(dtype_)) return value;
    if (!is_nonzero_constant(value)) return to_unsigned(abs(value));
    const std::uint64_t bits = get_constant_or_zero(value);
    return emitter_.emit_constant_bits(unsigned_dtype_, is_positive_constant(value) ? bits : -bits);
  }

  static Term make_nonzero(Term d) { return is_nonzero_constant(d) ? d : max(d, 1); }

  /// `result`, or 0 where `d` is 0.
  static Term mask_zero_divisor(Term d, Term result) {
    return is_nonzero_constant(d) ? result : result & where(equal(d, 0), make_constant(0, d), -1);
  }

  /// `d` is not 0. If `dtype_` is signed, `n` is at most 2**(bit_width_ - 1).
  Term divide_unsigned(Term n, Term d) {
    if (is_nonzero_constant(d) && !std::has_single_bit(get_constant_or_zero(d)) && !n.get_shape().empty()) {
      if (is_signed(dtype_)) return divide_by_constant(n, get_constant_or_zero(d));
      if (bit_width_ == 64) return divide_by_uniform(n, d);
    }
    // LLVM itself converts division by any other constant into a multiplication.
    const bool is_uniform = d.get_shape().empty();
    if (is_nonzero_constant(d) || (is_uniform && n.get_shape().empty())) return quotient(n, d);
    if (is_uniform) return divide_by_uniform(n, d);
    // If `n` has fewer bits than the significand, the quotient never rounds up to the next integer.
    const DType float_dtype = bit_width_ <= 16 ? DType::float32 : DType::float64;
    const Term float_dividend = cast(n, float_dtype);
    const Term truncated =
        convert(Opcode::cast_in_range, float_dividend / cast(d, float_dtype), unsigned_dtype_);
    if (bit_width_ < 64) return truncated;
    const Term needs_scalar_division = n > (std::int64_t{1} << 52) - 1;
    return emitter_.emit_if(
        needs_scalar_division, [&] { return Terms{quotient(n, d)}; }, [&] { return Terms{truncated}; },
        true)[0];
  }

  /// Because `n` is at most 2**(bit_width_ - 1), the rounded-up reciprocal fits the dtype and needs no
  /// correction.
  [[nodiscard]] Term divide_by_constant(Term n, std::uint64_t d) const {
    const auto floor_log2 = static_cast<std::int64_t>(std::bit_width(d)) - 1;
    const auto multiplier =
        static_cast<std::uint64_t>((static_cast<__uint128_t>(1) << (bit_width_ + floor_log2)) / d + 1);
    return mul_high(n, multiplier) >> floor_log2;
  }

  /// Granlund and Montgomery's division by an invariant integer. All but the last two lines are
  /// loop-invariant.
  [[nodiscard]] Term divide_by_uniform(Term n, Term d) const {
    const Term divisor = cast(d, DType::uint64);
    const Term ceil_log2 = 64 - dsl::apply_op(Opcode::leading_zeros, {divisor - 1});
    const Term fraction = dsl::apply_op(Opcode::wide_quotient, {(1 << ceil_log2) - divisor, divisor});
    const Term multiplier = cast((fraction >> (64 - bit_width_)) + 1, unsigned_dtype_);
    const Term first_shift = min(ceil_log2, 1);
    const auto shift_right = [&](Term value, Term count) { return value >> cast(count, unsigned_dtype_); };
    const Term high = mul_high(n, multiplier);
    return shift_right(high + shift_right(n - high, first_shift), ceil_log2 - first_shift);
  }

  /// Applies `emit_step` to the state until its first value is 0.
  Terms emit_while_nonzero(const Terms& initial, const std::function<Terms(const Terms&)>& emit_step) {
    Shape shape;
    for (const Term& value : initial) shape = value.get_shape().empty() ? shape : value.get_shape();
    std::vector<Type> types;
    for (const Term& value : initial) types.push_back({value.get_dtype(), shape});
    return emitter_.emit_while(not_equal(initial[0], 0), initial, types, [&](const Terms& state) {
      Terms next = emit_step(state);
      next.insert(next.begin(), not_equal(next[0], 0));
      return next;
    });
  }

  VectorEmitter& emitter_;
  DType dtype_;
  DType unsigned_dtype_;
  std::int64_t bit_width_;
};

}  // namespace

Term expand_integer_op(VectorEmitter& emitter, Opcode code, Term a, Term b) {
  IntegerExpander expander(emitter, a.get_dtype());
  switch (code) {
    case Opcode::floor_div: return expander.expand_floor_div(a, b);
    case Opcode::mod: return expander.expand_mod(a, b);
    case Opcode::fmod: return expander.expand_fmod(a, b);
    case Opcode::gcd: return expander.expand_gcd(a, b);
    default: return expander.expand_int_pow(a, b);
  }
}

}  // namespace fw::rewrites
