#include "frontend/view_steps.hpp"

#include <algorithm>
#include <utility>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"

namespace fw::frontend {
namespace {

/// Matches an `updated` that is `original` with one view replaced.
std::optional<AffineStore> match_partial_update(Emitter& emitter, const Value& updated,
                                                const Value& original) {
  const ir::Function& function = emitter.get_builder().function();
  std::optional<AffineStore> store = match_store(function, updated.id);
  if (!store || store->base == original.id) return store;
  ir::ValueId base = original.id;
  while (const ir::Op* broadcast = function.get_producer(base, ir::Opcode::copy))
    base = broadcast->operands[0];
  return store->base == base ? store : std::nullopt;
}

}  // namespace

Value make_opaque_copy(Emitter& emitter, const Value& array) {
  ir::Builder& builder = emitter.get_builder();
  Value copy = array;
  copy.id = builder.emit(ir::Opcode::bitcast, {array.id}, builder.type(array.id));
  return copy;
}

std::optional<std::vector<ViewStep>> trace_view_steps(Emitter& emitter, const Value& source,
                                                      const Value& view) {
  const ir::Function& function = emitter.get_builder().function();
  std::vector<ViewStep> steps;
  for (ir::ValueId id = view.id; id != source.id;) {
    const ir::Op* op = function.get_producer(id);
    if (op == nullptr) return std::nullopt;
    ViewStep& step = steps.emplace_back(ViewStep{.type = function.type(id)});
    if (const std::optional<AffineLoad> load = match_load(function, id)) {
      step.access = load->access;
    } else if (op->code == ir::Opcode::reshape) {
      step.kind = ViewStep::Kind::reshape;
    } else if (op->code == ir::Opcode::real || op->code == ir::Opcode::imag) {
      step.kind = op->code == ir::Opcode::real ? ViewStep::Kind::real_part : ViewStep::Kind::imaginary_part;
    } else if (op->code == ir::Opcode::copy || op->code == ir::Opcode::bitcast) {
      step.kind = op->code == ir::Opcode::copy ? ViewStep::Kind::broadcast : ViewStep::Kind::bitcast;
    } else {
      return std::nullopt;
    }
    id = op->operands[0];
  }
  std::ranges::reverse(steps);
  return steps;
}

Value apply_view_step(Emitter& emitter, const ViewStep& step, const Value& source) {
  const Term term = emitter.to_term(source);
  switch (step.kind) {
    case ViewStep::Kind::map:
      if (step.access.shape != emitter.get_shape(source)) emitter.require_unpredicated(source);
      return emitter.make_array_value(emit_load(emitter.get_builder(), term.id, step.access));
    case ViewStep::Kind::reshape:
      return emitter.make_array_value(emitter.get_builder().reshape(term.id, step.type.shape));
    case ViewStep::Kind::broadcast: return emitter.broadcast(term, step.type.shape).to_value();
    case ViewStep::Kind::bitcast: return term.bitcast_to(step.type.dtype).to_value();
    case ViewStep::Kind::real_part: return emit_real_part(term).to_value();
    case ViewStep::Kind::imaginary_part: return emit_imaginary_part(term).to_value();
    case ViewStep::Kind::subscript: break;
  }
  const Value guard = std::exchange(emitter.guard, step.guard);
  const Value view = apply_subscript(emitter, source, step.key);
  emitter.guard = guard;
  return view;
}

Value store_through_view_step(Emitter& emitter, const ViewStep& step, const Value& source,
                              const Value& contents) {
  if (step.kind == ViewStep::Kind::subscript) return assign_subscript(emitter, source, step.key, contents);
  const ir::Shape shape = emitter.get_shape(source);
  if (step.kind == ViewStep::Kind::bitcast)
    return emitter.to_term(contents).bitcast_to(source.dtype).to_value();
  if (step.kind == ViewStep::Kind::real_part)
    return make_complex(emitter.to_term(contents), emit_imaginary_part(emitter.to_term(source))).to_value();
  if (step.kind == ViewStep::Kind::imaginary_part)
    return make_complex(emit_real_part(emitter.to_term(source)), emitter.to_term(contents)).to_value();
  // A broadcast that is not read-only only adds axes of extent 1.
  if (step.kind != ViewStep::Kind::map)
    return emitter.make_array_value(emitter.get_builder().reshape(contents.id, shape));
  AffineStore store{source.id, contents.id, step.access};
  if (const auto partial = match_partial_update(emitter, contents, apply_view_step(emitter, step, source)))
    store = {source.id, partial->value, step.access.compose(partial->access)};
  return emitter.make_array_value(emit_store(emitter.get_builder(), shape, store));
}

Value select_update(Emitter& emitter, const Value& condition, const Value& updated, const Value& original) {
  ir::Builder& builder = emitter.get_builder();
  const Term is_updated = emitter.to_term(condition);
  const auto partial = match_partial_update(emitter, updated, original);
  if (!partial) return where(is_updated, emitter.to_term(updated), emitter.to_term(original)).to_value();
  const ir::ValueId part =
      builder.where(is_updated.id, partial->value, emit_load(builder, original.id, partial->access));
  return emitter.make_array_value(
      emit_store(builder, emitter.get_shape(original), {original.id, part, partial->access}));
}

}  // namespace fw::frontend
