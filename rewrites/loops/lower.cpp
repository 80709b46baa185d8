// Converts each fused group to a loop nest with explicit loads and stores. `storage.cpp` assigns the
// buffers. Views become the offsets and strides of accesses. `loop_mapping.cpp` chooses the loops.
//
//   %y = fused {domain=[10,20]} {          nest {extents=[200]} {
//     yield (exp %x)                 =>      %0 = load %x {strides=[4]}
//   }                                        store %y, (exp %0) {strides=[4]}
//                                          }
#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/buffer_uses.hpp"
#include "rewrites/loops/loop_mapping.hpp"
#include "rewrites/loops/passes.hpp"
#include "rewrites/loops/storage.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

class Lowering : Rewriter {
 public:
  Lowering(const Function& graph, const Context& context, const std::vector<bool>& deferred)
      : Rewriter(graph, Hoisting::off),
        plan_(plan_storage(graph, context, deferred, builder())),
        merges_contiguous_axes_(context.merges_contiguous_axes) {}

  Function build() {
    const std::vector<OpId>& ops = old().body().ops;
    for (std::size_t position = 0; position <= ops.size(); ++position) {
      const StoragePlan::Step& step = plan_.steps[position];
      for (const StoragePlan::Copy& copy : step.copies) emit_copy_nest(copy);
      updates_ = step.updates;
      if (position < ops.size() && (old()[ops[position]].code == Opcode::fused || !updates_.empty()))
        lower_group(old()[ops[position]]);
    }
    return builder().finish(plan_.outputs);
  }

 private:
  [[nodiscard]] Type convert_type(const Type& type) const override {
    return mapping_ ? Type{type.dtype, mapping_->map_shape(type.shape)} : type;
  }

  [[nodiscard]] Access map_access(std::span<const std::int64_t> shape, const Access& access) const {
    return {access.offset, mapping_->map_strides(get_broadcast_strides(shape, access.strides, rank_))};
  }

  ValueId emit_load(const Type& type, const Location& location) {
    if (builder().function().constant_bits(location.buffer)) {
      return builder().broadcast_to(location.buffer, convert_type(type).shape);
    }
    return builder().emit(Opcode::load, {location.buffer}, convert_type(type),
                          map_access(type.shape, location.access).encode());
  }

  void emit_store(ValueId value, const Shape& shape, const Location& location) {
    builder().create(Opcode::store, {location.buffer, value}, {},
                     map_access(shape, location.access).encode());
  }

  void add_access_pattern(GroupSummary& summary, const Type& type, const Dims& strides, double weight) const {
    const auto bytes = static_cast<double>(type.shape.product()) * static_cast<double>(size_of(type.dtype));
    summary.access_patterns.push_back({get_broadcast_strides(type.shape, strides, rank_), weight * bytes});
  }

  void choose_loops(GroupSummary summary) {
    // No two axes are contiguous in an access whose strides are all equal.
    if (!merges_contiguous_axes_) summary.access_patterns.push_back({Dims::filled(rank_, 1), 0});
    mapping_.emplace(summary);
  }

  void open_nest() {
    builder().open({}, Hoisting::off);
    loaded_.clear();
  }

  void close_nest(const Nest& nest) {
    builder().create(Opcode::nest, {}, {}, nest.encode(), {builder().close({})});
  }

  void emit_copy_nest(const StoragePlan::Copy& copy) {
    const auto& [type, from, to, piece] = copy;
    if (type.shape.product() == 0) return;
    rank_ = type.shape.size();
    const Dims zeros = Dims::filled(rank_, 0);
    GroupSummary summary{.domain = {type.shape, zeros}, .stacked_flags = zeros};
    add_access_pattern(summary, type, from.access.strides, 1);
    add_access_pattern(summary, type, to.access.strides, CostModel::store_order_weight);
    choose_loops(std::move(summary));
    builder().inherit_origin({.piece = piece});
    open_nest();
    emit_store(emit_load(type, from), type.shape, to);
    close_nest(mapping_->get_nest());
    mapping_.reset();
  }

  /// A table's type and access without its first axis.
  [[nodiscard]] std::pair<Type, Access> get_table_row(ValueId table) const {
    const Shape& shape = old().shape(table);
    const Access& access = plan_.locations.at(table).access;
    return {{old().dtype(table), Shape({shape.begin() + 1, shape.end()})},
            {access.offset, Dims({access.strides.begin() + 1, access.strides.end()})}};
  }

