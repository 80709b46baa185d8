// Builds the graphs that a stage runs: its operations with the extents of one chunk, and the reductions that
// combine the partial results of two chunks.
//
//   %s = reduce_sum %x : f32[1000] -> f32[1]    =>    chunk:    %p = reduce_sum %x : f32[250] -> f32[1]
//                                                     combine:  %s = reduce_sum (stack %p0, %p1)
#include <algorithm>
#include <format>
#include <limits>
#include <unordered_map>

#include "ir/rewriter.hpp"
#include "rewrites/chunked/stages.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// A scheduler may pass chunks that differ from their declared type, and the kernel would then read out of
/// bounds.
ValueId emit_checked_input(Builder& builder, std::span<const Argument> arguments, std::size_t index,
                           const Type& type) {
  const View& view = arguments[index].view();
  if (view.dtype != type.dtype || view.shape != type.shape) {
    throw Error(
        view.dtype != type.dtype ? Error::Kind::type : Error::Kind::value,
        std::format("a chunk holds {} of shape {}, but its array declares {} of shape {}",
                    name_of(view.dtype), to_string(view.shape), name_of(type.dtype), to_string(type.shape)));
  }
  return builder.input(static_cast<std::int64_t>(index), type, view.strides);
}

void check_chunk_shape(const Shape& chunk_shape, const chunked::StageLayout& layout) {
  bool is_valid = chunk_shape.size() == layout.shape.size();
  for (std::size_t axis = 0; is_valid && axis < chunk_shape.size(); ++axis) {
    is_valid = chunk_shape[axis] == layout.shape[axis] ||
               (layout.cut[axis] != 0 && chunk_shape[axis] > 0 && chunk_shape[axis] < layout.shape[axis]);
  }
  if (is_valid) return;
  throw Error(Error::Kind::value, std::format("a stage over {} has no chunk of shape {}",
                                              to_string(layout.shape), to_string(chunk_shape)));
}

/// Clones a stage's operations with the extents of one chunk.
class ChunkBuilder : Rewriter {
 public:
  ChunkBuilder(const Function& groups, const StageSubgraph& subgraph, std::span<const Argument> arguments)
      : Rewriter(groups),
        subgraph_(subgraph),
        layout_(subgraph.layout),
        arguments_(arguments),
        chunk_shape_(arguments[0].view().shape) {}

  Function build() {
    check_chunk_shape(chunk_shape_, layout_);
    if (const Op* scatter = old().get_producer(subgraph_.results[0], Opcode::scatter))
      return builder().finish(
          {emit_reshape(emit_scatter(*scatter), restrict_to_chunk(layout_.results[0].shape))});
    for (std::size_t k = 0; k < subgraph_.operands.size(); ++k) read_operand(k);
    for (const OpId id : subgraph_.ops) {
      builder().inherit_origin(old()[id]);
      rewrite(old()[id]);
    }
    Values results = get_mapped(subgraph_.results);
    for (std::size_t k = 0; k < results.size(); ++k)
      results[k] = emit_reshape(results[k], restrict_to_chunk(layout_.results[k].shape));
    return builder().finish(results);
  }

 private:
  /// The chunk's part of a shape whose axes, after the first `prefix_rank`, broadcast to the domain.
  [[nodiscard]] Shape restrict_to_chunk(Shape shape, std::size_t prefix_rank = 0) const {
    for (std::size_t k = 1; k <= std::min(shape.size() - prefix_rank, chunk_shape_.size()); ++k) {
      std::int64_t& extent = shape[shape.size() - k];
      if (extent != 1) extent = chunk_shape_[chunk_shape_.size() - k];
    }
    return shape;
  }

  [[nodiscard]] Type convert_type(const Type& type) const override {
    return {type.dtype, restrict_to_chunk(type.shape)};
  }

  ValueId emit_reshape(ValueId value, const Shape& shape) {
    return builder().view(value, ViewMap::reshape(builder().shape(value), shape));
  }

  ValueId emit_origin(std::size_t axis) {
    return emit_checked_input(builder(), arguments_, 1 + axis, {DType::int64});
  }

  ValueId emit_operand(std::size_t k) {
    const chunked::Operand& operand = layout_.operands[k];
    return emit_checked_input(builder(), arguments_, 1 + chunk_shape_.size() + k,
                              {operand.dtype, restrict_to_chunk(operand.shape, operand.table ? 1 : 0)});
  }

  /// The bins of this chunk. The last axis of the domain is theirs, and the others are those of the index.
  ValueId emit_scatter(const Op& op) {
    Builder& b = builder();
    const std::size_t bin_axis = chunk_shape_.size() - 1;
    const Shape index_shape({chunk_shape_.begin(), bin_axis});
    Values operands;
    std::size_t input_count = 0;
    for (const ValueId operand : op.operands) {
      if (!std::ranges::contains(subgraph_.operands, operand)) {
        clone(*old().get_producer(operand));
        operands.push_back(get_mapped(operand));
        continue;
      }
      const ValueId input = emit_operand(input_count++);
      const Shape& shape = b.shape(input);
      operands.push_back(
          emit_reshape(input, operands.empty() ? Shape{shape[bin_axis]} : Shape({shape.begin(), bin_axis})));
    }
    b.inherit_origin(op);
    const Opcode combine = get_combining_opcode(op);
    const DType dtype = old().dtype(op.result());
    // An index of another chunk's bin is then out of range, and so is skipped.
    if (layout_.cut[bin_axis] != 0) operands[1] = b.apply(Opcode::sub, {operands[1], emit_origin(bin_axis)});
    // Only the first chunk of the index starts from the base.
    for (std::size_t axis = 0; axis < bin_axis; ++axis) {
      if (layout_.across[axis] == 0) continue;
      const ValueId is_first = b.apply(Opcode::eq, {emit_origin(axis), b.integer(DType::int64, 0)});
      operands[0] = b.where(is_first, operands[0],
                            b.constant_bits(dtype, find_bin_identity(combine, dtype).value_or(0)));
    }
    return b.scatter(operands[0], chunk_shape_[bin_axis], b.broadcast_to(operands[1], index_shape),
                     operands[2], combine);
  }

