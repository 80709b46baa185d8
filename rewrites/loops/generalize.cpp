// Extracts one nest as a kernel: its looped extents, addresses and long strides become frame parameters, so
// that calls with different shapes share machine code.
//
//   nest {extents=[300,500]} {                      nest {extents=[dynamic,dynamic]} {
//     load %x {offset=0 strides=[2048,4]}     =>      load %memory {offset=slot strides=[dynamic,4]}
//   }                                               }
#include "rewrites/loops/generalize.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <unordered_map>
#include <utility>

#include "ir/rewriter.hpp"
#include "ir/vector.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/stencil_loads.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

// The encoding of frame parameters in the attributes and types of the kernel level. Other files use the
// accessors.
/// Any looped extent above 1. A larger number is a bound on the extent.
constexpr std::int64_t dynamic_extent = 2;
constexpr std::int64_t dynamic_stride = std::numeric_limits<std::int64_t>::min();

std::optional<std::int64_t> decode_stride(std::int64_t stride) {
  return stride != dynamic_stride ? std::optional(stride) : std::nullopt;
}

std::int64_t encode_vector_extent(const Nest& nest) {
  const std::size_t vector_axis = nest.get_vector_axis();
  const bool reduces_rows = vector_axis > 0 && nest.reduced[vector_axis] != 0 &&
                            std::count(nest.reduced.begin(), nest.reduced.begin() + vector_axis, 1) == 0;
  const auto* bound = std::ranges::upper_bound(CostModel::short_row_extent_bounds, nest.extents[vector_axis]);
  return reduces_rows && bound != CostModel::short_row_extent_bounds.end() ? *bound : dynamic_extent;
}

class Generalizer : Rewriter {
 public:
  Generalizer(const Function& program, const Op& op)
      : Rewriter(program, Hoisting::off),
        op_(op),
        nest_(Nest::decode(op.attributes)),
        stencil_loads_(find_stencil_loads(program, op, nest_.band != 0)) {}

  ParameterizedNest build() {
    kernel_.frame.resize(slot::extents);
    kernel_.frame[slot::block_length] = nest_.block_length;
    kernel_.frame.insert(kernel_.frame.end(), nest_.extents.begin(), nest_.extents.end());
    memory_ = builder().input(0, {DType::uint8}, {});
    const RegionId body = clone_region(op_.regions[0], Hoisting::off);
    Nest nest = nest_;
    nest.block_length = 0;
    nest.tile = nest.extents = convert_type({DType::uint8, nest_.extents}).shape;
    builder().set_piece(is_small_piece(op_) ? 1 : 0);
    builder().create(Opcode::nest, {}, {}, nest.encode(), {body});
    kernel_.function = builder().finish({});
    return std::move(kernel_);
  }

