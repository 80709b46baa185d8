// Buffer assignment for `lower`. An update takes the buffer of its base unless a later operation reads the
// elements that it overwrites, and the nest that computes its operands applies it if that is safe too.
//
//   %v = fused { yield (exp %x) }          nest { store %y[:1], 0 }
//   %y = insert 0, %v at [1:]        =>    nest { store %y[1:], (exp (load %x)) }
#include "rewrites/loops/storage.hpp"

#include <algorithm>
#include <ranges>

#include "abi/overlap.hpp"
#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "rewrites/box.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/pieces.hpp"
#include "rewrites/graph/slice_cloner.hpp"
#include "rewrites/loops/hazards.hpp"

namespace fw::rewrites {

using namespace ir;

Dims get_broadcast_strides(std::span<const std::int64_t> shape, const Dims& strides, std::size_t rank) {
  Dims result = Dims::filled(rank, 0);
  for (std::size_t from_end = 1; from_end <= std::min(rank, shape.size()); ++from_end) {
    if (shape[shape.size() - from_end] != 1) result[rank - from_end] = strides[strides.size() - from_end];
  }
  return result;
}

namespace {

class StoragePlanner {
 public:
  StoragePlanner(const Function& graph, const Context& context, const std::vector<bool>& deferred,
                 Builder& builder)
      : graph_(graph),
        ops_(graph.body().ops),
        context_(context),
        deferred_(deferred),
        builder_(builder),
        orders_(infer_memory_orders(graph)),
        has_updates_(std::ranges::any_of(ops_, [&](OpId id) { return is_update(graph[id].code); })) {}

  StoragePlan run() {
    plan_.steps.resize(ops_.size() + 1);
    if (has_updates_) find_users();
    std::vector<Location> outputs;
    outputs.reserve(graph_.body().yields.size());
    for (std::size_t k = 0; k < graph_.body().yields.size(); ++k) outputs.push_back(declare_output(k));
    if (has_updates_) propagate_destinations();
    for (std::size_t position = 0; position < ops_.size(); ++position)
      assign_locations(graph_[ops_[position]], position);
    copy_results(outputs);
    return std::move(plan_);
  }

 private:
  using Use = HazardTracker::Use;

  /// The copies before an operation precede it.
  static std::size_t get_copy_time(std::size_t position) { return 2 * position; }
  static std::size_t get_nest_time(std::size_t position) { return 2 * position + 1; }
  [[nodiscard]] std::size_t get_position(ValueId value) const {
    return positions_[to_index(graph_[value].op)];
  }
  [[nodiscard]] static bool has_base(const Op& op) {
    return op.code == Opcode::insert || op.code == Opcode::scatter;
  }
  [[nodiscard]] ViewMap get_inserted_view(const Op& insert) const {
    return ViewMap::decode(insert.attributes, graph_.shape(insert.operands[1]));
  }

  /// A result has a use without a user.
  void find_users() {
    positions_.resize(graph_.ops.size());
    uses_.resize(graph_.values.size());
    for (std::size_t position = 0; position < ops_.size(); ++position) {
      const Op& op = graph_[ops_[position]];
      positions_[to_index(ops_[position])] = position;
      bool is_base = has_base(op);
      for_each_capture(graph_, op, [&](ValueId value, bool is_table) {
        const Use::Kind kind = std::exchange(is_base, false)           ? Use::Kind::base_read
                               : is_table && op.code != Opcode::insert ? Use::Kind::read
                                                                       : Use::Kind::elementwise_read;
        std::vector<Use>& uses = uses_[to_index(value)];
        if (uses.empty() || uses.back().user != &op || uses.back().kind != kind)
          uses.push_back({get_nest_time(position), kind, &op});
      });
    }
    for (const ValueId value : graph_.body().yields)
      uses_[to_index(value)].push_back({get_copy_time(ops_.size())});
  }

  Location declare_output(std::size_t k) {
    const ValueId result = graph_.body().yields[k];
    const Type& type = graph_.type(result);
    const Dims strides =
        context_.find_output_strides(k).value_or(compute_dense_strides(type, orders_[to_index(result)]));
    const Location output{
        builder_.emit(Opcode::output, {}, type, Access{static_cast<std::int64_t>(k), strides}.encode()),
        {0, strides}};
    plan_.outputs.push_back(output.buffer);
    if (!deferred_[k]) set_destination(result, output);
    return output;
  }

