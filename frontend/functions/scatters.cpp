#include <algorithm>
#include <array>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/combiners.hpp"
#include "frontend/functions/histograms.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

[[noreturn]] void refuse_scatter_dtypes(const Invocation& call, DType target_dtype, DType loop_dtype) {
  call.emitter.throw_error(
      Error::Kind::unsupported,
      {"`", call.name, "` would convert each intermediate result from ", name_of(loop_dtype), " to ",
       name_of(target_dtype), "; cast the array or the values first"});
}

/// NumPy combines in the promoted dtype, and casts each result to the target's. Returns a dtype in which the
/// whole scatter gives the same result, apart from the rounding of a float sum or product.
DType select_scatter_dtype(const Invocation& call, const Value& target, const Value& operand) {
  const auto code = call.get_variant<Opcode>();
  const bool is_logical = call.name.starts_with("logical_");
  const DType loop_dtype =
      is_logical ? DType::boolean : Promotion(target.as_weak(false), operand).get_dtype();
  static_cast<void>(select_combining_opcode(call, loop_dtype));
  const bool is_arithmetic = code == Opcode::add || code == Opcode::sub || code == Opcode::mul;
  if (is_half_precision(target.dtype)) {
    if (is_arithmetic || is_logical) refuse_scatter_dtypes(call, target.dtype, DType::float32);
    return DType::float32;
  }
  if (loop_dtype == target.dtype) return loop_dtype;
  // Rounding is monotonic, and wrapping commutes with integer arithmetic and bitwise operations.
  if (is_float(target.dtype) && !is_logical) return is_arithmetic ? loop_dtype : target.dtype;
  const bool is_extremum = !is_arithmetic && !ir::accepts_dtype(code, DType::boolean);
  if (!is_integer(target.dtype) || !is_integer(loop_dtype) || is_extremum)
    refuse_scatter_dtypes(call, target.dtype, loop_dtype);
  return target.dtype;
}

Value build_ufunc_at(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value target = call.get_unpredicated(0);
  if (emitter.is_predicated())
    emitter.throw_error(Error::Kind::unsupported,
                        {"`", call.name, "` is not supported inside a branch or a loop"});
  if (!call[2].is_given())
    emitter.throw_error(Error::Kind::value, {"`", call.name, "` needs the operand `b`"});
  const ir::Shape shape = emitter.get_shape(target);
  const auto [index, operand] = emit_scatter_operands(emitter, shape, call[1], call[2]);
  const DType dtype = select_scatter_dtype(call, target, operand);
  // A Python number is rounded to the target's dtype first.
  const bool takes_target_dtype = operand.weak && is_float(target.dtype);
  Term values = emitter.convert_value(operand, takes_target_dtype ? target.dtype : dtype).cast_to(dtype);
  Opcode code = select_combining_opcode(call, dtype);
  if (code == Opcode::sub) {
    values = apply(Opcode::neg, values);
    code = Opcode::add;
  }
  if (get_term_shape(index).product() == 0) return target;
  if (shape.product() == 0)
    emitter.throw_error(Error::Kind::index,
                        {"every index of `", call.name, "` is out of bounds for an empty array"});
  const Term base = flatten_array(emitter.to_term(target)).cast_to(dtype);
  const Term result{&emitter,
                    emitter.get_builder().scatter(base.id, shape.product(), index.id, values.id, code)};
  return reshape_array(result.cast_to(target.dtype), shape).to_value();
}

constexpr unsigned scatter_traits = trait::numpy | trait::shape_dependent | trait::accepts_masked;

constexpr Function make_at_row(std::string_view name, Opcode code, std::string_view summary) {
  return {name,   "a, indices, b=None", scatter_traits | trait::updates_argument, build_ufunc_at, code,
          summary};
}

constexpr std::array scatter_functions{
    Function{"bincount",
             "x, weights=None, minlength=0",
             scatter_traits,
             build_bincount,
             {},
             "The number of occurrences of each integer, or the float64 sum of its weights."},
    Function{"histogram",
             "a, bins=10, range=None, density=None, weights=None",
             scatter_traits | trait::returns_pair,
             build_histogram,
             {},
             "The counts and the edges. `bins` is a count or the edges, not an estimator."},
    Function{"histogram2d",
             "x, y, bins=10, range=None, density=None, weights=None",
             scatter_traits | trait::returns_triple,
             build_histogram2d,
             {},
             "The float64 counts of points, and the edges along each axis."},
    make_at_row("add.at", Opcode::add, "`a[indices] += b`, once for each occurrence of an index."),
    make_at_row("subtract.at", Opcode::sub, "Like `add.at`, with `-`."),
    make_at_row("multiply.at", Opcode::mul, "Like `add.at`, with `*`."),
    make_at_row("maximum.at", Opcode::max, "Like `add.at`, with `maximum`."),
    make_at_row("minimum.at", Opcode::min, "Like `add.at`, with `minimum`."),
    make_at_row("fmax.at", Opcode::fmax, "Like `add.at`, with `fmax`."),
    make_at_row("fmin.at", Opcode::fmin, "Like `add.at`, with `fmin`."),
    make_at_row("bitwise_and.at", Opcode::bit_and, "Like `add.at`, with `&`."),
    make_at_row("bitwise_or.at", Opcode::bit_or, "Like `add.at`, with `|`."),
    make_at_row("bitwise_xor.at", Opcode::bit_xor, "Like `add.at`, with `^`."),
    make_at_row("logical_and.at", Opcode::bit_and, "Like `add.at`, with `logical_and`, on a bool array."),
    make_at_row("logical_or.at", Opcode::bit_or, "Like `add.at`, with `logical_or`, on a bool array."),
    make_at_row("logical_xor.at", Opcode::bit_xor, "Like `add.at`, with `logical_xor`, on a bool array."),
};

}  // namespace

Section get_scatter_section() { return {"Scatter and histograms", scatter_functions}; }

}  // namespace fw::frontend
