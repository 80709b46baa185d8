#include "frontend/emitter.hpp"

#include "frontend/complex_numbers.hpp"
#include "frontend/masked.hpp"
#include "frontend/temporal/units.hpp"
#include "ir/evaluate.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

std::uint64_t cast_bits(std::uint64_t bits, DType from, DType to) {
  return from == to ? bits : ir::evaluate(Opcode::cast, from, to, {&bits, 1}).value_or(0);
}

std::optional<Number> get_ir_constant(const ir::Function& function, ir::ValueId id) {
  const auto bits = function.constant_bits(id);
  return bits && !is_temporal(function.dtype(id)) && !is_complex(function.dtype(id))
             ? std::optional(Number::from_bits(function.dtype(id), *bits))
             : std::nullopt;
}

}  // namespace

void Emitter::begin_operation(ir::SourceOffset source_offset, bool is_predicated) {
  source_offset_ = source_offset;
  results_are_predicated_ = is_predicated;
  builder_.set_source_offset(source_offset);
}

void Emitter::throw_error(Error::Kind kind, Message message) const {
  throw_error_at(tree_, source_offset_, kind, message);
}

Value Emitter::make_array_value(ir::ValueId id) {
  return {.id = id,
          .kind = Value::Kind::array,
          .dtype = builder_.dtype(id),
          .is_predicated = results_are_predicated_};
}

Value Emitter::pack_items(std::vector<Value> items, Value::Kind kind) {
  Value packed = Value::from_kind(kind);
  std::size_t nested_item_count = 0;
  for (const Value& item : items) {
    packed.dependency = dependencies_.join(packed.dependency, item.dependency);
    packed.is_predicated = packed.is_predicated || item.is_predicated;
    packed.depth = std::max<std::uint8_t>(packed.depth, item.depth + 1);
    nested_item_count += 1 + item.nested_item_count;
  }
  if (packed.depth > Dims::capacity || nested_item_count > max_operation_count) {
    throw_error(Error::Kind::limit,
                {"a tuple or a list holds at most 20,000 values, nested at most 32 deep"});
  }
  packed.nested_item_count = static_cast<std::uint16_t>(nested_item_count);
  if (kind == Value::Kind::nullable) packed.dtype = items.front().dtype;
  packed.items = tuples_.emplace_back(std::move(items));
  return packed;
}

Value Emitter::merge_unknown(const Value& a, const Value& b) {
  return Value::make_unknown(dependencies_.join(a.dependency, b.dependency));
}

bool Emitter::have_same_type(const Value& a, const Value& b) const {
  if (!a.is_numeric() || !b.is_numeric())
    return a.kind == b.kind && a.dtype == b.dtype && a.is_list == b.is_list &&
           a.items.size() == b.items.size();
  return a.dtype == b.dtype && a.weak == b.weak && a.labels == b.labels && get_shape(a) == get_shape(b);
}

const ir::Shape& Emitter::get_shape(const Value& value) const {
  return value.is(Value::Kind::array) ? builder_.shape(value.id) : scalar_shape_;
}

ir::Shape Emitter::broadcast_shapes(const ir::Shape& a, const ir::Shape& b) const {
  if (const auto common_shape = ir::broadcast(a, b)) return *common_shape;
  throw_error(Error::Kind::value, {"operands of shapes ", ir::to_string(a), " and ", ir::to_string(b),
                                   " do not broadcast together"});
}

std::optional<Number> Emitter::get_constant_number(const Value& value) const {
  if (value.is_literal()) return value.number;
  return value.is(Value::Kind::array) ? get_ir_constant(builder_.function(), value.id) : std::nullopt;
}

Term Emitter::convert_value(const Value& value, DType dtype) {
  if (value.is_literal()) return convert_literal(value.number, dtype);
  if (is_masked(value)) return convert_value(compact_masked(*this, value), dtype);
  if (value.is(Value::Kind::nullable)) {
    throw_error(Error::Kind::unsupported,
                {"a column with nulls cannot be the condition of a branch, be updated, or be stored in an "
                 "array; use `where`, `&` and `|`, or `fill_null` first"});
  }
  if (!value.is(Value::Kind::array)) {
    throw_error(Error::Kind::type, {"expected a number or an array, not ", describe_value(value)});
  }
  if (!value.weak || value.dtype == dtype || is_temporal(dtype)) return cast(value.id, dtype);
  // `1 if c else -1` is then selected in the narrow dtype, with no range check and no 64-bit lanes.
  if (int remaining_nodes = 64; is_selection_of_constants(value.id, dtype, remaining_nodes))
    return convert_selection(value.id, dtype);
  if (!is_integer(value.dtype) || dtype == DType::boolean) return cast(value.id, dtype);
  // NumPy converts a Python integer to any float dtype through float64.
  if (is_float(dtype)) return cast(cast(value.id, DType::float64).id, dtype);
  return needs_range_check(value, dtype) ? emit_guarded(Opcode::narrow, {value.id}, dtype)
                                         : cast(value.id, dtype);
}

