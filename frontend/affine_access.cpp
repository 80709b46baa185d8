#include "frontend/affine_access.hpp"

#include <algorithm>
#include <ranges>
#include <span>

namespace fw::frontend {
namespace {

// The operands of a load or a store end with its counters. Its attributes are, for each index, the start, the
// steps along the view's axes and the steps of those counters.
constexpr ir::Opcode symbolic_value = ir::Opcode::parameter;
constexpr ir::Opcode symbolic_load = ir::Opcode::load;
constexpr ir::Opcode symbolic_store = ir::Opcode::stage;

ir::Values list_counters(const AffineAccess& access) {
  ir::Values counters;
  for (const AffineIndex& index : access.indices)
    counters.append_range(index.counter_steps | std::views::keys);
  std::ranges::sort(counters);
  counters.erase(std::ranges::unique(counters).begin(), counters.end());
  return counters;
}

ir::ValueId emit_symbolic_access(ir::Builder& builder, ir::Opcode code, ir::Values operands,
                                 const ir::Shape& shape, const AffineAccess& access) {
  const ir::Values counters = list_counters(access);
  ir::Attributes attributes;
  for (const AffineIndex& index : access.indices) {
    attributes.push_back(index.start);
    attributes.append_range(index.steps);
    for (const ir::ValueId counter : counters) attributes.push_back(index.get_counter_step(counter));
  }
  const ir::Type type{builder.dtype(operands[0]), shape};
  operands.append_range(counters);
  return builder.emit(code, std::move(operands), type, std::move(attributes));
}

AffineAccess decode_symbolic_access(const ir::Op& op, std::span<const ir::ValueId> counters,
                                    const ir::Shape& shape) {
  AffineAccess access{shape};
  for (auto attribute = op.attributes.begin(); attribute != op.attributes.end();) {
    AffineIndex& index = access.indices.emplace_back(*attribute++);
    while (index.steps.size() < shape.size()) index.steps.push_back(*attribute++);
    for (const ir::ValueId counter : counters) {
      if (const std::int64_t step = *attribute++; step != 0) index.counter_steps[counter] = step;
    }
  }
  return access;
}

}  // namespace

ir::ValueId emit_placeholder(ir::Builder& builder, const ir::Type& type) {
  return builder.emit(symbolic_value, {}, type, {std::ssize(builder.function().ops)});
}

ir::ValueId emit_counter(ir::Builder& builder, const LoopCounter& counter) {
  return builder.emit(symbolic_value, {}, {DType::int64},
                      {std::ssize(builder.function().ops), counter.start, counter.step, counter.trip_count});
}

std::optional<LoopCounter> match_counter(const ir::Function& function, ir::ValueId id) {
  const ir::Op* op = function.get_producer(id, symbolic_value);
  if (op == nullptr || op->attributes.size() == 1) return std::nullopt;
  return LoopCounter{op->attributes[1], op->attributes[2], op->attributes[3]};
}

std::int64_t AffineIndex::get_counter_step(ir::ValueId counter) const {
  const auto found = counter_steps.find(counter);
  return found == counter_steps.end() ? 0 : found->second;
}

AffineAccess AffineAccess::from_view_map(const ir::ViewMap& map) {
  AffineAccess access{map.shape};
  for (const std::int64_t start : map.start)
    access.indices.push_back({start, std::vector<std::int64_t>(map.shape.size())});
  map.for_each_term([&](const ir::ViewMap::Term& term) {
    if (map.shape[term.view_axis] != 1) access.indices[term.source_axis].steps[term.view_axis] += term.step;
  });
  return access;
}

ir::ViewMap AffineAccess::to_view_map() const {
  ir::ViewMap map{shape, {}, Dims::filled(indices.size(), 0), Dims::filled(indices.size(), -1)};
  for (const AffineIndex& index : indices) map.start.push_back(index.start);
  for (const auto& [source_axis, index] : std::views::enumerate(indices)) {
    for (const auto& [view_axis, step] : std::views::enumerate(index.steps)) {
      if (step != 0) map.add_term({source_axis, view_axis, step});
    }
  }
  return map.canonicalize();
}

AffineAccess AffineAccess::compose(const AffineAccess& outer) const {
  AffineAccess result{outer.shape};
  for (const AffineIndex& index : indices) {
    AffineIndex& sum = result.indices.emplace_back(index.start, std::vector<std::int64_t>(outer.shape.size()),
                                                   index.counter_steps);
    for (const auto& [factor, term] : std::views::zip(index.steps, outer.indices)) {
      sum.start += factor * term.start;
      for (std::size_t axis = 0; axis < sum.steps.size(); ++axis)
        sum.steps[axis] += factor * term.steps[axis];
      for (const auto& [counter, step] : term.counter_steps) sum.counter_steps[counter] += factor * step;
    }
    std::erase_if(sum.counter_steps, [](const auto& entry) { return entry.second == 0; });
  }
  return result;
}

bool AffineAccess::depends_on(ir::ValueId counter) const {
  return std::ranges::any_of(indices,
                             [&](const AffineIndex& index) { return index.counter_steps.contains(counter); });
}

AffineAccess AffineAccess::fix_iteration(ir::ValueId counter, std::int64_t iteration) const {
  AffineAccess result = *this;
  for (AffineIndex& index : result.indices) {
    index.start += iteration * index.get_counter_step(counter);
    index.counter_steps.erase(counter);
  }
  return result;
}

AffineAccess AffineAccess::append_iteration_axis(ir::ValueId counter, std::int64_t extent) const {
  AffineAccess result = *this;
  result.shape.push_back(extent);
  for (AffineIndex& index : result.indices) {
    index.steps.push_back(index.get_counter_step(counter));
    index.counter_steps.erase(counter);
  }
  return result;
}

ir::ValueId emit_load(ir::Builder& builder, ir::ValueId source, const AffineAccess& access) {
  if (list_counters(access).empty()) return builder.view(source, access.to_view_map());
  return emit_symbolic_access(builder, symbolic_load, {source}, access.shape, access);
}

ir::ValueId emit_store(ir::Builder& builder, const ir::Shape& shape, const AffineStore& store) {
  if (list_counters(store.access).empty())
    return builder.insert(store.base, shape, store.value, store.access.to_view_map());
  return emit_symbolic_access(builder, symbolic_store,
                              {store.base, builder.broadcast_to(store.value, store.access.shape)}, shape,
                              store.access);
}

std::optional<AffineLoad> match_load(const ir::Function& function, ir::ValueId id) {
  if (const ir::Op* view = function.get_producer(id, ir::Opcode::view))
    return AffineLoad{view->operands[0],
                      AffineAccess::from_view_map(ir::ViewMap::decode(view->attributes, function.shape(id)))};
  const ir::Op* load = function.get_producer(id, symbolic_load);
  if (load == nullptr) return std::nullopt;
  return AffineLoad{load->operands[0],
                    decode_symbolic_access(*load, std::span(load->operands).subspan(1), function.shape(id))};
}

std::optional<AffineLoad> match_load_chain(const ir::Function& function, ir::ValueId id) {
  std::optional<AffineLoad> chain = match_load(function, id);
  while (chain) {
    const std::optional<AffineLoad> inner = match_load(function, chain->source);
    if (!inner) break;
    chain = {inner->source, inner->access.compose(chain->access)};
  }
  return chain;
}

std::optional<AffineStore> match_store(const ir::Function& function, ir::ValueId id) {
  const ir::Op* op = function.get_producer(id);
  if (op == nullptr || (op->code != ir::Opcode::insert && op->code != symbolic_store)) return std::nullopt;
  const ir::Shape& shape = function.shape(op->operands[1]);
  return AffineStore{op->operands[0], op->operands[1],
                     op->code == symbolic_store
                         ? decode_symbolic_access(*op, std::span(op->operands).subspan(2), shape)
                         : AffineAccess::from_view_map(ir::ViewMap::decode(op->attributes, shape))};
}

}  // namespace fw::frontend