  /// Makes `destination` the preferred location of `value`, or of the array of which it is a reshape.
  void set_destination(ValueId value, const Location& destination) {
    const Op& op = *graph_.get_producer(value);
    if (op.code != Opcode::reshape && op.code != Opcode::view) {
      const bool needs_dense_elements = op.code == Opcode::scatter || op.code == Opcode::compact;
      if (!needs_dense_elements || has_dense_rows(graph_.type(value), destination))
        destinations_.try_emplace(value, destination);
      return;
    }
    const Shape& source = graph_.shape(op.operands[0]);
    if (op.code == Opcode::view && !is_c_order_reshape(get_view_map(graph_, op), source)) return;
    if (const std::optional<Access> access = destination.access.reshape(graph_.shape(value), source))
      set_destination(op.operands[0], {destination.buffer, *access});
  }

  static bool has_dense_rows(const Type& type, const Location& location) {
    return type.shape.back() == 1 || location.access.strides.back() == size_of(type.dtype);
  }

  /// The array whose memory a view or a `reshape` may share.
  [[nodiscard]] ValueId find_root(ValueId value) const {
    const Op* reshape = graph_.get_producer(value = get_view_source(graph_, value), Opcode::reshape);
    return reshape != nullptr ? find_root(reshape->operands[0]) : value;
  }

  /// A base gets the location and the layout of its update, and the operand of a `reshape` gets C order.
  void propagate_destinations() {
    std::unordered_set<ValueId> returned;
    for (const ValueId value : graph_.body().yields) returned.insert(find_root(value));
    for (const OpId id : std::views::reverse(ops_)) {
      const Op& op = graph_[id];
      if (op.code == Opcode::reshape) std::ranges::sort(orders_[to_index(op.operands[0])]);
      if (op.code == Opcode::scatter) std::ranges::sort(orders_[to_index(op.result())]);
      if (!has_base(op) || graph_.shape(op.operands[0]) != graph_.shape(op.result())) continue;
      orders_[to_index(op.operands[0])] = orders_[to_index(op.result())];
      // The final copy to one output must not overwrite the source of another.
      if (const auto found = destinations_.find(op.result());
          found != destinations_.end() && !returned.contains(find_root(op.operands[0])))
        set_destination(op.operands[0], Location(found->second));
    }
  }

  Location create_temporary(ValueId value) {
    const Type& type = graph_.type(value);
    return {builder_.emit(Opcode::temporary, {}, type),
            {0, compute_dense_strides(type, orders_[to_index(value)])}};
  }

  Location allocate_array(ValueId value) {
    const auto found = destinations_.find(value);
    return found != destinations_.end() && occupied_outputs_.insert(found->second.buffer).second
               ? found->second
               : create_temporary(value);
  }

  void set_location(ValueId value, const Location& location) {
    plan_.locations[value] = location;
    if (!has_updates_) return;
    for (const Use& use : uses_[to_index(value)]) {
      // A view may follow an update of its source in the body, and its reads must be known before that.
      if (use.user != nullptr && use.user->code == Opcode::view) {
        set_location(use.user->result(), location.apply_view(get_view_map(graph_, *use.user)));
      } else {
        hazards_.add_use(graph_.type(value), location, use);
      }
    }
  }

  void add_copy(std::size_t position, const StoragePlan::Copy& copy) {
    plan_.steps[position].copies.push_back(copy);
    if (has_updates_) hazards_.add_use(copy.type, copy.to, {get_copy_time(position), Use::Kind::write});
  }