 private:
  [[nodiscard]] Type convert_type(const Type& type) const override {
    Type result = type;
    for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
      if (nest_.unrolled[axis] != 0 || type.shape[axis] == 1) continue;
      result.shape[axis] = axis == nest_.get_vector_axis() ? vector_extent_ : dynamic_extent;
    }
    return result;
  }

  void clone_constants(const Values& values) {
    for (const ValueId value : values) {
      if (const Op* constant = old().get_producer(value, Opcode::constant)) clone(*constant);
    }
  }

  void rewrite(const Op& op) override {
    clone_constants(op.code == Opcode::div && old().constant_bits(op.operands[1]) ? Values{op.operands[0]}
                                                                                  : op.operands);
    for (const RegionId region : op.regions) clone_constants(old()[region].yields);
    if (op.code == Opcode::runtime_constant) {
      map(op.result(), emit_constant_parameter(op.result()));
      return;
    }
    if (op.code == Opcode::stage) {
      Op stage{.code = op.code, .attributes = Attributes(op.attributes.size(), 0)};
      set_attribute(stage, {Opcode::stage, "period"}, get_staging_period(op));
      const bool is_periodic = get_staging_period(op) != 0;
      map(op.result(),
          is_periodic ? builder().emit(op.code, {memory_}, {DType::uint8}, stage.attributes) : memory_);
      return;
    }
    if (op.code == Opcode::div && old().constant_bits(op.operands[1])) {
      map(op.result(),
          builder().apply(op.code, {get_mapped(op.operands[0]), emit_constant_parameter(op.operands[1])}));
      return;
    }
    if (!find_access_index(op.code) && !has_flag(op.code, flag::can_fail) && op.code != Opcode::while_) {
      clone(op);
      return;
    }
    if (const auto stencil_load = stencil_loads_.find(&op); stencil_load != stencil_loads_.end()) {
      emit_stencil_load(op, stencil_load->second);
      return;
    }
    Op parameterized = op;
    if (find_access_index(op.code)) generalize_access(op, parameterized);
    if (op.code == Opcode::wrap_index) {
      set_attribute(parameterized, {Opcode::wrap_index, "length"}, std::ssize(kernel_.frame));
      kernel_.frame.push_back(get_wrapped_length(op));
    }
    if (op.code == Opcode::while_ && get_trip_count_bound(op) == get_iteration_limit(op)) {
      // The kernel of a time loop depends only on whether it must poll for cancellation.
      const std::int64_t bound = get_trip_count_bound(op) <= CostModel::max_unpolled_iterations
                                     ? CostModel::max_unpolled_iterations
                                     : INT32_MAX;
      set_attribute(parameterized, {Opcode::while_, "max_trip_count"}, bound);
      set_attribute(parameterized, {Opcode::while_, "limit"}, bound);
    }
    if (op.code == Opcode::while_ || has_flag(op.code, flag::can_fail)) {
      kernel_.sites.push_back(describe_failure(op));
      parameterized.error_site = static_cast<std::uint32_t>(kernel_.sites.size());
    }
    clone(parameterized);
  }

  void emit_stencil_load(const Op& load, const StencilLoad& stencil_load) {
    const auto [base_load, is_first] = base_loads_.try_emplace(stencil_load.base, load);
    if (is_first) generalize_access(load, base_load->second);
    builder().inherit_origin(load);
    const ValueId shifted =
        builder().emit(Opcode::shift, {memory_}, {DType::uint8}, {stencil_load.rows, stencil_load.columns});
    map(load.result(), builder().emit(Opcode::load, {shifted}, convert_type(old().type(load.result())),
                                      base_load->second.attributes));
  }

  /// Makes a `runtime_constant` or a constant divisor a frame parameter. A divisor is often an element count,
  /// as in a mean, and specialising on it gains nothing.
  ValueId emit_constant_parameter(ValueId constant) {
    const DType dtype = old().dtype(constant);
    const ValueId word = builder().emit(Opcode::parameter, {}, {DType::int64}, {std::ssize(kernel_.frame)});
    kernel_.frame.push_back(static_cast<std::int64_t>(get_constant_bits(*old().get_producer(constant))));
    if (dtype == DType::boolean) return builder().cast(word, dtype);
    return builder().bitcast(builder().cast(word, integer_dtype(size_of(dtype), true)), dtype);
  }

  [[nodiscard]] Failure describe_failure(const Op& op) const {
    switch (op.code) {
      case Opcode::fetch: return {Opcode::gather, op.source_offset, 0, get_table_length(op)};
      case Opcode::wrap_index:
        return {Opcode::gather, op.source_offset, 0, get_wrapped_length(op), get_wrapped_axis(op)};
      case Opcode::while_: return {op.code, op.source_offset, 0, get_iteration_limit(op)};
      case Opcode::check: return {op.code, op.source_offset, 0, std::to_underlying(get_check_reason(op))};
      default: return {op.code, op.source_offset, 0, static_cast<std::int64_t>(old().dtype(op.result()))};
    }
  }

  void generalize_access(const Op& op, Op& parameterized) {
    Attributes& attributes = parameterized.attributes;
    const Type& type = old().type(get_accessed_value(op));
    const std::int64_t size = op.code == Opcode::index ? 1 : size_of(type.dtype);
    const auto encode_stride = [size](std::int64_t stride, std::int64_t max_static_stride) {
      return stride % size == 0 && stride >= -max_static_stride * size && stride <= max_static_stride * size
                 ? stride
                 : dynamic_stride;
    };
    const auto first_slot = static_cast<std::int64_t>(kernel_.frame.size());
    const auto access = attributes.end() - static_cast<std::ptrdiff_t>(nest_.rank()) - 1;
    kernel_.accesses.emplace_back(&op, first_slot);
    kernel_.frame.insert(kernel_.frame.end(), access, attributes.end());
    kernel_.frame.insert(kernel_.frame.end(), attributes.begin(), access);

    access[0] = first_slot;
    const std::size_t vector_axis = nest_.get_vector_axis();
    const bool has_long_unrolled_body =
        std::ranges::count(nest_.unrolled, 1) > 1 ||
        (nest_.unrolled.back() != 0 && nest_.extents.back() > CostModel::max_short_extent);
    for (std::size_t axis = 0; axis < nest_.rank(); ++axis) {
      std::int64_t& stride = access[static_cast<std::ptrdiff_t>(axis) + 1];
      const bool may_transpose = nest_.is_band_axis(axis) && op.code == Opcode::load &&
                                 access[static_cast<std::ptrdiff_t>(vector_axis) + 1] != 0;
      const std::int64_t max_static_stride = may_transpose            ? 1
                                             : axis < vector_axis     ? 0
                                             : has_long_unrolled_body ? CostModel::max_unrolled_static_stride
                                                                      : CostModel::max_short_extent;
      stride = varies_along(type.shape, axis) && !has_tile_strides(op.code)
                   ? encode_stride(stride, max_static_stride)
                   : 0;
    }
    if (op.code == Opcode::store_at)
      set_attribute(parameterized, {Opcode::store_at, "length"}, dynamic_stride);
    if (op.code == Opcode::fetch) {
      const bool fits_in_registers =
          get_table_length(op) <= register_table_length && size >= 4 &&
          std::count(access + 1, attributes.end(), 0) == std::ssize(nest_.extents) &&
          varies_along(type.shape, vector_axis) && !old().constant_bits(op.operands[0]);
      set_attribute(parameterized, {Opcode::fetch, "length"},
                    fits_in_registers ? register_table_length : dynamic_stride);
      set_attribute(parameterized, {Opcode::fetch, "step"},
                    encode_stride(get_table_step(op), CostModel::max_short_extent));
    }
    if (op.code != Opcode::index && old().get_producer(op.operands[0], Opcode::stage) == nullptr &&
        !old().constant_bits(op.operands[0])) {
      map(op.operands[0], memory_);
    }
  }

  const Op& op_;
  Nest nest_;
  std::unordered_map<const Op*, StencilLoad> stencil_loads_;
  std::unordered_map<const Op*, Op> base_loads_;  // the parameterised load for each stencil's base
  std::int64_t vector_extent_ = encode_vector_extent(nest_);
  ValueId memory_ = no_value;
  ParameterizedNest kernel_;
};

}  // namespace

