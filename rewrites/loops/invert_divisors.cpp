// Replaces a float division by a lane-invariant value with a multiplication by its reciprocal and a
// correction, which gives the same bits. It does so only while the divider is the bottleneck.
//
//   %q = div %x, %y     =>     %r = div 1.0, %y                              (loop-invariant)
//                              %e = mul %x, %r
//                              %q = fma (neg (fma %e, %y, (neg %x))), %r, %e  (or div, if out of range)
#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ir/nest.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/float_bits.hpp"

namespace fw::rewrites {
namespace {

using ir::Op;
using ir::Opcode;

/// x / y, bit for bit. With the rounded 1 / y, one product and two FMAs give the rounded quotient unless a
/// step overflows or underflows (Brisebarre, Muller and Raina, IEEE Transactions on Computers 53(8), 2004). A
/// positive y also preserves the sign of a zero. All other lanes use a division.
Term emit_reciprocal_division(Term x, Term y, bool x_is_integer) {
  const double max_divisor = std::ldexp(1.0, x.get_format().max_exponent / 4);
  const Term is_out_of_range = math::is_outside_range(y, 1 / max_divisor, max_divisor);
  const Term inverse = 1.0 / y;
  const Term estimate = x * inverse;
  const Term quotient = fma(-fma(estimate, y, -x), inverse, estimate);
  const auto needs_division = [&] {  // an intermediate overflow gives a NaN
    return ~(abs(quotient) >= where(is_out_of_range, math::not_a_number, 1 / (max_divisor * max_divisor))) &
           (abs(x) > where(is_out_of_range, -1.0, 0.0));
  };
  return math::emit_slow_path(x_is_integer ? is_out_of_range : needs_division(), quotient,
                              [&] { return x / y; });
}

bool divides_integers(const ir::Function& function, const Op& division) {
  const Op* cast = function.get_producer(division.operands[0], Opcode::cast);
  return cast != nullptr && !is_float(function.dtype(cast->operands[0]));
}

/// The divider runs in parallel with the other execution units, so divisions are replaced while it has the
/// higher load.
std::unordered_set<const Op*> choose_divisions(const ir::Function& function, const Op& nest) {
  // Costs are instructions times element bytes.
  const auto get_element_bytes = [&](const Op& op) {
    return static_cast<double>(size_of(function.dtype(ir::get_accessed_value(op))));
  };
  const auto get_divider_cost = [&](const Op& op) {
    return get_element_bytes(op) * (get_element_bytes(op) == 8 ? CostModel::float64_divider_instructions
                                                               : CostModel::float32_divider_instructions);
  };
  const std::size_t vector_axis = ir::Nest::decode(nest.attributes).get_vector_axis();
  const auto varies_across_lanes = [&](ir::ValueId value) {
    return ir::varies_along(function.shape(value), vector_axis);
  };

  double divider_cost = 0;
  double other_units_cost = 0;
  std::vector<const Op*> candidates;
  for (const ir::OpId id : function[nest.regions[0]].ops) {
    const Op& op = function[id];
    if (std::ranges::none_of(op.operands, varies_across_lanes) &&
        std::ranges::none_of(op.results, varies_across_lanes))
      continue;
    if (op.code == Opcode::div || op.code == Opcode::sqrt) {
      divider_cost += get_divider_cost(op);
    } else if (op.code == Opcode::load || op.code == Opcode::store) {
      other_units_cost += CostModel::access_instructions * get_element_bytes(op);
    } else if (!op.regions.empty()) {
      return {};
    } else {
      other_units_cost += get_op_info(op.code).cost * get_element_bytes(op);
    }
    if (op.code == Opcode::div && !varies_across_lanes(op.operands[1])) candidates.push_back(&op);
  }
  std::ranges::stable_partition(candidates, [&](const Op* op) { return divides_integers(function, *op); });
  std::unordered_set<const Op*> chosen;
  for (const Op* op : candidates) {
    other_units_cost += get_element_bytes(*op) * (divides_integers(function, *op)
                                                      ? CostModel::unchecked_reciprocal_instructions
                                                      : CostModel::checked_reciprocal_instructions);
    if (other_units_cost >= divider_cost) break;
    divider_cost -= get_divider_cost(*op);
    chosen.insert(op);
  }
  return chosen;
}

class DivisorInverter : public ir::Rewriter {
 public:
  DivisorInverter(const ir::Function& function, const std::unordered_set<const Op*>& chosen)
      : Rewriter(function, ir::Hoisting::off), chosen_(chosen) {}

 private:
  void rewrite(const Op& op) override {
    if (!chosen_.contains(&op)) {
      clone(op);
      return;
    }
    builder().inherit_origin(op);
    const TermContext context{builder(), FloatFormat::from_dtype(old().dtype(op.result()))};
    const Term quotient =
        emit_reciprocal_division({context, get_mapped(op.operands[0])}, {context, get_mapped(op.operands[1])},
                                 divides_integers(old(), op));
    map(op.result(), builder().broadcast_to(quotient.get_value(), old().shape(op.result())));
  }

  const std::unordered_set<const Op*>& chosen_;
};

}  // namespace

int invert_divisors(ir::Function& function, const Context& /*context*/) {
  const std::unordered_set<const Op*> chosen = choose_divisions(function, get_nest_op(function));
  const auto rewrite_count = static_cast<int>(chosen.size());
  if (rewrite_count > 0) function = DivisorInverter(function, chosen).run();
  return rewrite_count;
}

}  // namespace fw::rewrites