  void assign_locations(const Op& op, std::size_t position) {
    if (op.code == Opcode::fused) {
      for (const ValueId result : op.results) {
        set_location(result, allocate_array(result));
        if (has_updates_)
          hazards_.add_use(graph_.type(result), plan_.locations[result],
                           {get_nest_time(position), Use::Kind::write});
      }
    } else if (op.code == Opcode::view) {
      if (!plan_.locations.contains(op.result()))
        set_location(op.result(), plan_.locations.at(op.operands[0]).apply_view(get_view_map(graph_, op)));
    } else if (op.code == Opcode::input || op.code == Opcode::constant) {
      const ValueId buffer = builder_.emit(op.code, {}, graph_.type(op.result()), op.attributes);
      set_location(op.result(), {buffer, {0, Access::decode(op.attributes).strides}});
      for (const Overlap& overlap : context_.overlaps) {
        if (op.code == Opcode::input && overlap.input == get_buffer_index(op))
          hazards_.add_alias(plan_.outputs[overlap.output], buffer, overlap.distance);
      }
    } else if (op.code == Opcode::reshape) {
      assign_reshape(op, position);
    } else if (is_update(op.code)) {
      assign_update(op, position);
    } else {
      throw_internal_error(std::string(get_op_info(op.code).name) + " is outside every group");
    }
  }

  void assign_reshape(const Op& op, std::size_t position) {
    const Type& source = graph_.type(op.operands[0]);
    const Shape& shape = graph_.shape(op.result());
    const Location from = plan_.locations.at(op.operands[0]);
    if (const std::optional<Access> access = from.access.reshape(source.shape, shape))
      return set_location(op.result(), {from.buffer, *access});
    // The operand's shape splits the axes of the result. Any destination for it was passed on to the operand.
    const Location to = allocate_array(op.result());
    add_copy(position, {source, from, to.apply_view(ViewMap::split(shape, source.shape))});
    set_location(op.result(), to);
  }

  /// The position of the group whose nest could apply `update`.
  [[nodiscard]] std::optional<std::size_t> find_host(const Op& update) const {
    const std::span<const ValueId> operands = get_streamed_operands(update);
    const ValueId last = std::ranges::max(operands, {}, [&](ValueId value) { return get_position(value); });
    const Op* group = graph_.get_producer(last, Opcode::fused);
    if (group == nullptr) return std::nullopt;
    const std::size_t position = get_position(last);
    if (update.code == Opcode::insert) return position;

    const CodeSize size = CodeSize::measure_with_regions(graph_, *group);
    const Domain domain = Domain::of(graph_, *group);
    const auto has_other_tiles = [&](const Op* other) {
      return other->code != Opcode::insert && get_tile_extent(*other) != get_tile_extent(update);
    };
    if (size.has_reduction || domain.reduces() || !size.may_be_epilogue() ||
        !have_same_extents(domain.shape, graph_.shape(operands[0])) ||
        std::ranges::any_of(plan_.steps[position].updates, has_other_tiles))
      return std::nullopt;
    const bool serializes_group = get_tile_extent(update) == 0 &&
                                  estimate_cycles(graph_, *group) > CostModel::max_serialized_cycles &&
                                  domain.shape.product() > CostModel::max_small_domain_elements;
    return serializes_group ? std::nullopt : std::optional(position);
  }

  /// The location at which `update` would be in place, if its base has writable memory.
  std::optional<Location> find_base_location(const Op& update) {
    const Type& type = graph_.type(update.result());
    if (!has_base(update) || graph_.shape(update.operands[0]) != type.shape) return std::nullopt;
    const Location& base = plan_.locations.at(update.operands[0]);
    if (update.code == Opcode::scatter && !has_dense_rows(type, base)) return std::nullopt;
    if (builder_.function().get_producer(base.buffer, Opcode::temporary) != nullptr)
      return abi::overlaps_itself(Footprint{type, base.access}.to_view()) ? std::nullopt
                                                                          : std::optional(base);
    const auto found = destinations_.find(update.result());
    if (found == destinations_.end()) return std::nullopt;
    const Location& destination = found->second;
    const bool is_destination =
        base.buffer == destination.buffer
            ? Footprint{type, base.access}.has_same_elements({type, destination.access})
            : !occupied_outputs_.contains(destination.buffer) &&
                  hazards_.is_same_memory(type, destination, base);
    return is_destination ? std::optional(destination) : std::nullopt;
  }

