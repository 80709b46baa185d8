#include "fusewise/axes.hpp"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <utility>

#include "driver/binding.hpp"
#include "driver/typed_graph.hpp"
#include "ir/accessors.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw {
namespace {

using namespace ir;

class AxisTracer {
 public:
  AxisTracer(const frontend::Tree& tree, const Function& graph,
             std::span<const std::vector<std::string>> names)
      : tree_(tree), graph_(graph), names_(names) {
    origins_.reserve(graph.values.size());
    for (const Value& value : graph.values) origins_.emplace_back(value.type.shape.size());
  }

  std::vector<std::vector<AxisOrigin>> run() {
    // A loop may carry a name to the next iteration. An origin changes at most twice, so this terminates.
    while (std::exchange(changed_, false)) visit(body_region);
    std::vector<std::vector<AxisOrigin>> results;
    for (const ValueId value : graph_.body().yields) results.push_back(origins_[to_index(value)]);
    return results;
  }

 private:
  void merge_origin(ValueId value, std::size_t axis, const AxisOrigin& origin) {
    AxisOrigin& known = origins_[to_index(value)][axis];
    if (origin.name.empty() || graph_.shape(value)[axis] == 1) return;
    if (!known.name.empty() && known.name != origin.name) {
      throw frontend::make_error_at(
          tree_, source_offset_, Error::Kind::value,
          std::format("the dimensions '{}' and '{}' are broadcast on one axis here; within a formula, axes "
                      "are aligned by position, so give a reduction keepdims=True",
                      known.name, origin.name));
    }
    const AxisOrigin merged = known.name.empty() || known == origin ? origin : AxisOrigin{origin.name, 0, 0};
    changed_ = std::exchange(known, merged) != merged || changed_;
  }

  /// Propagates the names of all axes of `from` but the first `skipped`, aligned as in broadcasting.
  void propagate_origins(ValueId from, ValueId to, std::size_t skipped = 0) {
    const std::vector<AxisOrigin>& origins = origins_[to_index(from)];
    const std::size_t rank = graph_.shape(to).size();
    for (std::size_t k = 1; k <= std::min(origins.size() - skipped, rank); ++k)
      merge_origin(to, rank - k, origins[origins.size() - k]);
  }

  /// Whether `term` is the only one of its source axis, and the only one of its view axis.
  static bool is_one_to_one(const ViewMap& map, const ViewMap::Term& term) {
    int count = 0;
    map.for_each_term([&](const ViewMap::Term& other) {
      count += other.source_axis == term.source_axis || other.view_axis == term.view_axis ? 1 : 0;
    });
    return count == 1;
  }

  /// Whether `term` gives the position of overlapping windows, as opposed to an index in a window or in a
  /// split axis.
  static bool is_window_position(const ViewMap& map, const ViewMap::Term& term) {
    bool is_outermost = true;
    std::int64_t window_span = 0;
    map.for_each_term([&](const ViewMap::Term& other) {
      if (other == term) return;
      if (other.view_axis == term.view_axis) is_outermost = false;
      if (other.source_axis != term.source_axis) return;
      if (std::pair(std::abs(other.step), term.view_axis) > std::pair(std::abs(term.step), other.view_axis))
        is_outermost = false;
      window_span += std::abs(other.step) * (map.shape[other.view_axis] - 1);
    });
    return is_outermost && std::abs(term.step) <= window_span;
  }

  /// A `scatter` updates a flattened array. Returns that array, or `value` if it is not such an update.
  [[nodiscard]] ValueId find_unflattened_base(ValueId value) const {
    const Op* op = graph_.get_producer(value);
    if (op != nullptr && op->code == Opcode::reshape) return op->operands[0];
    const bool keeps_base = op != nullptr && (op->code == Opcode::scatter || op->code == Opcode::cast);
    return keeps_base ? find_unflattened_base(op->operands[0]) : value;
  }

  void visit_view(const Op& op) {
    const ViewMap map = ViewMap::decode(op.attributes, graph_.shape(op.result()));
    const ValueId base = find_unflattened_base(op.operands[0]);
    if (graph_.shape(base) == map.shape && rewrites::is_c_order_reshape(map, graph_.shape(op.operands[0])))
      return propagate_origins(base, op.result());
    map.for_each_term([&](const ViewMap::Term& term) {
      const AxisOrigin& source = origins_[to_index(op.operands[0])][term.source_axis];
      if (is_one_to_one(map, term)) {
        merge_origin(
            op.result(), term.view_axis,
            {source.name, source.start + source.step * map.start[term.source_axis], source.step * term.step});
      } else if (is_window_position(map, term)) {
        merge_origin(op.result(), term.view_axis, {source.name, 0, 0});
      }
    });
  }

