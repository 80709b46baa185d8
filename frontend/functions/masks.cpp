#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

/// Returns where argument 0 is nonzero, with at least one axis.
Term emit_condition_mask(const Invocation& call) {
  const Value condition = call.get_numeric(0);
  const Term mask = call.emitter.to_term(emit_truth_test(call.emitter, condition));
  return call.emitter.get_rank(condition) == 0 ? call.emitter.broadcast(mask, {1}) : mask;
}

Value emit_flat_nonzero(Emitter& emitter, Term mask) {
  const ir::Shape shape = emitter.get_builder().shape(mask.id);
  const ir::ValueId indices = emitter.get_builder().index(shape, {0, get_element_strides(shape)});
  return make_masked(emitter, emitter.make_array_value(indices), {mask.id});
}

Value build_nonzero(const Invocation& call) {
  if (call.emitter.get_rank(call.get_numeric(0)) == 0) {
    call.emitter.throw_error(Error::Kind::value,
                             {"`nonzero` and one-argument `where` need an array with at least one axis"});
  }
  return call.emitter.pack_items(emit_nonzero_indices(call.emitter, emit_condition_mask(call)));
}

Value build_flatnonzero(const Invocation& call) {
  return emit_flat_nonzero(call.emitter, emit_condition_mask(call));
}

Value build_argwhere(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const bool is_scalar = emitter.get_rank(call.get_unpredicated(0)) == 0;
  const Term mask = emit_condition_mask(call);
  std::vector<Value> columns;
  for (const Value& index : emit_nonzero_indices(emitter, mask)) columns.push_back(get_full_value(index));
  const Value rows = is_scalar ? emitter.broadcast(emitter.constant(DType::int64, 0), {1, 0}).to_value()
                               : stack_arrays(emitter, columns, -1);
  return make_masked(emitter, rows, {mask.id, 1});
}

/// Selects the elements of `array` at which `mask` is true: along `axis`, or else in C order. The mask may
/// have another length, and is then an error only where it is true beyond the array.
Value select_by_mask(Emitter& emitter, const Value& array, Term mask, std::optional<std::int64_t> axis) {
  ir::Builder& builder = emitter.get_builder();
  Term source = emitter.to_term(array);
  if (!axis && builder.shape(source.id) == builder.shape(mask.id))
    return make_masked(emitter, source.to_value(), {mask.id});
  const std::int64_t length = builder.shape(mask.id).product();
  mask.id = builder.reshape(mask.id, {length});
  if (!axis || emitter.get_rank(array) == 0)
    source.id = builder.reshape(source.id, {builder.shape(source.id).product()});
  const Value none = Value::from_kind(Value::Kind::none);
  std::vector<Value> key(normalize_axis(emitter, axis.value_or(0), builder.shape(source.id).size()),
                         emitter.pack_items({none, none, none}, Value::Kind::slice));
  key.push_back(emitter.pack_items({none, Value::from_integer(length), none}, Value::Kind::slice));
  const Value prefix = apply_subscript(emitter, source.to_value(), emitter.pack_items(key));
  key.back() = emit_nonzero_indices(emitter, mask).front();
  return apply_subscript(emitter, prefix, emitter.pack_items(std::move(key)));
}

Value build_compress(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const std::size_t condition_index = call.prefix == Prefix::method ? 1 : 0;
  const Value condition = call.get_unpredicated(condition_index);
  if (emitter.get_rank(condition) != 1) {
    emitter.throw_error(Error::Kind::value, {"the condition of `compress` must have one axis, not ",
                                             to_string(emitter.get_rank(condition))});
  }
  return select_by_mask(emitter, call.get_unpredicated(1 - condition_index),
                        emitter.to_term(emit_truth_test(emitter, condition)),
                        call[2].is_given() ? std::optional(call.get_integer(2, 0)) : std::nullopt);
}

Value build_extract(const Invocation& call) {
  call.emitter.require_unpredicated(call.get_numeric(0));
  return select_by_mask(call.emitter, call.get_unpredicated(1), emit_condition_mask(call), std::nullopt);
}

constexpr unsigned compaction_traits = trait::numpy | trait::shape_dependent;

constexpr std::array mask_functions{
    Function{
        "nonzero",
        "a",
        compaction_traits | trait::method,
        build_nonzero,
        {},
        "For each axis, the indices of the nonzero elements. Unpack or index the tuple before returning it."},
    Function{"flatnonzero",
             "a",
             compaction_traits,
             build_flatnonzero,
             {},
             "The flat indices, in C order, of the nonzero elements."},
    Function{
        "argwhere", "a", compaction_traits, build_argwhere, {}, "A row of indices for each nonzero element."},
    Function{"compress",
             "condition, a, axis=None",
             compaction_traits,
             build_compress,
             {},
             "The slices along `axis`, or the elements in C order, for which the 1-D condition holds."},
    Function{"compress",
             "a, condition, axis=None",
             trait::method | trait::shape_dependent,
             build_compress,
             {},
             "`np.compress(condition, a, axis)`."},
    Function{"extract",
             "condition, arr",
             compaction_traits,
             build_extract,
             {},
             "The elements, in C order, for which the condition holds."},
};

}  // namespace

Section get_mask_section() { return {"Compaction", mask_functions}; }

}  // namespace fw::frontend
