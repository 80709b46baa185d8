// The rewrites that the option `fast_math` allows. They run once on the front end's graph, so the reference,
// every stage of a chunked call and every piece of a loop compute the same bits, however they are fused.
//
//   %q = div %x, %y      =>     %r = div 1.0, %y      (%y is broadcast, or is the divisor of several
//   divisions) %z = add %q, %c             %z = fma %x, %r, %c
#include "rewrites/math/fast_math.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites {
namespace {

using ir::Opcode;

/// Finds the values that must keep NumPy's rounding, because one ULP would change an integer or an index that
/// depends on them. The front end's binning, searches and `round` rely on that.
class ExactValueAnalysis {
 public:
  explicit ExactValueAnalysis(const ir::Function& graph) : graph_(graph), is_exact_(graph.values.size()) {
    graph.walk(ir::body_region, [&](ir::OpId id) { mark_discretized_operands(graph[id]); });
    while (!worklist_.empty()) {
      const ir::Value& value = graph[worklist_.back()];
      worklist_.pop_back();
      // A region's argument depends on the operands and the yields of the operation that owns the region.
      const ir::Op& op = graph[value.op != ir::no_op ? value.op : graph[value.region].owner];
      mark_values(op.operands);
      for (const ir::RegionId region : op.regions) mark_values(graph[region].yields);
    }
  }

  [[nodiscard]] bool is_relaxable(const ir::Op& op) const {
    return is_float(graph_.dtype(op.result())) && !is_exact_[ir::to_index(op.result())];
  }

 private:
  void mark_discretized_operands(const ir::Op& op) {
    using enum Opcode;
    if (op.code == gather || op.code == scatter) return mark_values({op.operands[1]});
    if (op.operands.empty() || !is_float(graph_.dtype(op.operands[0]))) return;
    const bool rounds =
        std::ranges::contains(std::array{floor, ceil, trunc, rint, floor_div, bitcast}, op.code);
    if (rounds || (op.code == cast && is_integer(graph_.dtype(op.result())))) mark_values(op.operands);
  }

  void mark_values(const ir::Values& values) {
    for (const ir::ValueId value : values) {
      if (!is_exact_[ir::to_index(value)]) worklist_.push_back(value);
      is_exact_[ir::to_index(value)] = true;
    }
  }

  const ir::Function& graph_;
  std::vector<bool> is_exact_;
  ir::Values worklist_;
};

/// x * (1 / y). A `y` whose reciprocal would overflow or be subnormal is scaled, so that only the rounding
/// differs from a division's.
Term multiply_by_reciprocal(Term x, Term y) {
  const FloatFormat& format = y.get_format();
  const double limit = format.get_min_normal();
  const double factor = std::ldexp(1.0, format.fraction_bits + 1);
  const Term scale = where(abs(y) < limit, factor, where(abs(y) > 1 / limit, 1 / factor, 1.0));
  const Term product = x * (1.0 / (y * scale));
  return scale.get_constant_bits() == static_cast<std::uint64_t>(format.encode_bits(1.0)) ? product
                                                                                          : product * scale;
}

class ReciprocalRewriter : public ir::Rewriter {
 public:
  explicit ReciprocalRewriter(const ir::Function& graph)
      : Rewriter(graph), exact_values_(graph), division_counts_(graph.values.size()) {
    graph.walk(ir::body_region, [&](ir::OpId id) {
      if (is_relaxable_division(graph[id])) ++division_counts_[ir::to_index(graph[id].operands[1])];
    });
  }

 private:
  [[nodiscard]] bool is_relaxable_division(const ir::Op& op) const {
    // The division that ends `round(x, digits)` must give the float that is nearest to the decimal.
    return op.code == Opcode::div && old().get_producer(op.operands[0], Opcode::rint) == nullptr &&
           exact_values_.is_relaxable(op);
  }

  /// Whether one reciprocal replaces several divisions in the innermost loop.
  [[nodiscard]] bool shares_divisor(const ir::Op& division) const {
    const ir::Shape& divisor = old().shape(division.operands[1]);
    const ir::Shape& quotient = old().shape(division.result());
    if (quotient.empty()) return false;
    if (divisor.empty() || divisor.back() != quotient.back()) return true;
    return divisor == quotient && division_counts_[ir::to_index(division.operands[1])] > 1;
  }

  void rewrite(const ir::Op& op) override {
    if (!is_relaxable_division(op) || !shares_divisor(op)) return clone(op);
    builder().inherit_origin(op);
    const TermContext context{builder(), FloatFormat::from_dtype(old().dtype(op.result()))};
    const Term quotient =
        multiply_by_reciprocal({context, get_mapped(op.operands[0])}, {context, get_mapped(op.operands[1])});
    map(op.result(), builder().broadcast_to(quotient.get_value(), old().shape(op.result())));
  }

  ExactValueAnalysis exact_values_;
  std::vector<int> division_counts_;
};

class ContractionRewriter : public ir::Rewriter {
 public:
  explicit ContractionRewriter(const ir::Function& graph)
      : Rewriter(graph), exact_values_(graph), use_counts_(ir::count_uses(graph)) {}

 private:
  /// Returns the product that is operand `index` of `sum`, if contracting it removes an operation from the
  /// loop.
  [[nodiscard]] const ir::Op* find_product(const ir::Op& sum, std::size_t index) const {
    const ir::ValueId value = sum.operands[index];
    const ir::Op* product = old().get_producer(value, Opcode::mul);
    const bool is_removed = product != nullptr && use_counts_[ir::to_index(value)] == 1 &&
                            product->parent == sum.parent &&
                            old().shape(value).empty() == old().shape(sum.result()).empty();
    return is_removed ? product : nullptr;
  }

  void rewrite(const ir::Op& op) override {
    if ((op.code != Opcode::add && op.code != Opcode::sub) || !exact_values_.is_relaxable(op))
      return clone(op);
    const std::size_t index = find_product(op, 0) != nullptr ? 0 : 1;
    const ir::Op* product = find_product(op, index);
    if (product == nullptr) return clone(op);
    builder().inherit_origin(op);
    ir::Values operands = get_mapped(product->operands);
    operands.push_back(get_mapped(op.operands[1 - index]));
    if (op.code == Opcode::sub) {
      ir::ValueId& subtracted = operands[index == 0 ? 2 : 0];
      subtracted = builder().apply(Opcode::neg, {subtracted});
    }
    map(op.result(),
        builder().broadcast_to(builder().apply(Opcode::fma, operands), old().shape(op.result())));
  }

  ExactValueAnalysis exact_values_;
  std::vector<int> use_counts_;
};

}  // namespace

void apply_fast_math(ir::Function& graph) {
  graph = ReciprocalRewriter(graph).run();
  graph = ContractionRewriter(graph).run();
  ir::remove_dead_code(graph);
}

}  // namespace fw::rewrites
