#include "rewrites/loops/vector/register_width.hpp"

#include "ir/nest.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/scan_analysis.hpp"

namespace fw::rewrites {

using namespace ir;

int choose_register_bytes(const Function& kernel, const TargetFeatures& target) {
  if (!target.full_width_lowers_frequency) return target.vector_bytes;
  const Op& op = get_nest_op(kernel);
  const Nest nest = Nest::decode(op.attributes);
  const std::size_t vector_axis = nest.get_vector_axis();
  double scalar_cycles = 0;
  double vector_cycles = 0;
  for (const OpId id : kernel[op.regions[0]].ops) {
    const Op& inner = kernel[id];
    if (has_register_table(kernel, inner, target.vector_bytes)) {
      vector_cycles += estimate_cycles(kernel, inner);
    } else if (is_serial_scan(kernel, inner, vector_axis)) {
      scalar_cycles += CostModel::serial_scan_cycles_per_element *
                       static_cast<double>(count_scan_step_operations(kernel, inner)) /
                       (nest.band != 0 ? band_rows : 1);
    } else if (inner.code == Opcode::store_at ||
               (inner.code == Opcode::fetch && varies_along(kernel.shape(inner.operands[1]), vector_axis))) {
      scalar_cycles += CostModel::indexed_access_cycles_per_element;
    } else if (!inner.results.empty() && varies_along(kernel.shape(inner.result()), vector_axis)) {
      vector_cycles += estimate_cycles(kernel, inner);
    }
  }
  return vector_cycles < CostModel::max_half_width_vector_ratio * scalar_cycles ? target.vector_bytes / 2
                                                                                : target.vector_bytes;
}

}  // namespace fw::rewrites