bool Emitter::needs_range_check(const Value& value, DType dtype) const {
  return value.weak && is_integer(value.dtype) && is_integer(dtype) && !is_provably_in_range(value, dtype);
}

Term Emitter::convert_literal(const Number& number, DType dtype) {
  if (is_temporal(dtype))
    return convert_literal(number, number.is_real() ? DType::float64 : DType::int64).cast_to(dtype);
  if (dtype == DType::boolean) return {this, builder_.boolean(number.is_nonzero())};
  if (is_inexact(dtype)) return {this, builder_.real(dtype, number.real)};
  if (number.is_real()) return cast(builder_.real(DType::float64, number.real), dtype);
  if (number.fits(dtype)) return constant(dtype, number.integer);
  if (may_be_unreached() && number.fits(number.get_dtype()))
    return emit_guarded(Opcode::narrow, {constant(number.get_dtype(), number.integer).id}, dtype);
  throw_error(Error::Kind::overflow, {"the integer ", to_string(number.integer), " is out of bounds for ",
                                      name_of(dtype), "; cast the other operand to a wider type"});
}

bool Emitter::is_selection_of_constants(ir::ValueId id, DType dtype, int& remaining_nodes) const {
  if (const auto number = get_ir_constant(builder_.function(), id)) {
    return number->is_real() || !is_integer(dtype) || number->fits(dtype);
  }
  const ir::Op* selection = builder_.function().get_producer(id, Opcode::where);
  --remaining_nodes;
  return selection != nullptr && remaining_nodes > 0 &&
         is_selection_of_constants(selection->operands[1], dtype, remaining_nodes) &&
         is_selection_of_constants(selection->operands[2], dtype, remaining_nodes);
}

Term Emitter::convert_selection(ir::ValueId id, DType dtype) {
  if (const auto number = get_ir_constant(builder_.function(), id)) return convert_literal(*number, dtype);
  const ir::Values operands = builder_.function().get_producer(id)->operands;
  return apply(Opcode::where, {operands[0], convert_selection(operands[1], dtype).id,
                               convert_selection(operands[2], dtype).id});
}

Interval Emitter::get_range(const Value& value) const {
  if (const std::optional<Number> constant = get_constant_number(value))
    return {constant->integer, constant->integer};
  if (value.dtype == DType::boolean) return {0, 1};
  if (const auto range = ranges_.find(value.id); range != ranges_.end()) return range->second;
  const ir::Op* cast = builder_.function().get_producer(value.id, Opcode::cast);
  const DType source = cast != nullptr ? builder_.dtype(cast->operands[0]) : value.dtype;
  if (source == DType::boolean) return {0, 1};
  const bool is_widened =
      is_integer(source) && Interval{get_min_value(source), get_max_value(source)}.fits(value.dtype);
  const DType narrowest_dtype = is_widened ? source : value.dtype;
  return {get_min_value(narrowest_dtype), get_max_value(narrowest_dtype)};
}

Term Emitter::constant(DType dtype, Integer value) {
  return {this, builder_.integer(dtype, static_cast<std::int64_t>(value))};
}

Term Emitter::runtime_constant(DType dtype, const Number& number) {
  const Term value = convert_literal(number, dtype);
  const std::optional<std::uint64_t> bits = builder_.function().constant_bits(value.id);
  return bits ? Term{this,
                     builder_.emit(Opcode::runtime_constant, {}, {dtype}, {static_cast<std::int64_t>(*bits)})}
              : value;
}

