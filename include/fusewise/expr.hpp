#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "fusewise/types.hpp"

namespace fw {

namespace frontend {
struct Expression;
}

/// A formula built in C++, with the same semantics as its text form. It is immutable and copies share it, so
/// an `Expr` that is used twice is computed once. `fw::compile` reports any errors.
class FUSEWISE_API Expr {
 public:
  /// A literal, which is a weak scalar.
  template <detail::WeakNumber T>
  Expr(T number) : Expr(literal(widen_number(number))) {}
  /// A `std::complex`, which is a weak scalar like Python's `complex`.
  template <detail::ComplexElement T>
  Expr(const T& number) : Expr(literal(number.real(), number.imag())) {}
  /// A dtype, for a function that takes one.
  Expr(DType dtype);
  /// Python's `None`: an omitted argument, or a new axis in a subscript.
  Expr(std::nullopt_t none);
  /// A string, for an option such as the mode of `pad`.
  Expr(const char* text);
  explicit Expr(std::shared_ptr<frontend::Expression> expression) : expression_(std::move(expression)) {}

  /// `x[key]`, where the key is an integer, an integer array, a `slice`, `newaxis` or `ellipsis()`.
  Expr operator[](const Expr& key) const;
#ifdef __cpp_multidimensional_subscript
  /// `x[a, b, ...]`, with one key for each axis.
  template <class... Keys>
    requires(sizeof...(Keys) > 1)
  Expr operator[](const Keys&... keys) const {
    return subscript({Expr(keys)...});
  }
#endif
  /// The same as `x[a, b, ...]`, and also available in C++20.
  template <class... Keys>
  Expr operator()(const Keys&... keys) const {
    return subscript({Expr(keys)...});
  }

  [[nodiscard]] const frontend::Expression& expression() const { return *expression_; }

 private:
  template <detail::WeakNumber T>
  static auto widen_number(T number) {
    using Integer = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    using Number = std::conditional_t<std::is_integral_v<T>, Integer, double>;
    return static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, Number>>(number);
  }
  static Expr literal(bool number);
  static Expr literal(std::int64_t number);
  static Expr literal(std::uint64_t number);
  static Expr literal(double number);
  static Expr literal(double real, double imag);
  [[nodiscard]] Expr subscript(std::vector<Expr> keys) const;