  /// Visits the elementwise operands of `op` and of its nested operations, and the yields of its regions.
  template <class Visit>
  void for_each_use(const Op& op, Visit visit) const {
    for (const ValueId value : std::span(op.operands).subspan(op.code == Opcode::gather ? 1 : 0))
      visit(value);
    for (const RegionId region : op.regions) {
      for (const ValueId value : old()[region].yields) visit(value);
      for (const OpId inner : old()[region].ops) for_each_use(old()[inner], visit);
    }
  }

  /// The location of the elements that `insert` writes.
  [[nodiscard]] Location get_inserted_location(const Op& insert) const {
    return plan_.locations.at(insert.result())
        .apply_view(ViewMap::decode(insert.attributes, old().shape(insert.operands[1])));
  }

  /// The value in the nest of `group` for an operand of one of its updates.
  [[nodiscard]] ValueId get_streamed_value(const Op& group, ValueId operand) const {
    return old().get_producer(operand) == &group ? old()[group.regions[0]].yields[old()[operand].index]
                                                 : operand;
  }

  void summarize_updates(const Op& group, GroupSummary& summary) const {
    for (const Op* update : updates_) {
      for (const ValueId operand : get_streamed_operands(*update)) {
        if (old().get_producer(operand) != &group)
          add_access_pattern(summary, old().type(operand), plan_.locations.at(operand).access.strides, 1);
      }
      if (update->code == Opcode::insert) {
        add_access_pattern(summary, old().type(update->operands[1]),
                           get_inserted_location(*update).access.strides, CostModel::store_order_weight);
      } else {
        summary.ordered_tile_extent = get_tile_extent(*update);
        summary.allows_unrolling = summary.allows_unrolling && update->code != Opcode::compact;
      }
    }
  }

  GroupSummary summarize_group(const Op& group, const Domain& domain) {
    GroupSummary summary{
        .domain = domain, .stacked_flags = Dims::filled(rank_, 0), .sum_order = SumOrder::of(old(), group)};
    summarize_updates(group, summary);
    if (group.code != Opcode::fused) return summary;
    std::unordered_set<ValueId> seen;
    for_each_use(group, [&](ValueId value) {
      if (old()[value].region != body_region || old().shape(value).empty() || !seen.insert(value).second)
        return;
      add_access_pattern(summary, old().type(value), plan_.locations.at(value).access.strides, 1);
      summary.cycles +=
          static_cast<double>(size_of(old().dtype(value))) / CostModel::loop_mapping_bytes_per_cycle;
    });
    for (const ValueId result : group.results) {
      if (plan_.unstored_values.contains(result)) continue;
      add_access_pattern(summary, old().type(result), plan_.locations.at(result).access.strides,
                         CostModel::store_order_weight);
    }
    old().walk(group.regions[0], [&](OpId id) {
      const Op& op = old()[id];
      if (op.code == Opcode::index)
        add_access_pattern(summary, old().type(op.result()), get_access(op).strides, 0);
      if (op.code == Opcode::gather) {
        const auto [row, access] = get_table_row(op.operands[0]);
        add_access_pattern(summary, row, access.strides, 1);
      }
      if (op.code == Opcode::stack && op.operands.size() > 1) summary.stacked_flags[get_domain_axis(op)] = 1;
      if (op.code == Opcode::scan && domain.shape[get_domain_axis(op)] != 1)
        summary.scan_axis = get_domain_axis(op);
    });
    summary.cycles += estimate_cycles(old(), group);

    std::unordered_set<ValueId> after_reduction;
    const std::int64_t result_count = summary.domain.get_result_shape().product();
    for (const OpId id : old()[group.regions[0]].ops) {
      const Op& op = old()[id];
      bool uses_reduction = false;
      for_each_use(
          op, [&](ValueId value) { uses_reduction = uses_reduction || after_reduction.contains(value); });
      if (uses_reduction || reduces_any_axis(op))
        after_reduction.insert(op.results.begin(), op.results.end());
      if (!uses_reduction) continue;
      const std::optional<Shape> joint =
          broadcast(old().shape(op.result()), summary.domain.get_result_shape());
      summary.rereads_reduced_row =
          summary.rereads_reduced_row || reduces_any_axis(op) || !joint || joint->product() != result_count;
    }
    // A result of the reduced shape needs the loop order of a row reduction even if the group contains no
    // reduction.
    if (after_reduction.empty() && summary.domain.reduces()) summary.rereads_reduced_row = true;
    return summary;
  }

