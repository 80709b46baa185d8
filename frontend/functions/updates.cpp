// Functions that update their first argument. Each returns its new value, which the interpreter stores.
#include <algorithm>
#include <array>

#include "abi/alignment.hpp"
#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

std::int64_t count_elements(const Emitter& emitter, const Value& value) {
  return emitter.get_shape(value).product();
}

Term reshape_whole_array(Emitter& emitter, const Value& value, const ir::Shape& shape) {
  if (emitter.get_shape(value) != shape) emitter.require_unpredicated(value);
  return {&emitter, emitter.get_builder().reshape(emitter.to_term(value).id, shape)};
}

/// Returns the elements of `values` in C order, repeated or truncated to fill `shape`. `values` is not empty.
Value cycle_values(Emitter& emitter, const Value& values, const ir::Shape& shape) {
  const std::int64_t length = count_elements(emitter, values);
  const std::int64_t count = shape.product();
  if (length == 1 || length == count)
    return reshape_whole_array(emitter, values, length == 1 ? ir::Shape() : shape).to_value();
  const std::int64_t repeat_count = abi::divide_up(std::max<std::int64_t>(count, 1), length);
  const Term rows = emitter.broadcast(reshape_whole_array(emitter, values, {length}), {repeat_count, length});
  const Term repeated = reshape_whole_array(emitter, rows.to_value(), {repeat_count * length});
  return reshape_whole_array(emitter, emitter.view(repeated, {{count}, {0}, {1}, {0}}).to_value(), shape)
      .to_value();
}

void require_cast(const Invocation& call, const Value& value, DType dtype, std::string_view casting) {
  constexpr std::array<std::string_view, 5> rules{"no", "equiv", "safe", "same_kind", "unsafe"};
  if (!std::ranges::contains(rules, casting))
    call.emitter.throw_error(Error::Kind::value,
                             {"`casting` must be \"no\", \"equiv\", \"safe\", \"same_kind\" or \"unsafe\""});
  Promotion promotion(value, value);
  promotion.add_operand(dtype, false);
  const bool is_safe = promotion.get_dtype() == dtype;
  if (casting == "unsafe" || value.dtype == dtype ||
      (casting == "same_kind" && can_cast_same_kind(value, dtype)) ||
      (is_safe && (casting == "safe" || value.weak))) {
    return;
  }
  call.emitter.throw_error(Error::Kind::type,
                           {"`", call.name, "` cannot cast ", name_of(value.dtype), " to ", name_of(dtype),
                            " by the rule \"", casting, "\"; use `astype` first"});
}

Value build_copyto(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value& target = call[0];
  const Value source = call.get_numeric(1);
  require_cast(call, source, target.dtype, call.get_string(2, "same_kind"));
  const Value all_elements = Value::from_kind(Value::Kind::ellipsis);
  const Value copied = assign_subscript(emitter, target, all_elements, source);
  if (!call[3].is_given()) return copied;
  const Value mask = call.get_numeric(3);
  if (mask.dtype != DType::boolean)
    emitter.throw_error(Error::Kind::type, {"`where` must be a bool array, not ", describe_value(mask)});
  if (!ir::broadcasts_to(emitter.get_shape(mask), emitter.get_shape(target))) {
    emitter.throw_error(Error::Kind::value,
                        {"`where` of shape ", ir::to_string(emitter.get_shape(mask)),
                         " does not broadcast to ", ir::to_string(emitter.get_shape(target))});
  }
  return where(emitter.to_term(mask), emitter.to_term(copied), emitter.to_term(target)).to_value();
}

enum class MaskedValueOrder : std::uint8_t { by_index, consecutive };

Value build_masked_update(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value& target = call[0];
  const ir::Shape shape = emitter.get_shape(target);
  const Value given_mask = emit_truth_test(emitter, call.get_numeric(1));
  if (count_elements(emitter, given_mask) != shape.product())
    emitter.throw_error(Error::Kind::value,
                        {"the mask of `", call.name, "` must have as many elements as the array"});
  const Term mask = reshape_whole_array(emitter, given_mask, shape);
  if (emitter.get_rank(call[2]) > 0 || call[2].is_ndarray) require_cast(call, call[2], target.dtype, "safe");
  const Value values = convert_assigned_value(emitter, call[2], target.dtype, false);
  const std::int64_t length = count_elements(emitter, values);
  const bool is_consecutive = call.get_variant<MaskedValueOrder>() == MaskedValueOrder::consecutive;
  if (length == 0 && is_consecutive)
    return emitter.check(emitter.to_term(target), mask, ir::CheckReason::mask_count_mismatch).to_value();
  if (length == 0 || shape.product() == 0) return target;
  Value selected;
  if (is_consecutive && length > 1) {
    const Value counts = emit_named_call(emitter, "cumsum", {mask.to_value()});
    const Term index = apply(ir::Opcode::mod, emitter.to_term(counts) - 1, emitter.runtime_constant(length));
    selected = apply_subscript(emitter, reshape_whole_array(emitter, values, {length}).to_value(),
                               reshape_whole_array(emitter, index.to_value(), shape).to_value());
  } else {
    selected = cycle_values(emitter, values, shape);
  }
  return where(mask, emitter.to_term(selected), emitter.to_term(target)).to_value();
}