  /// Schedules the write of `update` to the array at `location`, in its host if possible.
  bool try_scheduling(const Op& update, std::size_t position, const Location& location) {
    const bool is_insert = update.code == Opcode::insert;
    const Type& type = graph_.type(is_insert ? update.operands[1] : update.result());
    const Location target = is_insert ? location.apply_view(get_inserted_view(update)) : location;
    std::optional<std::size_t> host = find_host(update);
    // A call that fails must leave its inputs unmodified.
    const bool preserves_input =
        context_.preserves_inputs_on_failure && hazards_.aliases_input(location.buffer);
    if (host && ((preserves_input && can_fail(graph_, graph_[ops_[*host]])) ||
                 !hazards_.may_write(update, type, target, get_nest_time(*host))))
      host.reset();
    if (!host && !hazards_.may_write(update, type, target, get_nest_time(position))) return false;

    plan_.steps[host.value_or(position)].updates.push_back(&update);
    hazards_.add_use(type, target, {get_nest_time(host.value_or(position)), Use::Kind::write});
    for (const ValueId operand : get_streamed_operands(update)) {
      const auto is_hosted = [&](const Use& use) {
        return use.kind != Use::Kind::base_read &&
               std::ranges::contains(plan_.steps[*host].updates, use.user);
      };
      if (host && get_position(operand) == *host && std::ranges::all_of(uses_[to_index(operand)], is_hosted))
        plan_.unstored_values.insert(operand);
    }
    return true;
  }

  void assign_update(const Op& update, std::size_t position) {
    std::optional<Location> location = find_base_location(update);
    if (location && try_scheduling(update, position, *location)) {
      occupied_outputs_.insert(location->buffer);
      hazards_.remove_base_read(plan_.locations.at(update.operands[0]).buffer, update);
      return set_location(update.result(), *location);
    }
    location = allocate_array(update.result());
    // Writing to an output that overlaps an input could clobber the operands.
    if (hazards_.aliases_input(location->buffer) &&
        !hazards_.may_write(update, graph_.type(update.result()), *location, get_copy_time(position)))
      location = create_temporary(update.result());
    if (has_base(update)) copy_base(update, position, *location);
    if (!try_scheduling(update, position, *location))
      throw_internal_error("an update cannot write its own buffer");
    set_location(update.result(), *location);
  }

  /// `first` and the inserts that follow it, each of which has the previous one as its base.
  [[nodiscard]] std::vector<const Op*> list_insert_chain(const Op& first) const {
    std::vector<const Op*> chain;
    for (const Op* next = &first; next != nullptr && next->code == Opcode::insert;) {
      const std::vector<Use>& uses = uses_[to_index(chain.emplace_back(next)->result())];
      const auto base_read = std::ranges::find(uses, Use::Kind::base_read, &Use::kind);
      next =
          base_read != uses.end() && graph_.shape(base_read->user->result()) == graph_.shape(first.result())
              ? base_read->user
              : nullptr;
    }
    return chain;
  }

  /// Whether strided inserts such as `y[::2]` and `y[1::2]` overwrite everything before anything is read.
  [[nodiscard]] bool are_partition(std::span<const Op* const> chain) const {
    const Shape& shape = graph_.shape(chain.front()->result());
    std::vector<Footprint> regions;
    std::int64_t element_count = 0;
    for (const Op* insert : chain.first(std::min(chain.size(), CostModel::max_copied_box_count))) {
      const ViewMap view = get_inserted_view(*insert);
      const Footprint region{{DType::uint8, view.shape},
                             Access{0, c_strides(shape, DType::uint8)}.apply_view(view)};
      if (std::ranges::any_of(regions, [&](const Footprint& other) { return other.overlaps(region); }))
        return false;
      regions.push_back(region);
      element_count += view.shape.product();
      if (element_count == shape.product()) return true;
      if (uses_[to_index(insert->result())].size() > 1) return false;
    }
    return false;
  }