  [[nodiscard]] bool reduces_any_axis(const Op& op) const {
    return is_reduction(op.code) && Domain::of(old(), op).reduces();
  }

  /// The axis of a `stack` or a `scan`.
  [[nodiscard]] std::size_t get_domain_axis(const Op& op) const {
    return (op.code == Opcode::scan ? get_scan_axis(op) : get_stack_axis(op)) + rank_ -
           old().shape(op.result()).size();
  }

  /// `group` may also be an update that has its own nest.
  void lower_group(const Op& group) {
    const bool is_fused = group.code == Opcode::fused;
    const Shape& streamed_shape = old().shape(is_fused ? group.result() : get_streamed_operands(group)[0]);
    const Domain domain =
        is_fused ? Domain::of(old(), group) : Domain{streamed_shape, Dims::filled(streamed_shape.size(), 0)};
    if (domain.shape.product() == 0) return;
    rank_ = domain.shape.size();
    choose_loops(summarize_group(group, domain));
    if (mapping_->count_partial_results() > 1) {
      lower_split_reduction(group);
    } else {
      open_nest();
      if (is_fused) {
        for (const OpId id : old()[group.regions[0]].ops) lower_op(old()[id]);
        for (std::size_t k = 0; k < group.results.size(); ++k) store_result(group, k);
      }
      for (const Op* update : updates_) {
        if (!is_fused || update->code != Opcode::insert) emit_update(group, *update);
      }
      builder().inherit_origin(group);
      close_nest(mapping_->get_nest());
    }
    mapping_.reset();
  }

  void store_result(const Op& group, std::size_t k) {
    const ValueId value = old()[group.regions[0]].yields[k];
    load_if_outside(value);
    if (!plan_.unstored_values.contains(group.results[k]))
      emit_store(get_mapped(value), old().shape(value), plan_.locations.at(group.results[k]));
    for (const Op* update : updates_) {
      if (update->code == Opcode::insert && update->operands[1] == group.results[k])
        emit_update(group, *update);
    }
  }

  void emit_update(const Op& group, const Op& update) {
    const Location& target = plan_.locations.at(update.result());
    Values operands{target.buffer};
    for (const ValueId operand : get_streamed_operands(update)) {
      const ValueId value = get_streamed_value(group, operand);
      load_if_outside(value);
      operands.push_back(get_mapped(value));
    }
    if (update.code == Opcode::insert)
      return emit_store(operands[1], old().shape(update.operands[1]), get_inserted_location(update));

    const auto access_by_tile = [&](std::int64_t offset, std::int64_t stride) {
      Access access{offset, Dims::filled(mapping_->get_nest().rank(), 0)};
      access.strides[0] = stride;
      return access.encode();
    };
    if (update.code == Opcode::scatter) {
      Attributes attributes{std::to_underlying(get_combining_opcode(update)),
                            old().shape(update.result()).back()};
      attributes.append_range(
          access_by_tile(target.access.offset, get_tile_extent(update) != 0 ? target.access.strides[0] : 0));
      builder().create(Opcode::store_at, operands, {}, attributes);
      return;
    }
    const auto& [offsets, access] = plan_.locations.at(update.operands[2]);
    for (const std::int64_t offset : {access.offset, access.offset + access.strides[0]})
      operands.push_back(builder().emit(Opcode::load_tile, {offsets}, {DType::int64},
                                        access_by_tile(offset, access.strides[0])));
    builder().create(Opcode::append, operands, {}, access_by_tile(target.access.offset, 0));
  }

