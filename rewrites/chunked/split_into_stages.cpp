// Splits fused groups into stages that run independently on each chunk. A reduction along a chunked axis ends
// a stage, since its partial results must be combined before they are used.
//
//   %y = fused {                           stage 0: %s = reduce_sum %x    (partial, then combined)
//     %s = reduce_sum %x            =>     stage 1: %y = div %x, %s
//     yield (div %x, %s)
//   }
//
// A scan needs its whole axis in one task. The domain of a `scatter` has the axes of its index and then that
// of its bins, and is reduced over the former.
#include <algorithm>
#include <format>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "rewrites/box.hpp"
#include "rewrites/chunked/stages.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/backward_slice.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

AxisSet get_non_unit_axes(const Shape& shape) {
  Dims flags;
  for (const std::int64_t extent : shape) flags.push_back(extent > 1 ? 1 : 0);
  return to_axis_set(flags);
}

/// Keeps the first `prefix_rank` axes, and adds or drops unit axes after them so that `rank` axes follow.
Shape adjust_rank(const Shape& shape, std::size_t rank, std::size_t prefix_rank = 0) {
  Shape result({shape.begin(), prefix_rank});
  for (std::size_t k = rank; k-- > 0;)
    result.push_back(prefix_rank + k < shape.size() ? shape[shape.size() - 1 - k] : 1);
  return result;
}

chunked::Operand convert_to_operand(std::size_t array, DType dtype, const ViewMap& map, bool is_table) {
  chunked::Operand operand{array, dtype, map.shape, map.start, map.step, map.axis, is_table};
  for (const ViewMap::Term& term : map.extra_terms)
    operand.extra_terms.push_back({term.source_axis, term.view_axis, term.step});
  return operand;
}

class StageSplitter {
 public:
  StageSplitter(const Function& graph, std::span<const Dims> chunked, const RefusalFactory& make_refusal)
      : graph_(graph),
        chunked_(chunked),
        make_refusal_(make_refusal),
        next_array_(chunked.size()),
        is_chained_(graph.values.size()) {
    const std::vector<int> uses = count_uses(graph);
    for (const OpId id : graph.body().ops) {
      if (graph[id].code != Opcode::insert) continue;
      const ValueId base = graph[id].operands[0];
      is_chained_[to_index(base)] = uses[to_index(base)] == 1 &&
                                    graph.get_producer(base, Opcode::insert) != nullptr &&
                                    graph.shape(base) == graph.shape(graph[id].result());
    }
  }

  Stages run() {
    for (const OpId id : graph_.body().ops) {
      const Op& op = graph_[id];
      if (op.code == Opcode::input) {
        const auto index = static_cast<std::size_t>(get_buffer_index(op));
        stored_[op.result()] = {index, graph_.shape(op.result()), chunked_[index]};
      } else if (op.code == Opcode::fused) {
        split_group(op);
      } else if (op.code == Opcode::insert) {
        if (!is_chained_[to_index(op.result())]) add_insert_stage(op);
      } else if (op.code == Opcode::reshape) {
        add_reshape_stage(op);
      } else if (op.code == Opcode::scatter) {
        add_scatter_stage(op);
      } else if (op.code != Opcode::view && !is_constant(op.result())) {
        throw make_refusal_(
            op.source_offset,
            std::format("the operation `{}` is not supported on chunked arrays", get_op_info(op.code).name));
      }
    }
    for (const ValueId value : graph_.body().yields)
      stages_.results.push_back(store_operand(value, graph_.shape(value)));
    return std::move(stages_);
  }

 private:
  /// The array that holds a value. Their shapes differ at most in leading axes of extent 1.
  struct StoredArray {
    std::size_t array = 0;
    Shape shape;
    Dims chunked;
  };
  /// The values that can be computed after the same number of successive combining steps.
  struct Round {
    Values full;
    Values reduced;
    Values partial;
  };

  [[nodiscard]] bool is_constant(ValueId value) const {
    const Opcode code = graph_.get_producer(value)->code;
    return code == Opcode::constant || code == Opcode::runtime_constant;
  }

  /// For a stored value or a view of one, the view of its array, with unit axes added or dropped to give
  /// `shape`.
  [[nodiscard]] ViewMap find_array_view(ValueId value, const Shape& shape) const {
    ViewMap map = ViewMap::reshape(graph_.shape(value), shape);
    for (const Op* view = nullptr; (view = graph_.get_producer(value, Opcode::view)) != nullptr;) {
      map = get_view_map(graph_, *view).compose(map);
      value = view->operands[0];
    }
    return ViewMap::reshape(stored_.at(value).shape, graph_.shape(value)).compose(map);
  }