  void read_operand(std::size_t k) {
    const chunked::Operand& operand = layout_.operands[k];
    const std::size_t prefix_rank = operand.table ? 1 : 0;
    const ValueId value =
        emit_reshape(emit_operand(k), restrict_to_chunk(old().shape(subgraph_.operands[k]), prefix_rank));
    if (operand.table) {
      tables_[subgraph_.operands[k]] = value;
    } else {
      map(subgraph_.operands[k], value);
    }
  }

  /// The chunk's origin is an input, so that all chunks share their code.
  ValueId emit_global_index(const Op& op) {
    Builder& b = builder();
    const Shape& shape = old().shape(op.result());
    const Access access = Access::decode(op.attributes);
    ValueId shift = no_value;
    for (std::size_t k = 1; k <= std::min(shape.size(), chunk_shape_.size()); ++k) {
      const std::size_t axis = chunk_shape_.size() - k;
      if (layout_.cut[axis] == 0 || shape[shape.size() - k] == 1) continue;
      const ValueId origin = emit_origin(axis);
      const ValueId term =
          b.apply(Opcode::mul, {origin, b.integer(DType::int64, access.strides[shape.size() - k])});
      shift = shift == no_value ? term : b.apply(Opcode::add, {shift, term});
    }
    const ValueId index = b.index(restrict_to_chunk(shape), access);
    return shift == no_value ? index : b.apply(Opcode::add, {index, shift});
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::index) {
      map(op.result(), emit_global_index(op));
    } else if (op.code == Opcode::gather) {
      map(op.result(), builder().gather(tables_.at(op.operands[0]), get_mapped(op.operands[1])));
    } else {
      clone(op);
    }
  }

  const StageSubgraph& subgraph_;
  const chunked::StageLayout& layout_;
  std::span<const Argument> arguments_;
  Shape chunk_shape_;
  std::unordered_map<ValueId, ValueId> tables_;
};

}  // namespace

std::optional<std::uint64_t> find_bin_identity(Opcode combine, DType dtype) {
  Builder builder;
  const auto select_bits = [&](double real, std::int64_t integer) {
    return builder.function().constant_bits(is_float(dtype) ? builder.real(dtype, real)
                                                            : builder.integer(dtype, integer));
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::int64_t lowest = is_unsigned(dtype) ? 0 : INT64_MIN >> (64 - 8 * size_of(dtype));
  switch (combine) {
    case Opcode::add:
    case Opcode::bit_or:
    case Opcode::bit_xor: return select_bits(-0.0, 0);
    case Opcode::mul: return select_bits(1, 1);
    case Opcode::bit_and: return select_bits(0, dtype == DType::boolean ? 1 : -1);
    case Opcode::min: return select_bits(infinity, ~lowest);
    case Opcode::max: return select_bits(-infinity, lowest);
    case Opcode::fmin:
    case Opcode::fmax: return select_bits(std::numeric_limits<double>::quiet_NaN(), 0);
    default: return std::nullopt;
  }
}

Function build_chunk_graph(const Function& groups, const StageSubgraph& subgraph,
                           std::span<const Argument> arguments) {
  if (subgraph.layout.kind != chunked::StageKind::compute)
    throw Error(Error::Kind::value, "only a stage whose `kind` is `compute` has a kernel");
  Function graph = ChunkBuilder(groups, subgraph, arguments).build();
  remove_dead_code(graph);
  return graph;
}

// Each reduction runs again, on a stack of the two partial results. The bins of a `scatter` combine
// elementwise.
Function build_combining_graph(const Function& groups, const StageSubgraph& subgraph,
                               std::span<const Argument> arguments) {
  const chunked::StageLayout& layout = subgraph.layout;
  const std::span partials = std::span(subgraph.results).last(layout.partials);
  const std::int64_t axis = std::ranges::find(layout.across, 1) - layout.across.begin();
  const Shape shape = reduce_shape(pad_shape(arguments[0].view().shape, layout.shape.size()), {&axis, 1});
  Shape stacked_shape = shape;
  stacked_shape[axis] = 2;

  Builder builder;
  if (const Op* scatter = groups.get_producer(partials[0], Opcode::scatter)) {
    const Type type{layout.results[0].dtype, layout.results[0].shape};
    const Values pair{emit_checked_input(builder, arguments, 0, type),
                      emit_checked_input(builder, arguments, 1, type)};
    return builder.finish({builder.apply(get_combining_opcode(*scatter), pair)});
  }
  Values results;
  while (results.size() < partials.size()) {
    const Op& reduction = *groups.get_producer(partials[results.size()]);
    Values stacks;
    for (const ValueId partial : reduction.results) {
      const Type type{groups.dtype(partial), shape};
      const std::size_t index = results.size() + stacks.size();
      const Values pair{emit_checked_input(builder, arguments, index, type),
                        emit_checked_input(builder, arguments, partials.size() + index, type)};
      stacks.push_back(builder.emit(Opcode::stack, pair, {type.dtype, stacked_shape}, {axis}));
    }
    std::ranges::copy(builder.reduce(reduction.code, stacks, {axis}), std::back_inserter(results));
  }
  return builder.finish(results);
}

}  // namespace fw::rewrites
