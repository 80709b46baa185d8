#include "frontend/iteration_vectorizer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <ranges>
#include <unordered_set>

namespace fw::frontend {
namespace {

bool is_elementwise_opcode(ir::Opcode code) {
  constexpr std::array kinds{ir::OpKind::elementwise, ir::OpKind::comparison, ir::OpKind::conversion,
                             ir::OpKind::math};
  return std::ranges::contains(kinds, ir::get_op_info(code).kind);
}

std::uint64_t get_bit(std::size_t index) { return std::uint64_t{1} << index; }

/// Returns the view of `count` iterations from `first`, of a vectorised value of `shape`.
ir::ViewMap slice_iterations(const ir::Shape& shape, std::int64_t first, std::int64_t count) {
  ir::ViewMap map = ir::ViewMap::identity(shape);
  map.start.back() = first;
  map.shape.back() = count;
  return map.canonicalize();
}

}  // namespace

IterationVectorizer::IterationVectorizer(ir::Builder& builder, ir::ValueId counter,
                                         std::int64_t max_scan_size)
    : builder_(builder),
      counter_(counter),
      range_(match_counter(builder.function(), counter).value_or(LoopCounter())),
      max_scan_size_(max_scan_size) {}

ir::ValueId IterationVectorizer::add_carried(ir::ValueId initial, ir::ValueId next) {
  if (carried_.size() == std::numeric_limits<CarriedSet>::digits) throw VectorizationFailure();
  const ir::ValueId placeholder = emit_placeholder(builder_, builder_.type(next));
  variants_[placeholder].sources = get_bit(carried_.size());
  carried_.push_back({placeholder, initial, next});
  return placeholder;
}

/// Returns the operands of the producer of `id`, and the values that its regions capture.
ir::Values IterationVectorizer::list_inputs(ir::ValueId id) const {
  ir::Values inputs;
  const auto add_inputs = [&](ir::OpId op) {
    inputs.append_range(function()[op].operands);
    for (const ir::RegionId region : function()[op].regions) inputs.append_range(function()[region].yields);
  };
  add_inputs(function()[id].op);
  for (const ir::RegionId region : function()[function()[id].op].regions) function().walk(region, add_inputs);
  std::erase_if(inputs, [&](ir::ValueId input) { return function()[input].region != ir::body_region; });
  return inputs;
}

void IterationVectorizer::find_variants(std::span<const ir::ValueId> roots, const Resolver& resolve) {
  struct Frame {
    ir::ValueId id;
    ir::ValueId replacement;
    ir::Values inputs;
    std::size_t next_input = 0;
  };
  std::unordered_set<ir::ValueId> visited;
  std::vector<Frame> stack;
  const auto visit = [&](ir::ValueId id) {
    if (id < counter_ || variants_.contains(id) || !visited.insert(id).second) return;
    const ir::ValueId replacement = resolve(id);
    stack.push_back(
        {id, replacement, replacement != ir::no_value ? ir::Values{replacement} : list_inputs(id)});
  };
  // The traversal adds carried values.
  for (std::size_t index = 0; index < roots.size() + carried_.size(); ++index) {
    visit(index < roots.size() ? roots[index] : carried_[index - roots.size()].next);
    while (!stack.empty()) {
      Frame& frame = stack.back();
      if (frame.next_input < frame.inputs.size()) {
        visit(frame.inputs[frame.next_input++]);
      } else {
        classify_value(frame.id, frame.replacement, frame.inputs);
        stack.pop_back();
      }
    }
  }
}

void IterationVectorizer::classify_value(ir::ValueId id, ir::ValueId replacement, const ir::Values& inputs) {
  const auto is_variant = [&](ir::ValueId input) { return variants_.contains(input); };
  if (id != counter_ && replacement == ir::no_value && std::ranges::none_of(inputs, is_variant)) return;
  Variant variant{.replacement = replacement};
  for (const ir::ValueId input : inputs) variant.sources |= get_sources(input);
  variants_[id] = variant;
  order_.push_back(id);
}

IterationVectorizer::CarriedSet IterationVectorizer::get_sources(ir::ValueId id) const {
  const auto found = variants_.find(id);
  return found == variants_.end() ? 0 : found->second.sources;
}

void IterationVectorizer::vectorize_values(std::span<const ir::ValueId> roots, const Resolver& resolve) {
  find_variants(roots, resolve);
  CarriedSet unresolved = 0;
  for (std::size_t index = 0; index < carried_.size(); ++index) unresolved |= get_bit(index);
  while (true) {
    for (const ir::ValueId id : order_) {
      if ((get_sources(id) & unresolved) == 0 && !vectorized_.contains(id)) vectorize_value(id);
    }
    if (unresolved == 0) return;
    unresolved &= ~resolve_carried_values(unresolved);
  }
}

/// Vectorises one strongly connected component of the carried values that depends on no other, and returns
/// it.
IterationVectorizer::CarriedSet IterationVectorizer::resolve_carried_values(CarriedSet unresolved) {
  CarriedSet smallest = unresolved;
  for (std::size_t index = 0; index < carried_.size(); ++index) {
    if ((unresolved & get_bit(index)) == 0) continue;
    const Carried& carried = carried_[index];
    if ((get_sources(carried.next) & unresolved) == 0) {
      vectorized_[carried.placeholder] = emit_shift(carried, get_all_iterations(carried.next));
      return get_bit(index);
    }
    CarriedSet reached = get_bit(index);
    for (CarriedSet pending = reached; pending != 0;) {
      const int source = std::countr_zero(pending);
      const CarriedSet added = get_sources(carried_[source].next) & unresolved & ~reached;
      reached |= added;
      pending = (pending & ~get_bit(source)) | added;
    }
    if (std::popcount(reached) < std::popcount(smallest)) smallest = reached;
  }
  emit_scan(smallest);
  return smallest;
}

void IterationVectorizer::emit_scan(CarriedSet cycle) {
  std::vector<Carried> members;
  std::vector<ir::Type> types;
  ir::Values initial;
  std::unordered_set<ir::ValueId> needed;
  for (std::size_t index = 0; index < carried_.size(); ++index) {
    if ((cycle & get_bit(index)) == 0) continue;
    const Carried& member = members.emplace_back(carried_[index]);
    types.push_back(append_axis(member.placeholder, range_.trip_count));
    if (types.back().shape != types.front().shape || types.back().shape.product() > max_scan_size_)
      throw VectorizationFailure();
    initial.push_back(get_all_iterations(member.initial));
    needed.insert(member.next);
  }
  ir::Values body;
  for (const ir::ValueId id : order_ | std::views::reverse) {
    if (!needed.contains(id) || (get_sources(id) & cycle) == 0) continue;
    body.push_back(id);
    const ir::ValueId replacement = variants_[id].replacement;
    needed.insert_range(replacement != ir::no_value ? ir::Values{replacement} : list_inputs(id));
  }

  const ValueMap outside = vectorized_;
  for (const auto& [member, argument] : std::views::zip(members, builder_.open(types)))
    vectorized_[member.placeholder] = argument;
  // A scan cannot fail, so it omits its checks. They run when its body is computed again from its results.
  bool omits_checks = false;
  for (const ir::ValueId id : body | std::views::reverse) {
    const ir::Op& op = *function().get_producer(id);
    const bool is_replaced = variants_[id].replacement != ir::no_value;
    if (!is_replaced && (op.code == ir::Opcode::check || op.code == ir::Opcode::narrow)) {
      vectorized_[id] = builder_.cast(get_all_iterations(op.operands.back()), builder_.dtype(id));
      omits_checks = true;
    } else if (is_replaced ||
               (is_elementwise_opcode(op.code) && !ir::has_flag(op.code, ir::flag::can_fail))) {
      vectorize_value(id);
    } else {
      throw VectorizationFailure();
    }
  }
  ir::Values yields;
  for (const Carried& member : members) yields.push_back(get_all_iterations(member.next));
  const ir::Values results =
      builder_.scan(initial, builder_.close(std::move(yields)), std::ssize(types[0].shape) - 1);
  vectorized_ = outside;
  for (const auto& [member, result] : std::views::zip(members, results)) {
    vectorized_[member.placeholder] = emit_shift(member, result);
    if (!omits_checks) vectorized_.try_emplace(member.next, result);
  }
  has_scan_ = true;
}

ir::ValueId IterationVectorizer::emit_shift(const Carried& carried, ir::ValueId next_values) {
  const ir::Shape shape = append_axis(carried.placeholder, range_.trip_count).shape;
  const ir::ValueId earlier = builder_.view(builder_.broadcast_to(next_values, shape),
                                            slice_iterations(shape, 0, range_.trip_count - 1));
  return builder_.insert(get_all_iterations(carried.initial), shape, earlier,
                         slice_iterations(shape, 1, range_.trip_count - 1));
}

ir::Type IterationVectorizer::append_axis(ir::ValueId id, std::int64_t extent) const {
  ir::Type type = builder_.type(id);
  if (type.shape.size() == Dims::capacity) throw VectorizationFailure();
  type.shape.push_back(extent);
  return type;
}

ir::ValueId IterationVectorizer::get_all_iterations(ir::ValueId id) {
  if (const auto found = vectorized_.find(id); found != vectorized_.end()) return found->second;
  return builder_.shape(id).empty() ? id : builder_.reshape(id, append_axis(id, 1).shape);
}

ir::ValueId IterationVectorizer::get_last_iteration(ir::ValueId id) {
  if (!variants_.contains(id)) return id;
  const ir::ValueId values = get_all_iterations(id);
  const ir::Shape& shape = builder_.shape(values);
  if (shape.empty()) return values;
  return builder_.reshape(builder_.view(values, slice_iterations(shape, shape.back() - 1, 1)),
                          builder_.shape(id));
}

/// Returns 0 if all values are 0-d.
std::int64_t IterationVectorizer::get_iteration_extent(const ir::Values& vectorized) const {
  std::int64_t extent = 0;
  for (const ir::ValueId id : vectorized) {
    if (!builder_.shape(id).empty()) extent = std::max(extent, builder_.shape(id).back());
  }
  return extent;
}

void IterationVectorizer::vectorize_value(ir::ValueId id) {
  const ir::ValueId replacement = variants_[id].replacement;
  if (replacement != ir::no_value) {
    vectorized_[id] = get_all_iterations(replacement);
  } else if (id == counter_) {
    vectorized_[id] = builder_.index({range_.trip_count}, {range_.start, {range_.step}});
  } else {
    vectorize_operation(*function().get_producer(id));
  }
}

void IterationVectorizer::vectorize_operation(const ir::Op& op) {
  builder_.set_source_offset(op.source_offset);
  if (op.results.empty()) return;
  if (const ir::ValueId access = vectorize_access(op); access != ir::no_value) {
    vectorized_[op.result()] = access;
    return;
  }
  ir::Values operands;
  for (const ir::ValueId operand : op.operands) operands.push_back(get_all_iterations(operand));
  const std::int64_t extent = get_iteration_extent(operands);
  std::vector<ir::Type> types;
  for (const ir::ValueId result : op.results) {
    types.push_back(extent == 0 && builder_.shape(result).empty()
                        ? builder_.type(result)
                        : append_axis(result, std::max<std::int64_t>(extent, 1)));
  }
  const ir::OpKind kind = ir::get_op_info(op.code).kind;
  ir::Values results;
  if (!op.regions.empty()) {
    results = vectorize_control_flow(op, operands);
  } else if (op.code == ir::Opcode::reshape) {
    results = {builder_.reshape(operands[0], types[0].shape)};
  } else if (is_elementwise_opcode(op.code) || kind == ir::OpKind::reduction ||
             kind == ir::OpKind::structure) {
    // A table without other axes is the one that a gather can keep in registers.
    if (op.code == ir::Opcode::gather &&
        builder_.shape(operands[0]) == ir::Shape{builder_.shape(op.operands[0])[0], 1} &&
        builder_.shape(operands[1]) == types[0].shape) {
      operands[0] = builder_.reshape(operands[0], {builder_.shape(operands[0])[0]});
    }
    results = function()[builder_.create(op.code, std::move(operands), types, op.attributes)].results;
  } else {
    throw VectorizationFailure();
  }
  for (const auto& [result, values] : std::views::zip(op.results, results)) vectorized_[result] = values;
}

/// Returns `no_value` unless `op` is a load or a store.
ir::ValueId IterationVectorizer::vectorize_access(const ir::Op& op) {
  const auto follow_iteration_axis = [](AffineAccess& access, std::int64_t source_extent) {
    access.indices.push_back({0, std::vector<std::int64_t>(access.shape.size())});
    access.indices.back().steps.back() = source_extent > 1 ? 1 : 0;
  };
  if (const std::optional<AffineLoad> load = match_load(function(), op.result())) {
    const ir::ValueId source = get_all_iterations(load->source);
    const std::int64_t source_extent = get_iteration_extent({source});
    const bool is_moving = load->access.depends_on(counter_);
    has_moving_load_ = has_moving_load_ || is_moving;
    const ir::Type type = append_axis(op.result(), is_moving || source_extent > 1 ? range_.trip_count : 1);
    AffineAccess access = load->access.append_iteration_axis(counter_, type.shape.back());
    if (source_extent > 0) follow_iteration_axis(access, source_extent);
    return emit_load(builder_, source, access);
  }
  const std::optional<AffineStore> store = match_store(function(), op.result());
  if (!store) return ir::no_value;
  const ir::Shape shape = append_axis(op.result(), range_.trip_count).shape;
  if (shape.product() > max_scan_size_) throw VectorizationFailure();
  AffineAccess access = store->access.append_iteration_axis(counter_, range_.trip_count);
  follow_iteration_axis(access, range_.trip_count);
  return emit_store(builder_, shape,
                    {get_all_iterations(store->base), get_all_iterations(store->value), access});
}

ir::Values IterationVectorizer::vectorize_control_flow(const ir::Op& op, const ir::Values& operands) {
  std::vector<ir::RegionId> regions;
  for (const ir::RegionId id : op.regions) {
    const ir::Region& region = function()[id];
    std::vector<ir::Type> types;
    for (const ir::ValueId argument : region.arguments)
      types.push_back(append_axis(argument, range_.trip_count));
    if (op.code == ir::Opcode::scan && types[0].shape.product() > max_scan_size_)
      throw VectorizationFailure();
    for (const auto& [argument, values] : std::views::zip(region.arguments, builder_.open(types)))
      vectorized_[argument] = values;
    for (const ir::OpId inner : region.ops) vectorize_operation(function()[inner]);
    ir::Values yields;
    for (const ir::ValueId yield : region.yields) yields.push_back(get_all_iterations(yield));
    regions.push_back(builder_.close(std::move(yields)));
  }
  builder_.set_source_offset(op.source_offset);
  if (op.code == ir::Opcode::scan) return builder_.scan(operands, regions[0], op.attributes[0]);
  if (op.code == ir::Opcode::if_)
    return builder_.if_(operands[0], regions[0], regions[1], op.attributes[0] != 0);
  return builder_.while_(operands[0], {operands.begin() + 1, operands.end()}, regions[0], op.attributes[0],
                         op.attributes[1]);
}

}  // namespace fw::frontend