  /// The first nest reduces each tile; the second combines the partial results and computes the epilogue.
  /// Both are built from the entire group, and dead code elimination removes the unused operations.
  void lower_split_reduction(const Op& group) {
    const Nest& first = mapping_->get_nest();
    const Region& body = old()[group.regions[0]];
    const std::int64_t element_count = first.extents.product();
    // The second nest's axis for the tiles along each reduced axis. A sum with a fixed order needs the tree
    // of each axis. Other reductions take all tiles as one row.
    const bool has_fixed_order = SumOrder::of(old(), group).is_fixed();
    Nest second = first;
    Dims tile_axes = Dims::filled(first.rank(), 0);
    for (std::size_t axis = 0; axis < first.rank(); ++axis) {
      if (first.reduced[axis] == 0) continue;
      second.extents[axis] = 1;
      if (first.unrolled[axis] == 0) second.block_axis = static_cast<std::int64_t>(axis);
    }
    for (std::int64_t axis = 0; axis < std::ssize(tile_axes); ++axis) {
      if (first.reduced[axis] == 0) continue;
      tile_axes[axis] = has_fixed_order && axis < first.block_axis ? axis : second.block_axis;
      second.tile[tile_axes[axis]] = second.extents[tile_axes[axis]] *=
          divide_up(first.extents[axis], first.tile[axis]);
      second.tile[axis] = second.extents[axis];
    }
    if (has_fixed_order) second.block_length = 1;

    std::unordered_map<ValueId, Location> partials;
    open_nest();
    for (const OpId id : body.ops) {
      const Op& op = old()[id];
      lower_op(op);
      if (!reduces_any_axis(op)) continue;
      for (const ValueId result : op.results)
        partials[result] = store_partial(get_mapped(result), second, tile_axes);
    }
    const auto has_domain_shape = [&](std::size_t k) {
      return old().shape(group.results[k]).product() == element_count;
    };
    for (std::size_t k = 0; k < group.results.size(); ++k) {
      if (has_domain_shape(k)) store_result(group, k);
    }
    builder().inherit_origin(group);
    close_nest(first);

    open_nest();
    for (const OpId id : body.ops) {
      const Op& op = old()[id];
      if (!reduces_any_axis(op)) {
        lower_op(op);
        continue;
      }
      Values operands;
      for (const ValueId result : op.results) {
        const auto& [buffer, access] = partials.at(result);
        operands.push_back(
            builder().emit(Opcode::load, {buffer}, {old().dtype(result), second.extents}, access.encode()));
      }
      map(op.results,
          builder().reduce(op.code, operands, mapping_->get_reduced_axes(),
                           get_reduction_order(op) == ReductionOrder::any ? ReductionOrder::any
                                                                          : ReductionOrder::pairwise));
    }
    for (std::size_t k = 0; k < group.results.size(); ++k) {
      if (!has_domain_shape(k)) store_result(group, k);
    }
    close_nest(second);
  }

  /// Stores a tile's partial result in a new temporary, and returns the location from which `second` reads
  /// it.
  Location store_partial(ValueId value, const Nest& second, const Dims& tile_axes) {
    const Nest& first = mapping_->get_nest();
    const Type type{builder().dtype(value), second.extents};
    Location partial{
        builder().emit(Opcode::temporary, {}, type),
        {0, get_broadcast_strides(type.shape, c_strides(type.shape, type.dtype), type.shape.size())}};
    Access by_tile = partial.access;
    Dims next_strides = partial.access.strides;
    for (std::size_t axis = first.rank(); axis-- > 0;) {
      const std::int64_t tile_count = divide_up(first.extents[axis], first.tile[axis]);
      if (first.reduced[axis] == 0) continue;
      by_tile.strides[axis] = tile_count > 1 ? next_strides[tile_axes[axis]] : 0;
      next_strides[tile_axes[axis]] *= tile_count;
    }
    builder().create(Opcode::store, {partial.buffer, value}, {}, by_tile.encode());
    return partial;
  }

  void load_if_outside(ValueId value) {
    if (old()[value].region == body_region && loaded_.insert(value).second) {
      map(value, emit_load(old().type(value), plan_.locations.at(value)));
    }
  }

  /// Each load is emitted just before its first use, outside every branch and loop.
  void lower_op(const Op& op) {
    builder().inherit_origin(op);
    for_each_use(op, [&](ValueId value) { load_if_outside(value); });
    rewrite(op);
  }

  void rewrite(const Op& op) override {
    if (is_reduction(op.code)) {
      Values values = get_mapped(op.operands);
      if (reduces_any_axis(op)) {
        values = builder().reduce(op.code, values, mapping_->get_reduced_axes(), get_reduction_order(op));
      } else if (op.code == Opcode::reduce_sum) {  // which starts from +0
        values[0] = builder().apply(Opcode::add, {values[0], builder().integer(old().dtype(op.result()), 0)});
      }
      for (std::size_t k = 0; k < values.size(); ++k) {
        map(op.results[k], builder().broadcast_to(values[k], convert_type(old().type(op.results[k])).shape));
      }
    } else if (op.code == Opcode::scan) {
      lower_scan(op);
    } else if (op.code == Opcode::index || op.code == Opcode::stack || op.code == Opcode::gather) {
      map(op.result(), lower_positional(op, convert_type(old().type(op.result()))));
    } else {
      clone(op);
    }
  }