std::optional<std::int64_t> find_static_stride(const Access& access, std::size_t axis) {
  return decode_stride(access.strides[axis]);
}

std::optional<std::int64_t> find_static_table_step(const Op& fetch) {
  return decode_stride(get_table_step(fetch));
}

bool has_register_table(const Function& kernel, const Op& op, int vector_bytes) {
  return op.code == Opcode::fetch && get_table_length(op) == register_table_length &&
         register_table_length * size_of(kernel.dtype(op.result())) <=
             CostModel::max_table_registers * vector_bytes;
}

std::int64_t get_length_slot(const Op& op) {
  if (op.code == Opcode::wrap_index) return get_wrapped_length(op);
  const Access access = get_access(op);
  return access.offset + 1 + std::ssize(access.strides) + (op.code == Opcode::store_at ? 1 : 0);
}

bool is_small_piece(const Op& nest) {
  return nest.piece != 0 &&
         Nest::decode(nest.attributes).extents.product() <= CostModel::max_small_piece_elements;
}

std::optional<std::int64_t> find_extent_bound(const Nest& nest, std::size_t axis) {
  return nest.extents[axis] > dynamic_extent ? std::optional(nest.extents[axis]) : std::nullopt;
}

ParameterizedNest generalize(const Function& program, const Op& nest) {
  return Generalizer(program, nest).build();
}

std::vector<std::pair<std::int64_t, DType>> find_float_parameters(const Function& kernel) {
  std::vector<std::pair<std::int64_t, DType>> parameters;
  kernel.walk(body_region, [&](OpId id) {
    const Op& op = kernel[id];
    if (op.code != Opcode::bitcast || is_integer(kernel.dtype(op.result()))) return;
    const Op* cast = kernel.get_producer(op.operands[0], Opcode::cast);
    if (const Op* word = kernel.get_producer((cast != nullptr ? *cast : op).operands[0], Opcode::parameter))
      parameters.emplace_back(word->attributes.front(), kernel.dtype(op.result()));
  });
  return parameters;
}

const Op& get_nest_op(const Function& parameterized) {
  return parameterized[*std::ranges::find(parameterized.body().ops, Opcode::nest,
                                          [&](OpId id) { return parameterized[id].code; })];
}

std::vector<std::int64_t> compute_fingerprint(const Function& function) {
  std::vector<std::int64_t> words;
  words.reserve(12 * function.ops.size());
  const auto append_list = [&](const auto& list) {
    words.push_back(std::ssize(list));
    for (const auto word : list) words.push_back(static_cast<std::int64_t>(word));
  };
  const auto append_typed_values = [&](const Values& values) {
    append_list(values);
    for (const ValueId value : values) {
      words.push_back(static_cast<std::int64_t>(function.dtype(value)));
      append_list(function.shape(value));
    }
  };
  function.walk(body_region, [&](OpId id) {
    const Op& op = function[id];
    words.push_back(static_cast<std::int64_t>(op.code) | static_cast<std::int64_t>(to_index(op.parent) << 8));
    if (op.code == Opcode::nest) words.push_back(op.piece);
    append_list(op.operands);
    append_list(op.attributes);
    append_typed_values(op.results);
    append_list(op.regions);
    for (const RegionId region : op.regions) {
      append_typed_values(function[region].arguments);
      append_list(function[region].yields);
    }
  });
  return words;
}

}  // namespace fw::rewrites