Value build_fill(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value value = call.get_numeric(1);
  if (emitter.get_rank(value) > 0)
    emitter.throw_error(Error::Kind::value, {"`fill` takes a scalar, not an array"});
  return assign_subscript(emitter, call[0], Value::from_kind(Value::Kind::ellipsis), value);
}

Value build_put(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const ir::Shape shape = emitter.get_shape(call[0]);
  const Value indices = call.get_numeric(1);
  if (is_float(indices.dtype)) call.reject_dtype(indices.dtype);
  const Value values = to_numeric(emitter, convert_assigned_value(emitter, call[2], call[0].dtype, false));
  const std::string_view mode = call.get_string(3, "raise");
  if (mode != "raise" && mode != "wrap" && mode != "clip")
    emitter.throw_error(Error::Kind::value, {"`mode` must be \"raise\", \"wrap\" or \"clip\""});
  if (count_elements(emitter, indices) == 0) return call[0];
  if (shape.product() == 0) emitter.throw_error(Error::Kind::index, {"`put` cannot index an empty array"});
  if (count_elements(emitter, values) == 0) return call[0];
  Term index = emitter.convert_value(indices, DType::int64);
  if (mode == "wrap") index = apply(ir::Opcode::mod, index, emitter.runtime_constant(shape.product()));
  if (mode == "clip")
    index = apply(ir::Opcode::min, apply(ir::Opcode::max, index, 0),
                  emitter.runtime_constant(shape.product() - 1));
  const Value flat_result =
      assign_subscript(emitter, reshape_whole_array(emitter, call[0], {shape.product()}).to_value(),
                       index.to_value(), cycle_values(emitter, values, emitter.get_shape(indices)));
  return reshape_whole_array(emitter, flat_result, shape).to_value();
}

Value build_fill_diagonal(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value target = call.get_unpredicated(0);
  const ir::Shape shape = emitter.get_shape(target);
  const std::int64_t length = shape.empty() ? 0 : std::ranges::min(shape);
  if (shape.size() < 2 || (shape.size() > 2 && length != std::ranges::max(shape))) {
    emitter.throw_error(
        Error::Kind::value,
        {"`fill_diagonal` takes a matrix, or an array with more axes of one extent, not the shape ",
         ir::to_string(shape)});
  }
  const Value values = to_numeric(emitter, convert_assigned_value(emitter, call[1], target.dtype, false));
  if (length == 0 || count_elements(emitter, values) == 0) return target;
  ir::Builder& builder = emitter.get_builder();
  if (call.get_flag(2) && shape[0] > shape[1]) {
    const std::int64_t step = shape[1] + 1;
    const ir::ViewMap elements{{abi::divide_up(shape.product(), step)}, {0}, {step}, {0}};
    const ir::ValueId flat_result =
        builder.insert(builder.reshape(target.id, {shape.product()}), {shape.product()},
                       cycle_values(emitter, values, elements.shape).id, elements);
    return emitter.make_array_value(builder.reshape(flat_result, shape));
  }
  const ir::ViewMap diagonal{
      {length}, Dims::filled(shape.size(), 0), Dims::filled(shape.size(), 1), Dims::filled(shape.size(), 0)};
  return emitter.make_array_value(
      builder.insert(target.id, shape, cycle_values(emitter, values, {length}).id, diagonal));
}

constexpr unsigned update_traits = trait::updates_argument | trait::shape_dependent;

constexpr std::array update_functions{
    Function{"copyto",
             "dst, src, casting='same_kind', where=True",
             update_traits | trait::numpy,
             build_copyto,
             {},
             "Copies `src` into `dst`, where `where` is true."},
    Function{"putmask", "a, mask, values", update_traits | trait::numpy, build_masked_update,
             MaskedValueOrder::by_index,
             "Where `mask` is true, stores the element of `values` that has the same flat index. `values` "
             "repeats."},
    Function{"place", "arr, mask, vals", update_traits | trait::numpy, build_masked_update,
             MaskedValueOrder::consecutive,
             "Stores consecutive elements of `vals` where `mask` is true. `vals` repeats."},
    Function{"fill",
             "a, value",
             update_traits | trait::method,
             build_fill,
             {},
             "Stores a scalar in every element."},
    Function{"put",
             "a, ind, v, mode='raise'",
             update_traits | trait::numpy | trait::method,
             build_put,
             {},
             "Stores `v` at flat indices. `v` repeats, and the last store to an element remains."},
    Function{"fill_diagonal",
             "a, val, wrap=False",
             update_traits | trait::numpy,
             build_fill_diagonal,
             {},
             "Stores `val` on the main diagonal. `val` repeats."},
};

}  // namespace

Section get_update_section() { return {"Updates", update_functions}; }

}  // namespace fw::frontend