  void lower_scan(Op scan) {
    if (old().shape(scan.result())[get_scan_axis(scan)] != 1) {
      set_attribute(scan, {Opcode::scan, "axis"}, mapping_->map_axis(get_domain_axis(scan)));
      return clone(scan);
    }
    const Shape shape = convert_type(old().type(scan.result())).shape;
    const auto broadcast_all = [&](Values values) {
      for (ValueId& value : values) value = builder().broadcast_to(value, shape);
      return values;
    };
    map(old()[scan.regions[0]].arguments, broadcast_all(get_mapped(scan.operands)));
    map(scan.results, broadcast_all(inline_region(scan.regions[0])));
  }

  ValueId lower_positional(const Op& op, const Type& type) {
    if (op.code == Opcode::index) {
      return builder().emit(op.code, {}, type, map_access(old().shape(op.result()), get_access(op)).encode());
    }
    if (op.code == Opcode::stack) {
      if (op.operands.size() == 1) return builder().broadcast_to(get_mapped(op.operands[0]), type.shape);
      return builder().emit(op.code, get_mapped(op.operands), type,
                            {mapping_->map_axis(get_domain_axis(op))});
    }
    const Location& table = plan_.locations.at(op.operands[0]);
    const auto [row, access] = get_table_row(op.operands[0]);
    Attributes attributes = map_access(row.shape, access).encode();
    attributes.insert(attributes.begin(), {old().shape(op.operands[0])[0], table.access.strides[0]});
    return builder().emit(Opcode::fetch, {table.buffer, get_mapped(op.operands[1])}, type, attributes);
  }

  StoragePlan plan_;
  bool merges_contiguous_axes_;

  // Of the nest that is being built:
  std::optional<LoopMapping> mapping_;
  std::size_t rank_ = 0;
  std::span<const Op* const> updates_;
  std::unordered_set<ValueId> loaded_;
};

Function lower_with_deferred(const Function& graph, const Context& context,
                             const std::vector<bool>& deferred) {
  Function program = Lowering(graph, context, deferred).build();
  remove_dead_code(program);
  return program;
}

/// Defers the outputs whose direct store could clobber an input. Returns whether `deferred` changed.
bool defer_unsafe_outputs(const Function& program, const Context& context, std::vector<bool>& deferred) {
  if (context.overlaps.empty()) return false;
  const std::vector<bool> before = deferred;
  const BufferUseAnalysis buffer_uses(program);
  std::unordered_map<std::int64_t, ValueId> inputs;
  for (const OpId id : program.body().ops) {
    if (program[id].code == Opcode::input) inputs[get_buffer_index(program[id])] = program[id].result();
  }
  for (const Overlap& overlap : context.overlaps) {
    const std::vector<BufferUse>& uses = buffer_uses.get_uses(program.body().yields[overlap.output]);
    const auto is_write = [&](const BufferUse& use) { return writes_buffer(program[use.op].code); };
    if (std::ranges::none_of(uses, is_write) || deferred[overlap.output]) continue;
    const auto input = inputs.find(overlap.input);
    const bool clobbers_input = input != inputs.end() && std::ranges::any_of(uses, [&](const BufferUse& use) {
                                  return buffer_uses.clobbers_read(use, input->second, overlap.distance);
                                });
    deferred[overlap.output] =
        clobbers_input || (context.preserves_inputs_on_failure &&
                           buffer_uses.may_fail_after(std::ranges::find_if(uses, is_write)->nest));
    if (deferred[overlap.output] && context.remarks != nullptr) {
      context.remarks->push_back(
          {no_source_offset, "result " + std::to_string(overlap.output) + " goes through a temporary: " +
                                 (clobbers_input ? "its output overlaps elements that are read later"
                                                 : "a failure must not modify the input that it overlaps")});
    }
  }
  return deferred != before;
}

}  // namespace

int lower(Function& function, const Context& context) {
  std::vector<bool> deferred(function.body().yields.size());
  Function program = lower_with_deferred(function, context, deferred);
  if (defer_unsafe_outputs(program, context, deferred)) {
    program = lower_with_deferred(function, context, deferred);
    // Deferring one output moves the stores of other outputs with the same value. If that made one unsafe,
    // every output that overlaps an input is deferred, which needs no further check.
    if (defer_unsafe_outputs(program, context, deferred)) {
      for (const Overlap& overlap : context.overlaps) deferred[overlap.output] = true;
      program = lower_with_deferred(function, context, deferred);
    }
  }
  function = std::move(program);
  return static_cast<int>(
      std::ranges::count(function.body().ops, Opcode::nest, [&](OpId id) { return function[id].code; }));
}

}  // namespace fw::rewrites