  /// Returns the operand for `value` with `shape`. A constant gets a stage that computes it.
  chunked::Operand store_operand(ValueId value, const Shape& shape, bool is_table = false) {
    const ValueId source = get_view_source(graph_, value);
    if (!stored_.contains(source)) add_stage({.results = {source}, .ops = {graph_[source].op}}, {}, {});
    return convert_to_operand(stored_.at(source).array, graph_.dtype(value), find_array_view(value, shape),
                              is_table);
  }

  [[nodiscard]] AxisSet get_chunked_axes(ValueId value) const {
    const ValueId source = get_view_source(graph_, value);
    if (is_constant(source)) return {};
    const Dims& chunked = stored_.at(source).chunked;
    Dims flags = Dims::filled(graph_.shape(value).size(), 0);
    find_array_view(value, graph_.shape(value)).for_each_term([&](const ViewMap::Term& term) {
      flags[term.view_axis] |= chunked[term.source_axis];
    });
    return to_axis_set(flags);
  }

  /// Refuses `op` if one task would need too many elements. `alternative` completes the message.
  void check_task_size(const Op& op, std::int64_t element_count, std::string_view feature,
                       std::string_view alternative) const {
    if (element_count <= CostModel::max_unchunked_elements) return;
    throw make_refusal_(
        op.source_offset,
        std::format("{} would gather {} elements of a chunked array in one task, and the limit is {}; {}",
                    feature, element_count, CostModel::max_unchunked_elements, alternative));
  }

  void check_group_size(const Op& group, AxisSet chunked_axes) const {
    graph_.walk(group.regions[0], [&](OpId id) {
      const Op& op = graph_[id];
      if (op.code == Opcode::scan && CodeSize::measure_op(graph_, op).scan_axes.intersects(chunked_axes)) {
        check_task_size(op, graph_.shape(op.results[0])[get_scan_axis(op)],
                        "a scan, such as `cumsum` or a recurrence, along a chunked axis",
                        "use `dask.array.cumsum`, or give that axis one chunk");
      }
      if (op.code != Opcode::gather) return;
      const ValueId table = op.operands[0];
      if (graph_.get_producer(get_view_source(graph_, table), Opcode::reshape) != nullptr &&
          get_chunked_axes(table).contains(graph_.shape(table).size() - 1)) {
        check_task_size(op, graph_.shape(table)[0], "a lookup along several axes, such as `x[i, j]`,",
                        "use `vindex` or `map_blocks`");
      }
    });
  }

  [[nodiscard]] AxisSet choose_split_axes(const Op& group, const Domain& domain) const {
    AxisSet axes;
    AxisSet operand_axes;
    for_each_capture(graph_, group, [&](ValueId value, bool is_table) {
      operand_axes |= get_non_unit_axes(graph_.shape(value)) &
                      AxisSet::make_prefix(graph_.shape(value).size() - (is_table ? 1 : 0));
      axes |= get_chunked_axes(value) & AxisSet::make_prefix(graph_.shape(value).size() - (is_table ? 1 : 0));
    });
    check_group_size(group, axes);
    const CodeSize code = CodeSize::measure_with_regions(graph_, group);
    // The other axes are partitioned further if the chunks along a scanned axis must be concatenated.
    if ((axes.empty() && domain.shape.product() > CostModel::max_unchunked_elements) ||
        axes.intersects(code.scan_axes))
      axes |= AxisSet::make_prefix(domain.shape.size()) - to_axis_set(domain.reduced);
    // No operand's chunks bound the size of a task along a long axis that only broadcasts them, as in `tile`.
    for (std::size_t axis = 0; axis < domain.shape.size(); ++axis) {
      const AxisSet single = AxisSet::make_single(domain.shape.size() - 1 - axis);
      if (domain.shape.product() > CostModel::max_unchunked_elements && !domain.reduces() &&
          domain.shape[axis] > CostModel::max_short_extent)
        axes |= single - operand_axes;
    }
    // Each index along a stacked axis is computed by different code.
    return (axes & get_non_unit_axes(domain.shape)) - code.stacked_axes - code.scan_axes;
  }

  /// The axes of the result of an `insert` that follow a chunked axis of its value.
  [[nodiscard]] AxisSet find_inserted_chunked_axes(const Op& insert, const ViewMap& destination) const {
    const Dims chunked = to_axis_flags(get_chunked_axes(insert.operands[1]), destination.shape.size());
    Dims flags = Dims::filled(destination.start.size(), 0);
    destination.for_each_term(
        [&](const ViewMap::Term& term) { flags[term.source_axis] |= chunked[term.view_axis]; });
    return to_axis_set(flags);
  }