  std::shared_ptr<frontend::Expression> expression_;
};

/// Calls with equal `name` refer to the same input.
FUSEWISE_API Expr input(std::string_view name);

/// Any function of docs/functions.md by its NumPy name, as in `call("var", {x}, {{"ddof", 1}})`. A function
/// that updates an array, such as `putmask` or one that is given `out`, returns the new array and modifies
/// nothing.
FUSEWISE_API Expr call(std::string_view function, std::vector<Expr> arguments,
                       const std::vector<std::pair<std::string_view, Expr>>& keywords = {});
/// A copy of `array` after `array[key] = value`. A key for several axes is a `tuple`.
FUSEWISE_API Expr assign(const Expr& array, const Expr& key, const Expr& value);
/// A tuple, as of axes or of arrays to stack.
FUSEWISE_API Expr tuple(std::vector<Expr> items);

FUSEWISE_API Expr slice(const Expr& start = std::nullopt, const Expr& stop = std::nullopt,
                        const Expr& step = std::nullopt);
FUSEWISE_API Expr ellipsis();
inline constexpr std::nullopt_t newaxis = std::nullopt;

namespace detail {
/// Applies the unary or binary Python operator `symbol` to `operands`.
FUSEWISE_API Expr operate(std::string_view symbol, std::vector<Expr> operands);
}  // namespace detail

#define FUSEWISE_OPERATOR(name, symbol) \
  inline Expr name(const Expr& a, const Expr& b) { return detail::operate(symbol, {a, b}); }
FUSEWISE_OPERATOR(operator+, "+")
FUSEWISE_OPERATOR(operator-, "-")
FUSEWISE_OPERATOR(operator*, "*")
FUSEWISE_OPERATOR(operator/, "/")
FUSEWISE_OPERATOR(operator%, "%")
FUSEWISE_OPERATOR(operator&, "&")
FUSEWISE_OPERATOR(operator|, "|")
FUSEWISE_OPERATOR(operator^, "^")
FUSEWISE_OPERATOR(operator<<, "<<")
FUSEWISE_OPERATOR(operator>>, ">>")
FUSEWISE_OPERATOR(operator==, "==")
FUSEWISE_OPERATOR(operator!=, "!=")
FUSEWISE_OPERATOR(operator<, "<")
FUSEWISE_OPERATOR(operator<=, "<=")
FUSEWISE_OPERATOR(operator>, ">")
FUSEWISE_OPERATOR(operator>=, ">=")
FUSEWISE_OPERATOR(floor_divide, "//")
FUSEWISE_OPERATOR(pow, "**")
#undef FUSEWISE_OPERATOR

inline Expr operator-(const Expr& x) { return detail::operate("-", {x}); }
inline Expr operator+(const Expr& x) { return detail::operate("+", {x}); }
inline Expr operator~(const Expr& x) { return detail::operate("~", {x}); }

// Templates, so that a call on plain numbers inside this namespace never resolves to one of these.
#define FUSEWISE_FUNCTION(name)                     \
  template <class... Operands>                      \
    requires(std::is_same_v<Operands, Expr> || ...) \
  Expr name(const Operands&... operands) {          \
    return call(#name, {Expr(operands)...});        \
  }
#define FUSEWISE_FUNCTIONS(a, b, c, d) \
  FUSEWISE_FUNCTION(a) FUSEWISE_FUNCTION(b) FUSEWISE_FUNCTION(c) FUSEWISE_FUNCTION(d)
FUSEWISE_FUNCTIONS(abs, sign, square, sqrt)
FUSEWISE_FUNCTIONS(cbrt, hypot, fmod, copysign)
FUSEWISE_FUNCTIONS(exp, exp2, expm1, logaddexp)
FUSEWISE_FUNCTIONS(log, log2, log10, log1p)
FUSEWISE_FUNCTIONS(sin, cos, tan, arctan2)
FUSEWISE_FUNCTIONS(arcsin, arccos, arctan, sinh)
FUSEWISE_FUNCTIONS(cosh, tanh, arcsinh, arccosh)
FUSEWISE_FUNCTIONS(arctanh, erf, erfc, gammaln)
FUSEWISE_FUNCTIONS(expit, logit, xlogy, round)
FUSEWISE_FUNCTIONS(gamma, digamma, polygamma, betaln)
FUSEWISE_FUNCTIONS(erfinv, erfcx, ndtri, log_ndtr)
FUSEWISE_FUNCTIONS(real, imag, conj, angle)
FUSEWISE_FUNCTIONS(i0, i1, j0, j1)
FUSEWISE_FUNCTION(ndtr)
FUSEWISE_FUNCTIONS(floor, ceil, trunc, rint)
FUSEWISE_FUNCTIONS(isnan, isinf, isfinite, where)
FUSEWISE_FUNCTIONS(maximum, minimum, fmax, fmin)
FUSEWISE_FUNCTIONS(clip, astype, transpose, stack)
FUSEWISE_FUNCTIONS(reshape, ravel, concatenate, roll)
FUSEWISE_FUNCTIONS(pad, tile, repeat, take)
FUSEWISE_FUNCTIONS(cumsum, cumprod, convolve, bincount)
FUSEWISE_FUNCTIONS(searchsorted, interp, matmul, einsum)
#undef FUSEWISE_FUNCTIONS
#undef FUSEWISE_FUNCTION

/// The axes of a reduction: all of them, one, or a `tuple`.
struct Along {
  Expr axis = std::nullopt;
  bool keepdims = false;
};

// `sum(x, {.axis = -1, .keepdims = true})`. The standard deviation is `stddev`, since `std` is a namespace.
#define FUSEWISE_REDUCTION(name, function)                                            \
  inline Expr name(const Expr& x, const Along& along = {}) {                          \
    return call(function, {x}, {{"axis", along.axis}, {"keepdims", along.keepdims}}); \
  }
FUSEWISE_REDUCTION(sum, "sum")
FUSEWISE_REDUCTION(prod, "prod")
FUSEWISE_REDUCTION(mean, "mean")
FUSEWISE_REDUCTION(var, "var")
FUSEWISE_REDUCTION(stddev, "std")
FUSEWISE_REDUCTION(max, "max")
FUSEWISE_REDUCTION(min, "min")
FUSEWISE_REDUCTION(argmax, "argmax")
FUSEWISE_REDUCTION(argmin, "argmin")
FUSEWISE_REDUCTION(any, "any")
FUSEWISE_REDUCTION(all, "all")
#undef FUSEWISE_REDUCTION

}  // namespace fw
