#include "frontend/functions/tables.hpp"

#include <numeric>

#include "frontend/functions/index_maps.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// Bools have no order in the IR, and float16 has no comparisons.
DType get_comparable_dtype(DType dtype) {
  return dtype == DType::boolean ? DType::uint8 : is_half_precision(dtype) ? DType::float32 : dtype;
}

}  // namespace

Term get_vector_argument(const Invocation& call, std::size_t index, std::string_view parameter) {
  const Value value = call.get_unpredicated(index);
  if (call.emitter.get_rank(value) != 1) {
    call.emitter.throw_error(Error::Kind::value, {"`", parameter, "` of `", call.name,
                                                  "` must be one-dimensional, but has the shape ",
                                                  ir::to_string(call.emitter.get_shape(value))});
  }
  return call.emitter.to_term(value);
}

Term get_index_argument(const Invocation& call, std::size_t index) {
  const Value value = call.get_numeric(index);
  if (is_float(value.dtype)) {
    call.emitter.throw_error(Error::Kind::type,
                             {"`", call.name, "` needs integer indices, not ", name_of(value.dtype),
                              "; cast them with `astype(np.int64)`"});
  }
  return call.emitter.convert_value(value, DType::int64);
}

std::int64_t count_elements(Term term) { return get_term_shape(term).product(); }

Term read_table(Term table, Term index) {
  return {table.emitter, table.emitter->get_builder().gather(table.id, index.id)};
}

Term read_table(Term table, std::int64_t index) {
  return read_table(table, table.emitter->runtime_constant(index));
}

Term reduce_all_axes(Opcode code, Term values) {
  Emitter& emitter = *values.emitter;
  if (count_elements(values) > 1) {
    ir::Attributes axes(get_term_shape(values).size());
    std::ranges::iota(axes, 0);
    values.id = emitter.get_builder().reduce(code, {values.id}, axes).front();
  }
  return emitter.reshape(values, {});
}

Term emit_is_ascending(Term table) {
  const std::int64_t pair_count = count_elements(table) - 1;
  if (pair_count < 1) return table.emitter->constant(DType::boolean, 1);
  const DType dtype = get_comparable_dtype(table.get_dtype());
  const Term earlier = slice_axis(table, 0, 0, pair_count).cast_to(dtype);
  return reduce_all_axes(Opcode::reduce_min, earlier <= slice_axis(table, 0, 1, pair_count).cast_to(dtype));
}

Term convert_search_key(Term key, DType table_dtype) {
  Promotion promotion;
  promotion.add_operand(key.get_dtype(), false);
  promotion.add_operand(table_dtype, false);
  return key.cast_to(get_comparable_dtype(promotion.get_dtype()));
}

}  // namespace fw::frontend