  /// Propagates the names of `value`, which is the view `map` of `result`.
  void propagate_inserted_origins(ValueId value, const ViewMap& map, ValueId result) {
    map.for_each_term([&](const ViewMap::Term& term) {
      if (!is_one_to_one(map, term)) return;
      const AxisOrigin& origin = origins_[to_index(value)][term.view_axis];
      if (term.step == 1 && map.shape[term.view_axis] == graph_.shape(result)[term.source_axis]) {
        merge_origin(result, term.source_axis, origin);
      } else if (origins_[to_index(result)][term.source_axis].name.empty()) {
        merge_origin(result, term.source_axis, {origin.name, 0, 0});
      }
    });
  }

  /// The result keeps the axes of a base. Those of an index or a mask do not reach it.
  void visit_update(const Op& op) {
    const ValueId first = op.operands[0];
    if (op.code == Opcode::reshape) {
      propagate_inserted_origins(first, ViewMap::split(graph_.shape(op.result()), graph_.shape(first)),
                                 op.result());
    } else if (op.code != Opcode::compact) {
      propagate_origins(first, op.result());
    }
    if (op.code == Opcode::insert)
      propagate_inserted_origins(op.operands[1], ViewMap::decode(op.attributes, graph_.shape(op.operands[1])),
                                 op.result());
  }

  void visit_scan(const Op& op) {
    const Region& region = graph_[op.regions[0]];
    visit(op.regions[0]);
    source_offset_ = op.source_offset;
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      propagate_origins(op.operands[k], region.arguments[k]);
      propagate_origins(region.yields[k], region.arguments[k]);
      propagate_origins(region.arguments[k], op.results[k]);
    }
  }

  void visit_control(const Op& op) {
    const std::size_t conditions = op.code == Opcode::while_ ? 1 : 0;
    for (const RegionId id : op.regions) {
      const Region& region = graph_[id];
      for (std::size_t k = 0; k < region.arguments.size(); ++k)
        propagate_origins(op.operands[k + 1], region.arguments[k]);
      visit(id);
      source_offset_ = op.source_offset;
      for (std::size_t k = 0; k < op.results.size(); ++k) {
        propagate_origins(op.operands[0], op.results[k]);
        propagate_origins(region.yields[conditions + k], op.results[k]);
        if (op.code != Opcode::while_) continue;
        propagate_origins(region.yields[k + 1], region.arguments[k]);
        propagate_origins(region.yields[0], op.results[k]);
        propagate_origins(region.arguments[k], op.results[k]);
      }
    }
  }

  void visit(RegionId region) {
    for (const OpId id : graph_[region].ops) {
      const Op& op = graph_[id];
      source_offset_ = op.source_offset;
      if (op.code == Opcode::input) {
        const std::vector<std::string>& names = names_[get_buffer_index(op)];
        for (std::size_t axis = 0; axis < names.size(); ++axis)
          merge_origin(op.result(), axis, {names[axis]});
      } else if (op.code == Opcode::view) {
        visit_view(op);
      } else if (is_update(op.code)) {
        visit_update(op);
      } else if (op.code == Opcode::scan) {
        visit_scan(op);
      } else if (!op.regions.empty()) {
        visit_control(op);
      } else {
        for (std::size_t k = 0; k < op.operands.size(); ++k) {
          for (const ValueId result : op.results)
            propagate_origins(op.operands[k], result, op.code == Opcode::gather && k == 0 ? 1 : 0);
        }
      }
    }
  }

  const frontend::Tree& tree_;
  const Function& graph_;
  std::span<const std::vector<std::string>> names_;
  std::vector<std::vector<AxisOrigin>> origins_;
  SourceOffset source_offset_ = no_source_offset;
  bool changed_ = true;
};

}  // namespace

std::vector<std::vector<AxisOrigin>> trace_axes(const Kernel& kernel, std::span<const Argument> arguments,
                                                std::span<const std::vector<std::string>> names) {
  const driver::Formula& formula = kernel.formula();
  driver::check_call(formula, arguments, {});
  const auto has_same_rank = [](const Argument& argument, const auto& axes) {
    return argument.view().shape.size() == axes.size();
  };
  if (!std::ranges::equal(arguments, names, has_same_rank)) {
    throw Error(Error::Kind::value, "a trace needs one name for each axis of each argument");
  }
  return AxisTracer(*formula.tree, driver::build_graph(formula, arguments), names).run();
}

}  // namespace fw