  void add_insert_stage(const Op& last) {
    std::vector<const Op*> chain{&last};
    while (is_chained_[to_index(chain.back()->operands[0])])
      chain.push_back(graph_.get_producer(chain.back()->operands[0]));
    const auto& [dtype, shape] = graph_.type(last.result());
    const ValueId base = chain.back()->operands[0];
    StageSubgraph subgraph{.layout = {.kind = chunked::StageKind::insert}, .results = last.results};
    chunked::StageLayout& layout = subgraph.layout;
    layout.operands.push_back(store_operand(base, pad_shape(graph_.shape(base), shape.size())));
    AxisSet split_axes = get_chunked_axes(base);
    AxisSet whole_axes;
    Shape largest_part = layout.operands[0].shape;
    for (const Op* insert : std::views::reverse(chain)) {
      const ViewMap destination = ViewMap::decode(insert->attributes, graph_.shape(insert->operands[1]));
      layout.operands.push_back(store_operand(insert->operands[1], destination.shape));
      layout.destinations.push_back(convert_to_operand(0, dtype, destination, false));
      split_axes |= find_inserted_chunked_axes(*insert, destination);
      for (const ViewMap::Term& term : destination.extra_terms) {
        whole_axes.insert(shape.size() - 1 - term.source_axis);
        check_task_size(*insert, count_elements_along(shape, whole_axes),
                        "an assignment through a reshaped view", "assign to a slice of the array itself");
      }
      if (destination.shape.product() > largest_part.product())
        largest_part = Box::enclose_view(destination).shape;
    }
    // The chunks of the operands do not bound the size of the result's along an axis that is much longer.
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape.product() > CostModel::max_unchunked_elements && shape[axis] > 2 * largest_part[axis])
        split_axes.insert(shape.size() - 1 - axis);
    }
    if (split_axes.intersects(whole_axes)) split_axes |= get_non_unit_axes(shape);
    for (chunked::Operand& destination : layout.destinations) destination.array = next_array_;
    add_stage(std::move(subgraph), shape, split_axes - whole_axes);
  }

  void add_reshape_stage(const Op& op) {
    const ValueId operand = op.operands[0];
    const Shape& shape = graph_.shape(op.result());
    const Dims chunked = to_axis_flags(get_chunked_axes(operand), graph_.shape(operand).size());
    Dims flags = Dims::filled(shape.size(), 0);
    ViewMap::split(shape, graph_.shape(operand)).for_each_term([&](const ViewMap::Term& term) {
      flags[term.source_axis] |= chunked[term.view_axis];
    });
    add_stage({.layout = {.operands = {store_operand(operand, graph_.shape(operand))},
                          .kind = chunked::StageKind::reshape},
               .results = op.results},
              shape, to_axis_set(flags));
  }

  /// Either each chunk of the index has its own bins, or each chunk of the bins reads the whole index.
  void add_scatter_stage(const Op& op) {
    const Shape& index_shape = graph_.shape(op.operands[1]);
    const std::int64_t length = graph_.shape(op.result())[0];
    if (index_shape.size() == Dims::capacity)
      throw make_refusal_(
          op.source_offset,
          std::format("a scatter on chunked arrays needs an index of fewer than {} axes", Dims::capacity));
    const AxisSet index_axes = get_chunked_axes(op.operands[1]) | get_chunked_axes(op.operands[2]);
    const bool has_many_bins = length > CostModel::max_unchunked_elements;
    const bool has_chunked_bins = has_many_bins || !get_chunked_axes(op.operands[0]).empty();
    const bool has_private_bins = !index_axes.empty() && !has_many_bins &&
                                  find_bin_identity(get_combining_opcode(op), graph_.dtype(op.result()));
    if (!has_private_bins && !index_axes.empty()) {
      check_task_size(op, index_shape.product(),
                      has_many_bins ? "a scatter into a large array, such as `y[index] = v` or `add.at`,"
                                    : "an assignment to `y[index]`",
                      "use a smaller index array");
    }
    Dims combined_flags = to_axis_flags(has_private_bins ? index_axes : AxisSet{}, index_shape.size());
    combined_flags.push_back(0);
    const AxisSet combined_axes = to_axis_set(combined_flags);
    Shape domain = index_shape;
    domain.push_back(length);

    StageSubgraph subgraph{.layout = {.partials = has_private_bins ? 1U : 0U}, .results = op.results};
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      const ValueId value = op.operands[k];
      if (is_constant(value)) {
        subgraph.ops.push_back(graph_[value].op);
        continue;
      }
      Shape shape = graph_.shape(value);
      if (k > 0) shape.push_back(1);
      subgraph.operands.push_back(value);
      subgraph.layout.operands.push_back(store_operand(value, pad_shape(shape, domain.size())));
    }
    subgraph.ops.push_back(graph_[op.result()].op);
    const bool splits_bins = has_chunked_bins && !has_private_bins;
    add_stage(std::move(subgraph), domain, splits_bins ? AxisSet::make_single(0) : combined_axes,
              combined_axes);
  }

  [[nodiscard]] std::vector<Round> list_rounds(const Region& region, const Domain& domain) const {
    std::vector<Round> rounds(1);
    std::unordered_map<ValueId, std::size_t> value_rounds;
    for (const OpId id : region.ops) {
      const Op& op = graph_[id];
      std::size_t round = 0;
      for (const ValueId value : find_free_values(graph_, op)) round = std::max(round, value_rounds[value]);
      if (is_reduction(op.code)) {
        std::ranges::copy(op.results, std::back_inserter(rounds[round].partial));
        if (++round == rounds.size()) rounds.emplace_back();
      }
      for (const ValueId result : op.results) value_rounds[result] = round;
    }
    for (const ValueId value : region.yields) {
      if (is_reduction(graph_.get_producer(value)->code)) continue;
      Round& round = rounds[value_rounds[value]];
      (have_same_extents(graph_.shape(value), domain.shape) ? round.full : round.reduced).push_back(value);
    }
    return rounds;
  }

  void split_group(const Op& group) {
    const Domain domain = Domain::of(graph_, group);
    const Region& region = graph_[group.regions[0]];
    const AxisSet split_axes = choose_split_axes(group, domain);
    const AxisSet combined_axes = split_axes & to_axis_set(domain.reduced);
    const std::vector<Round> rounds =
        combined_axes.empty() ? std::vector<Round>(1, {.full = region.yields}) : list_rounds(region, domain);
    for (const Round& round : rounds) {
      if (!round.reduced.empty())
        add_stage(extract_subgraph(region, round.reduced, domain.get_result_shape()),
                  domain.get_result_shape(), split_axes - combined_axes);
      Values results = round.full;
      results.insert(results.end(), round.partial.begin(), round.partial.end());
      if (results.empty()) continue;
      StageSubgraph subgraph = extract_subgraph(region, results, domain.shape);
      subgraph.layout.partials = round.partial.size();
      add_stage(std::move(subgraph), domain.shape, split_axes, combined_axes);
    }
    for (std::size_t k = 0; k < group.results.size(); ++k)
      stored_[group.results[k]] = stored_.at(region.yields[k]);
  }

  /// The operations of a group that compute `results` from stored values.
  StageSubgraph extract_subgraph(const Region& region, const Values& results, const Shape& domain) {
    StageSubgraph subgraph{.results = results};
    std::unordered_set<ValueId> needed(results.begin(), results.end());
    std::set<std::pair<ValueId, bool>> leaves;
    for (const OpId id : std::views::reverse(region.ops)) {
      const Op& op = graph_[id];
      if (std::ranges::none_of(op.results, [&](ValueId value) { return needed.contains(value); })) continue;
      subgraph.ops.push_back(id);
      for_each_capture(graph_, op, [&](ValueId value, bool is_table) { leaves.emplace(value, is_table); });
      for (const ValueId value : find_free_values(graph_, op)) {
        if (!stored_.contains(value)) {
          needed.insert(value);
        } else if (graph_[value].region != body_region) {
          leaves.emplace(value, false);
        }
      }
    }
    for (const auto& [value, is_table] : leaves) {
      if (is_constant(value)) {
        subgraph.ops.push_back(graph_[value].op);
        continue;
      }
      const Shape shape = adjust_rank(graph_.shape(value), domain.size(), is_table ? 1 : 0);
      subgraph.operands.push_back(value);
      subgraph.layout.operands.push_back(store_operand(value, shape, is_table));
    }
    std::ranges::reverse(subgraph.ops);
    return subgraph;
  }

  void add_stage(StageSubgraph subgraph, const Shape& domain, AxisSet split_axes,
                 AxisSet combined_axes = {}) {
    const std::size_t rank = domain.size();
    subgraph.layout.shape = domain;
    subgraph.layout.cut = to_axis_flags(split_axes, rank);
    subgraph.layout.across = to_axis_flags(combined_axes, rank);
    for (const ValueId value : subgraph.results) {
      const Shape shape = adjust_rank(graph_.shape(value), rank);
      subgraph.layout.results.push_back({graph_.dtype(value), shape});
      stored_[value] = {next_array_++, shape, to_axis_flags(split_axes & get_non_unit_axes(shape), rank)};
    }
    stages_.stages.push_back(std::move(subgraph));
  }

  const Function& graph_;
  std::span<const Dims> chunked_;
  const RefusalFactory& make_refusal_;
  std::size_t next_array_;
  std::vector<bool> is_chained_;  // for each value, whether it is an `insert` that only the next one uses
  std::unordered_map<ValueId, StoredArray> stored_;
  Stages stages_;
};

}  // namespace

Stages split_into_stages(const Function& groups, std::span<const Dims> chunked,
                         const RefusalFactory& make_refusal) {
  return StageSplitter(groups, chunked, make_refusal).run();
}

}  // namespace fw::rewrites