  /// The parts of the base of `chain` that some operation may read.
  [[nodiscard]] std::vector<Box> find_live_boxes(std::span<const Op* const> chain, const Shape& shape) const {
    if (!chain.empty() && are_partition(chain)) return {};
    std::vector<Box> boxes{Box::cover_shape(shape)};
    for (std::size_t index = 0; index < chain.size() && !boxes.empty(); ++index) {
      if (const ViewMap view = get_inserted_view(*chain[index]); is_box_view(view)) {
        std::vector<Box> remaining;
        for (const Box& box : boxes) remaining.append_range(box.subtract(Box::enclose_view(view)));
        if (remaining.size() > CostModel::max_copied_box_count) break;
        boxes = std::move(remaining);
      }
      const auto reads_base = [&](const Use& use) {
        if (use.kind == Use::Kind::base_read)
          return index + 1 == chain.size() || use.user != chain[index + 1];
        if (use.user == nullptr || use.user->code != Opcode::view) return true;
        const ViewMap view = get_view_map(graph_, *use.user);
        return view.shape.product() != 0 && std::ranges::any_of(boxes, [&](const Box& box) {
                 return box.intersect(Box::enclose_view(view)).has_value();
               });
      };
      if (std::ranges::any_of(uses_[to_index(chain[index]->result())], reads_base)) break;
    }
    return boxes;
  }

  void copy_base(const Op& update, std::size_t position, const Location& location) {
    const auto& [dtype, shape] = graph_.type(update.result());
    const ValueId base = update.operands[0];
    Location from = plan_.locations.at(base);
    from.access.strides = get_broadcast_strides(graph_.shape(base), from.access.strides, shape.size());
    const std::vector<const Op*> chain = list_insert_chain(update);

    // If the copy precedes the nests that compute the values, they can store over it.
    std::size_t first_host = find_host(update).value_or(position);
    for (const Op* insert : chain) first_host = std::min(first_host, find_host(*insert).value_or(position));
    const std::size_t copy_position =
        hazards_.aliases_input(location.buffer) ? position : std::max(first_host, get_position(base) + 1);

    std::vector<Box> boxes = find_live_boxes(chain, shape);
    std::int64_t live_count = 0;
    for (const Box& box : boxes) live_count += box.shape.product();
    const bool copies_all = copy_position == first_host && live_count > shape.product() / 2;
    if (copies_all) boxes = {Box::cover_shape(shape)};
    for (const Box& box : boxes)
      add_copy(copy_position, {{dtype, box.shape},
                               from.apply_view(box.to_view()),
                               location.apply_view(box.to_view()),
                               box.shape == shape ? 0 : box.compute_piece_id()});
  }

  void copy_results(const std::vector<Location>& outputs) {
    const Values& results = graph_.body().yields;
    std::vector<StoragePlan::Copy> deferred_copies;
    for (std::size_t k = 0; k < results.size(); ++k) {
      const Type& type = graph_.type(results[k]);
      Location source = plan_.locations.at(results[k]);
      if (source.buffer == outputs[k].buffer || hazards_.is_same_memory(type, outputs[k], source)) continue;
      if (!deferred_[k] || builder_.function().get_producer(source.buffer, Opcode::temporary) == nullptr) {
        const Location target = deferred_[k] ? create_temporary(results[k]) : outputs[k];
        plan_.steps.back().copies.push_back({type, std::exchange(source, target), target});
      }
      if (deferred_[k]) deferred_copies.push_back({type, source, outputs[k]});
    }
    plan_.steps.back().copies.append_range(deferred_copies);
  }

  const Function& graph_;
  const std::vector<OpId>& ops_;
  const Context& context_;
  const std::vector<bool>& deferred_;
  Builder& builder_;
  std::vector<Dims> orders_;
  std::unordered_map<ValueId, Location> destinations_;  // in outputs
  std::unordered_set<ValueId> occupied_outputs_;
  StoragePlan plan_;
  bool has_updates_;
  // Only if there are updates:
  std::vector<std::size_t> positions_;  // of each operation in the body
  std::vector<std::vector<Use>> uses_;  // of each value
  HazardTracker hazards_;
};

}  // namespace

StoragePlan plan_storage(const Function& graph, const Context& context, const std::vector<bool>& deferred,
                         Builder& builder) {
  return StoragePlanner(graph, context, deferred, builder).run();
}

}  // namespace fw::rewrites
