#include <array>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/masked.hpp"
#include "frontend/nullable/nullable.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

Value build_is_null(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value& values = get_nullable_values(call[0]);
  return apply_under_mask(emitter, {values, get_null_mask(call[0])}, [&](std::span<const Value> operands) {
    const ir::Shape shape = emitter.get_shape(to_numeric(emitter, operands[0]));
    return emitter.broadcast(emitter.to_term(operands[1]), shape).to_value().with_labels(values.labels);
  });
}

Value build_fill_null(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value& values = get_nullable_values(call[0]);
  const Value null_mask = get_null_mask(call[0]);
  const Value filled = emit_named_call(emitter, "where", {null_mask, get_nullable_values(call[1]), values});
  return make_nullable(emitter, filled.with_labels(values.labels),
                       emit_and(emitter, null_mask, get_null_mask(call[1])));
}

constexpr std::array null_functions{
    Function{"is_null",
             "x",
             trait::builtin | trait::method,
             build_is_null,
             {},
             "Whether an element of a nullable column is null. NaN and NaT are not null."},
    Function{"fill_null",
             "x, value",
             trait::builtin | trait::method,
             build_fill_null,
             {},
             "`x`, with `value` in place of each null."},
};

}  // namespace

Section get_null_section() { return {"Nullable columns", null_functions}; }

}  // namespace fw::frontend