Term Emitter::cast(ir::ValueId id, DType dtype) {
  if (is_temporal(dtype) || is_temporal(builder_.dtype(id))) return emit_temporal_cast({this, id}, dtype);
  if (is_complex(dtype) || is_complex(builder_.dtype(id))) return emit_complex_cast({this, id}, dtype);
  const auto bits = builder_.function().constant_bits(id);
  if (!bits) return {this, builder_.cast(id, dtype)};
  return {this, builder_.constant_bits(dtype, cast_bits(*bits, builder_.dtype(id), dtype))};
}

Term Emitter::apply(Opcode code, ir::Values operands) {
  if (const DType dtype = builder_.dtype(operands.back());
      is_temporal(dtype) && !ir::accepts_dtype(code, dtype))
    throw_error(Error::Kind::type, {"this operation is not supported for ", name_of(dtype)});
  ir::Type type{ir::get_op_info(code).kind == ir::OpKind::comparison ? DType::boolean
                                                                     : builder_.dtype(operands.back())};
  for (const ir::ValueId operand : operands)
    type.shape = broadcast_shapes(type.shape, builder_.shape(operand));
  return {this, builder_.emit(code, std::move(operands), type)};
}

Term Emitter::broadcast(Term term, const ir::Shape& shape) {
  return {this, builder_.broadcast_to(term.id, shape)};
}

Term Emitter::view(Term term, const ir::ViewMap& map) {
  if (builder_.shape(term.id).empty()) return broadcast(term, map.shape);
  const bool in_loop = builder_.function()[term.id].region != ir::body_region;
  if (in_loop && !map.is_identity(builder_.shape(term.id))) reject_predicated_value();
  return {this, builder_.view(term.id, map)};
}

Term Emitter::reshape(Term term, const ir::Shape& shape) {
  return view(term, ir::ViewMap::reshape(builder_.shape(term.id), shape));
}

void Emitter::require_unpredicated(const Value& value) const {
  if (get_rank(value) == 0) return;
  if (value.is_predicated || builder_.function()[value.id].region != ir::body_region)
    reject_predicated_value();
}

void Emitter::reject_predicated_value() const {
  throw_error(
      Error::Kind::syntax,
      {"a branch or a loop runs separately for each element, so a value that it computes cannot be reduced, "
       "sliced or stacked; do that before or after it, and test `x > 0` instead of `any(x > 0)`"});
}

std::optional<Term> Emitter::emit_guard_condition(const ir::Values& operands) {
  results_are_predicated_ = results_are_predicated_ || is_predicated();
  std::optional<Term> condition;
  // A value computed under an unknown guard contributes to no known result, so any condition is correct.
  if (!guard.is_true()) condition = to_term(guard.is_known() ? guard : Value::from_bool(false));
  const auto is_scalar = [&](ir::ValueId operand) { return builder_.shape(operand).empty(); };
  if (element_mask == ir::no_value || std::ranges::all_of(operands, is_scalar)) return condition;
  const Term mask{this, element_mask};
  return condition ? *condition & mask : mask;
}

Term Emitter::check(Term value, Term has_failed, ir::CheckReason reason) {
  if (const std::optional<Term> condition = emit_guard_condition({has_failed.id}))
    has_failed = has_failed & *condition;
  const ir::Type type{value.get_dtype(),
                      broadcast_shapes(builder_.shape(has_failed.id), builder_.shape(value.id))};
  return {this, builder_.emit(Opcode::check, {has_failed.id, value.id}, type, {std::to_underlying(reason)})};
}

Term Emitter::emit_guarded(Opcode code, const ir::Values& operands, DType result,
                           const ir::Attributes& attributes) {
  const auto build = [&] {
    if (code == Opcode::wrap_index) return builder_.apply(code, operands, attributes);
    if (code == Opcode::gather) return builder_.gather(operands[0], operands[1]);
    return code == Opcode::narrow ? builder_.convert(code, operands[0], result) : apply(code, operands).id;
  };
  const std::optional<Term> guard_condition = emit_guard_condition(operands);
  if (!guard_condition) return {this, build()};
  const ir::ValueId condition = guard_condition->id;
  builder_.open();
  const ir::ValueId value = build();
  static_cast<void>(broadcast_shapes(builder_.shape(condition), builder_.shape(value)));
  const ir::RegionId then_region = builder_.close({value});
  builder_.open();
  const ir::RegionId else_region = builder_.close({constant(result, 0).id});
  return {this, builder_.if_(condition, then_region, else_region).front()};
}

}  // namespace fw::frontend
