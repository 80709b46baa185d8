// Replaces each math function, and `fmod`, `mod` and `floor_div` of floats, by primitive operations:
// typically an argument reduction, a polynomial, and a rarely taken branch for special values.
//
//   %y = exp2(%x)    =>    %t = add(%x, rounding_bias)
//                          %r = sub(%x, sub(%t, rounding_bias))
//                          %p = fma(%r, fma(...), 1.0)
//                          %u = bitcast(add(bitcast(%p), shl(bitcast(%t), fraction_bits)))
//                          %y = if rare (|%x| >= limit) { overflow, underflow and NaN } else { yield %u }
#include "rewrites/math/expand_math.hpp"

#include <algorithm>
#include <array>

#include "ir/rewriter.hpp"
#include "rewrites/math/functions.hpp"

namespace fw::rewrites {
namespace {

using ir::Opcode;

struct Expansion {
  Opcode code;
  Term (*unary)(Term) = nullptr;
  Term (*binary)(Term, Term) = nullptr;
};

#define UNARY(name) \
  Expansion { .code = Opcode::name, .unary = math::name }
#define BINARY(name) \
  Expansion { .code = Opcode::name, .binary = math::name }
constexpr std::array expansions{
    UNARY(exp),      UNARY(exp2),       UNARY(expm1),       UNARY(expit),      UNARY(sinh),
    UNARY(cosh),     UNARY(tanh),       UNARY(log),         UNARY(log2),       UNARY(log10),
    UNARY(log1p),    UNARY(logit),      UNARY(arcsinh),     UNARY(arccosh),    UNARY(arctanh),
    UNARY(cbrt),     UNARY(sin),        UNARY(cos),         UNARY(tan),        UNARY(arcsin),
    UNARY(arccos),   UNARY(arctan),     UNARY(erf),         UNARY(erfc),       UNARY(gammaln),
    BINARY(xlogy),   BINARY(logaddexp), BINARY(logaddexp2), BINARY(pow),       BINARY(hypot),
    BINARY(arctan2), BINARY(fmod),      BINARY(mod),        BINARY(floor_div), BINARY(scalar_pow),
    BINARY(betaln),  UNARY(erfcx),      UNARY(erfinv),      UNARY(ndtr),       UNARY(log_ndtr),
    UNARY(ndtri),    UNARY(gamma),      UNARY(digamma),     UNARY(trigamma),   UNARY(i0),
    UNARY(i1),       UNARY(j0),         UNARY(j1)};
#undef UNARY
#undef BINARY

const Expansion* find_expansion(const ir::Function& function, const ir::Op& op) {
  const auto* found = std::ranges::find(expansions, op.code, &Expansion::code);
  return found != expansions.end() && is_float(function.dtype(op.result())) ? found : nullptr;
}

class MathExpander : public ir::Rewriter {
 public:
  explicit MathExpander(const ir::Function& function) : Rewriter(function, ir::Hoisting::off) {}

 protected:
  void rewrite(const ir::Op& op) override {
    const Expansion* expansion = find_expansion(old(), op);
    if (expansion == nullptr) {
      clone(op);
      return;
    }
    builder().inherit_origin(op);
    const TermContext context{builder(), FloatFormat::from_dtype(old().dtype(op.result()))};
    const Term first(context, get_mapped(op.operands.front()));
    const Term last(context, get_mapped(op.operands.back()));
    const Term result =
        expansion->unary != nullptr ? expansion->unary(first) : expansion->binary(first, last);
    map(op.result(), builder().broadcast_to(result.get_value(), old().shape(op.result())));
  }
};

}  // namespace

int expand_math(ir::Function& function, const Context& /*context*/) {
  int rewrite_count = 0;
  function.walk(ir::body_region, [&](ir::OpId id) {
    rewrite_count += find_expansion(function, function[id]) != nullptr ? 1 : 0;
  });
  if (rewrite_count == 0) return 0;
  function = MathExpander(function).run();
  ir::remove_dead_code(function);
  return rewrite_count;
}

}  // namespace fw::rewrites
