#include <algorithm>
#include <array>
#include <utility>

#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

/// A kernel of up to this many weights is unrolled into a stencil, so its length is part of the code.
constexpr std::int64_t max_unrolled_weight_count = 64;

Value build_sliding_window_view(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term x = to_whole_array(emitter, call[0]);
  const Dims all_axes = make_full_map(get_term_shape(x)).axis;
  const std::vector<std::int64_t> lengths = require_constant_integers(emitter, call[1], "`window_shape`");
  std::vector<std::int64_t> axes(all_axes.begin(), all_axes.end());
  if (call[2].is_given()) axes = require_constant_integers(emitter, call[2], "an axis");
  for (std::int64_t& axis : axes) axis = normalize_axis(emitter, axis, all_axes.size());
  if (lengths.size() != axes.size()) {
    emitter.throw_error(Error::Kind::value, {"`window_shape` has ", to_string(lengths.size()),
                                             " extents for ", to_string(axes.size()), " axes"});
  }
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t extent = get_term_shape(x)[axes[index]];
    if (lengths[index] < 0 || lengths[index] > extent) {
      emitter.throw_error(Error::Kind::value,
                          {"a window of size ", to_string(lengths[index]), " does not fit axis ",
                           to_string(axes[index]), " of size ", to_string(extent)});
    }
    x = slide_window(x, axes[index], lengths[index]);
  }
  return x.to_value();
}

Term multiply_terms(Term a, Term b) {
  return a.emitter->to_term(apply_ufunc(*a.emitter, Operator::multiply, a.to_value(), b.to_value()));
}

Term sum_windows(Term products) {
  Emitter& emitter = *products.emitter;
  return emitter.to_term(emit_named_call(emitter, "sum",
                                         {products.to_value(), Value::from_integer(1),
                                          Value::from_kind(Value::Kind::dtype, products.get_dtype())}));
}

/// Correlates at the offsets where all `weights` overlap `signal`.
Term correlate_interior(Term signal, Term weights) {
  Emitter& emitter = *signal.emitter;
  const std::int64_t weight_count = get_term_shape(weights)[0];
  const std::int64_t count = get_term_shape(signal)[0] - weight_count + 1;
  if (weight_count > max_unrolled_weight_count)
    return sum_windows(multiply_terms(slide_window(signal, 0, weight_count), weights));
  // NumPy adds the products in this order for up to 11 weights, and in that of its BLAS otherwise.
  Value sum = emitter.constant(signal.get_dtype(), 0).to_value();
  for (std::int64_t index = 0; index < weight_count; ++index) {
    const Term product = multiply_terms(slice_axis(signal, 0, index, count), select_index(weights, 0, index));
    sum = apply_ufunc(emitter, Operator::add, sum, product.to_value());
  }
  return emitter.to_term(sum);
}

/// Correlates at `count` offsets from `first_offset`, at which some weights are outside `signal`. Their
/// products are masked, since padding with zeros would turn an infinite weight into NaN.
Term correlate_edge(Term signal, Term weights, std::int64_t first_offset, std::int64_t count) {
  Emitter& emitter = *signal.emitter;
  if (count == 0) return slice_axis(signal, 0, 0, 0);
  const std::int64_t weight_count = get_term_shape(weights)[0];
  const ir::Shape shape{count + weight_count - 1};
  const std::int64_t start = std::max<std::int64_t>(first_offset, 0);
  ir::ViewMap overlap = make_full_map({std::min(first_offset + shape[0], get_term_shape(signal)[0]) - start});
  overlap.start[0] = start - first_offset;
  const Term padded = insert_part(emitter.constant(signal.get_dtype(), 0), shape,
                                  slice_axis(signal, 0, start, overlap.shape[0]), overlap);
  const Term positions = slide_window(
      emit_index_sequence(emitter, shape[0], first_offset < 0 ? first_offset : -overlap.shape[0]), 0,
      weight_count);
  const Term is_inside = first_offset < 0 ? positions >= 0 : positions < 0;
  return sum_windows(where(is_inside, multiply_terms(slide_window(padded, 0, weight_count), weights), 0));
}

enum class OverlapMode : std::uint8_t { valid, same, full };
enum class KernelOrder : std::uint8_t { forward, reversed };

OverlapMode get_overlap_mode(const Invocation& call, OverlapMode default_mode) {
  if (call[2].is(Value::Kind::string))
    return static_cast<OverlapMode>(get_choice_argument(call, 2, {"valid", "same", "full"}));
  const std::int64_t code = call.get_integer(2, std::to_underlying(default_mode));
  if (code < 0 || code > std::to_underlying(OverlapMode::full))
    call.emitter.throw_error(Error::Kind::value,
                             {"an integer `mode` must be 0, 1 or 2, not ", to_string(code)});
  return static_cast<OverlapMode>(code);
}

Value build_correlation(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const bool is_convolution = call.get_variant<KernelOrder>() == KernelOrder::reversed;
  std::array operands{to_whole_array(emitter, call[0]), to_whole_array(emitter, call[1])};
  const DType dtype = Promotion(operands[0].to_value(), operands[1].to_value()).get_dtype();
  for (Term& operand : operands) {
    operand = raise_rank(operand, is_convolution ? 1 : 0).cast_to(dtype).widen_float16();
    if (const ir::Shape shape = get_term_shape(operand); shape.size() != 1 || shape[0] == 0)
      emitter.throw_error(Error::Kind::value, {"`", call.name, "` takes non-empty vectors, not the shape ",
                                               ir::to_string(shape)});
  }
  const OverlapMode mode = get_overlap_mode(call, is_convolution ? OverlapMode::full : OverlapMode::valid);
  const bool is_swapped = get_term_shape(operands[1])[0] > get_term_shape(operands[0])[0];
  const Term signal = operands[is_swapped ? 1 : 0];
  Term weights = operands[is_swapped ? 0 : 1];
  if (is_convolution) weights = flip_axis(weights, 0);

  const std::int64_t weight_count = get_term_shape(weights)[0];
  const auto get_edge_count = [&](std::int64_t count_if_same) {
    return mode == OverlapMode::valid ? 0 : mode == OverlapMode::same ? count_if_same : weight_count - 1;
  };
  const std::int64_t leading_count = get_edge_count(weight_count / 2);
  const Term interior = correlate_interior(signal, weights);
  const std::array parts{
      correlate_edge(signal, weights, -leading_count, leading_count), interior,
      correlate_edge(signal, weights, get_term_shape(interior)[0], get_edge_count((weight_count - 1) / 2))};
  const Term result = concatenate_terms(parts, 0).cast_to(dtype);
  return (is_swapped && !is_convolution ? flip_axis(result, 0) : result).to_value();
}

constexpr unsigned window_traits = trait::numpy | trait::shape_dependent;

constexpr std::array window_functions{
    Function{"lib.stride_tricks.sliding_window_view sliding_window_view",
             "x, window_shape, axis=None",
             window_traits | trait::aliases_argument,
             build_sliding_window_view,
             {},
             "A view with one more axis for each window extent."},
    Function{"convolve", "a, v, mode='full'", window_traits, build_correlation, KernelOrder::reversed,
             "The convolution of two vectors, as a stencil."},
    Function{"correlate", "a, v, mode='valid'", window_traits, build_correlation, KernelOrder::forward,
             "The cross-correlation of two vectors, as a stencil."},
};

}  // namespace

Section get_window_section() { return {"Windows", window_functions}; }

}  // namespace fw::frontend
