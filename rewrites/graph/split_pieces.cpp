// Index-set splitting. The result of an `insert` consists of pieces. Its users are cloned for each piece, so
// that they read the pieces' values through affine views, and the array is assembled only where all of it
// must be in memory.
//
//   %r = insert (insert 0, %x[:-1] at [1:]), %x[-1:] at [:1]    =>    %a = add %x[1:], %x[:-1]
//   %y = add %x, %r                                                   %b = add %x[:1], %x[-1:]
//                                                                     %y = insert (insert 0, %a at [1:]), %b
//                                                                     at [:1]
#include <algorithm>
#include <ranges>

#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "ir/reduction.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/pieces.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// For each value, whether its users together read some element more than once, as a stencil does.
std::vector<bool> find_reread_values(const Function& function) {
  std::vector<double> viewed_counts(function.values.size());
  std::vector<bool> is_used_directly(function.values.size());
  for (const OpId id : function.body().ops) {
    const Op& op = function[id];
    if (op.code == Opcode::view)
      viewed_counts[to_index(op.operands[0])] += static_cast<double>(function.shape(op.result()).product());
    if (is_pointwise(op))
      for_each_capture(function, op,
                       [&](ValueId value, bool /*is_table*/) { is_used_directly[to_index(value)] = true; });
  }
  // Boundary conditions read a few elements again.
  constexpr double max_reads_per_element = 1.5;
  std::vector<bool> is_reread(function.values.size());
  for (std::size_t index = 0; index < is_reread.size(); ++index) {
    const double max_view_count = max_reads_per_element - (is_used_directly[index] ? 1 : 0);
    is_reread[index] = viewed_counts[index] >
                       max_view_count * static_cast<double>(function.values[index].type.shape.product());
  }
  return is_reread;
}

class PieceSplitter : public SliceCloner {
 public:
  PieceSplitter(const Function& function, const Context& context)
      : SliceCloner(function),
        context_(context),
        uses_(count_uses(function)),
        fallible_(find_fallible_values(function)),
        is_reread_(find_reread_values(function)),
        orders_(function),
        pieces_(function.values.size()) {}

  Function build() {
    static_cast<void>(inline_region(body_region));
    Values results;
    for (const ValueId value : old().body().yields) results.push_back(assemble_array(value));
    return builder().finish(results);
  }

  [[nodiscard]] int get_rewrite_count() const { return rewrite_count_; }

 private:
  /// One piece if the value is not split.
  Pieces get_pieces(ValueId value) {
    const Pieces& pieces = pieces_[to_index(value)];
    return pieces.empty() ? Pieces{{Box::cover_shape(old().shape(value)), get_mapped(value)}} : pieces;
  }

  bool is_computed(ValueId new_value) {
    const Function& function = builder().function();
    while (const Op* copy = function.get_producer(new_value, Opcode::copy)) new_value = copy->operands[0];
    const Opcode code = function.get_producer(new_value)->code;
    return code != Opcode::view && !is_update(code) && get_op_info(code).kind != OpKind::source &&
           !function.shape(new_value).empty();
  }

  void set_pieces(ValueId value, Pieces pieces) {
    if (pieces.size() == 1) return map(value, builder().broadcast_to(pieces[0].value, old().shape(value)));
    // Computed boundaries are cheap to compute again, or to store separately.
    const bool has_computed_piece = std::ranges::any_of(pieces, [&](const Piece& piece) {
      return is_computed(piece.value) &&
             piece.box.shape.product() > old().shape(value).product() / std::ssize(pieces) / 2;
    });
    pieces_[to_index(value)] = std::move(pieces);
    if (!(has_computed_piece && is_reread_[to_index(value)]) &&
        pieces_[to_index(value)].size() <= CostModel::max_piece_count)
      return;
    static_cast<void>(assemble_array(value));
    pieces_[to_index(value)].clear();
  }

  /// The only split axis, if it is short and innermost. A `stack` then stores whole rows at once. It would
  /// read and write different elements in each access, which is not known to be safe in place.
  std::optional<std::int64_t> find_stack_axis(ValueId value) {
    const Shape& shape = old().shape(value);
    const Dims axes = list_split_axes(pieces_[to_index(value)], shape);
    const bool is_stack = axes.size() == 1 && shape[axes[0]] <= CostModel::max_short_extent &&
                          context_.overlaps.empty() &&
                          orders_.get_axes_innermost_first(value)[0] == std::ssize(shape) - 1 - axes[0];
    return is_stack ? std::optional(axes[0]) : std::nullopt;
  }

  /// Whether the users of `value` should be split.
  bool splits_users(ValueId value) { return !pieces_[to_index(value)].empty() && !find_stack_axis(value); }

  static std::uint32_t get_piece_id(const Box& box, const Box& largest) {
    return box.start == largest.start ? 0 : box.compute_piece_id();
  }

  static Box find_largest_box(const std::vector<Box>& boxes) {
    return std::ranges::max(boxes, {}, [](const Box& box) { return box.shape.product(); });
  }

  /// A group must compute each inserted value, so that `recompute` and `lower` can store it directly.
  ValueId emit_inserted_value(ValueId value, const Shape& shape) {
    const Op* view = builder().function().get_producer(value, Opcode::view);
    const bool is_reshaped =
        view != nullptr && builder().shape(value) == shape && is_computed(view->operands[0]) &&
        get_view_map(builder().function(), *view).is_reshape(builder().shape(view->operands[0]));
    return is_reshaped || is_computed(value)
               ? builder().broadcast_to(value, shape)
               : builder().emit(Opcode::copy, {value}, {builder().dtype(value), shape});
  }

  /// `view` gives the position of the array of `pieces` in `base`.
  ValueId insert_pieces(ValueId base, const Shape& shape, Pieces pieces, const ViewMap& view) {
    const Box largest =
        find_largest_box(pieces | std::views::transform(&Piece::box) | std::ranges::to<std::vector>());
    // The pieces may read the base, so all are computed before the first is inserted.
    for (Piece& piece : pieces) {
      builder().set_piece(get_piece_id(piece.box, largest));
      piece.value = emit_inserted_value(piece.value, piece.box.shape);
    }
    for (const Piece& piece : pieces) {
      builder().set_piece(get_piece_id(piece.box, largest));
      base = builder().insert(base, shape, piece.value, view.compose(piece.box.to_view()));
    }
    builder().set_piece(0);
    return base;
  }

  /// Returns all of `value` as one new value.
  ValueId assemble_array(ValueId value) {
    if (get_mapped(value) != no_value) return get_mapped(value);
    const auto& [dtype, shape] = old().type(value);
    const Pieces& pieces = pieces_[to_index(value)];
    if (const std::optional<std::int64_t> axis = find_stack_axis(value)) {
      Values operands;
      Box column = Box::cover_shape(shape);
      for (column.shape[*axis] = 1; column.start[*axis] < shape[*axis]; ++column.start[*axis])
        operands.push_back(view_pieces(builder(), pieces, column.to_view())[0].value);
      map(value, builder().emit(Opcode::stack, operands, old().type(value), {*axis}));
    } else {
      map(value, insert_pieces(builder().constant_bits(dtype, 0), shape, pieces, ViewMap::identity(shape)));
    }
    return get_mapped(value);
  }

  ValueId get_leaf(ValueId value, const ViewMap& view) override {
    if (splits_users(value)) {
      const Pieces viewed = view_pieces(builder(), pieces_[to_index(value)], view);
      if (viewed.size() == 1) return builder().broadcast_to(viewed[0].value, view.shape);
    }
    return builder().view(assemble_array(value), view);
  }

  void rewrite_insert(const Op& op) {
    const ValueId base = op.operands[0];
    const ValueId value = op.operands[1];
    const Shape& shape = old().shape(op.result());
    const ViewMap view = ViewMap::decode(op.attributes, old().shape(value));
    // An overwritten piece would not be computed, and so would raise no error.
    if (is_box_view(view) && !fallible_[to_index(base)]) {
      const bool is_broadcast = old().shape(base) != shape;
      Pieces pieces = subtract_box(
          builder(),
          is_broadcast ? Pieces{{Box::cover_shape(shape), assemble_array(base)}} : get_pieces(base),
          Box::enclose_view(view));
      pieces.append_range(translate_pieces(builder(), get_pieces(value), view));
      pieces_[to_index(op.result())] = std::move(pieces);
    }
    // Otherwise an `insert` remains, so that it can update its base in place.
    if (!find_stack_axis(op.result())) {
      const ValueId whole_base = assemble_array(base);
      const Pieces inserted = splits_users(value)
                                  ? get_pieces(value)
                                  : Pieces{{Box::cover_shape(view.shape), assemble_array(value)}};
      map(op.result(), insert_pieces(whole_base, shape, inserted, view));
    }
    if (pieces_[to_index(op.result())].size() > 1) set_pieces(op.result(), pieces_[to_index(op.result())]);
  }

  bool try_splitting_view(const Op& op) {
    const Pieces& pieces = pieces_[to_index(op.operands[0])];
    const ViewMap view = get_view_map(old(), op);
    if (pieces.empty() || !view.is_axis_aligned() || view.shape.product() == 0) return false;
    Pieces viewed = view_pieces(builder(), pieces, view);
    if (viewed.size() < pieces.size() && fallible_[to_index(op.operands[0])]) return false;
    set_pieces(op.result(), std::move(viewed));
    return true;
  }

  bool try_splitting_pointwise(const Op& op) {
    const Values results = get_used_results(op, uses_);
    if (results.empty() || has_mixed_shapes(old(), results)) return false;
    const Shape& shape = old().shape(results[0]);
    if (!can_clone_through(ViewMap::identity(shape))) return false;
    std::vector<Box> boxes{Box::cover_shape(shape)};
    for_each_capture(old(), op, [&](ValueId value, bool is_table) {
      if (!is_table && boxes.size() <= CostModel::max_piece_count && splits_users(value) &&
          broadcasts_to(old().shape(value), shape))
        boxes = refine_boxes(boxes, shape, pieces_[to_index(value)], old().shape(value));
    });
    if (boxes.size() == 1 || boxes.size() > CostModel::max_piece_count) return false;

    const Box largest = find_largest_box(boxes);
    std::vector<Pieces> pieces(results.size());
    for (const Box& box : boxes) {
      const Values values = clone_results(results, box.to_view(), get_piece_id(box, largest));
      for (std::size_t k = 0; k < values.size(); ++k) pieces[k].push_back({box, values[k]});
    }
    for (std::size_t k = 0; k < results.size(); ++k) set_pieces(results[k], std::move(pieces[k]));
    return true;
  }

  /// Reduces each piece, if no reduced axis is split, or if the order does not matter and no other axis is.
  bool try_splitting_reduction(const Op& op) {
    const ValueId operand = op.operands[0];
    if (op.operands.size() != 1 || !splits_users(operand)) return false;
    const std::span<const std::int64_t> axes = get_reduced_axes(op);
    Pieces pieces = get_pieces(operand);
    const Dims split_axes = list_split_axes(pieces, old().shape(operand));
    const auto reduced_count = std::ranges::count_if(
        split_axes, [&](std::int64_t axis) { return std::ranges::contains(axes, axis); });
    if (reduced_count != 0 &&
        (reduced_count != std::ssize(split_axes) || get_reduction_order(op) != ReductionOrder::any))
      return false;

    const Box largest =
        find_largest_box(pieces | std::views::transform(&Piece::box) | std::ranges::to<std::vector>());
    for (Piece& piece : pieces) {
      builder().set_piece(get_piece_id(piece.box, largest));
      piece.value = builder()
                        .reduce(op.code, {builder().broadcast_to(piece.value, piece.box.shape)},
                                {axes.begin(), axes.end()}, get_reduction_order(op))
                        .front();
    }
    builder().set_piece(0);
    if (reduced_count == 0) {
      for (Piece& piece : pieces) piece.box.shape = reduce_shape(piece.box.shape, axes);
      set_pieces(op.result(), std::move(pieces));
      return true;
    }
    const Opcode combine = find_combining_opcode(old(), op).value_or(
        op.code == Opcode::reduce_min ? Opcode::bit_and : Opcode::bit_or);
    ValueId total = pieces[0].value;
    for (const Piece& piece : std::span(pieces).subspan(1))
      total = builder().apply(combine, {total, piece.value});
    map(op.result(), total);
    return true;
  }

  bool try_splitting(const Op& op) {
    if (builder().function().ops.size() > old().ops.size() + CostModel::max_split_operation_count)
      return false;
    if (op.code == Opcode::view) return try_splitting_view(op);
    if (is_reduction(op.code)) return try_splitting_reduction(op);
    return (is_pointwise(op) || op.code == Opcode::stack) && try_splitting_pointwise(op);
  }

  void rewrite_outermost(const Op& op) override {
    if (op.code == Opcode::insert) return rewrite_insert(op);
    if (try_splitting(op)) {
      ++rewrite_count_;
      return;
    }
    for_each_capture(old(), op,
                     [&](ValueId value, bool /*is_table*/) { static_cast<void>(assemble_array(value)); });
    if (op.code == Opcode::view)
      return map(op.result(), builder().view(get_mapped(op.operands[0]), get_view_map(old(), op)));
    clone(op);
  }

  const Context& context_;
  std::vector<int> uses_;
  std::vector<bool> fallible_;
  std::vector<bool> is_reread_;
  MemoryOrders orders_;
  std::vector<Pieces> pieces_;  // for each old value; empty unless it is split
  int rewrite_count_ = 0;
};

}  // namespace

int split_pieces(Function& function, const Context& context) {
  if (std::ranges::none_of(function.body().ops, [&](OpId id) { return function[id].code == Opcode::insert; }))
    return 0;
  PieceSplitter splitter(function, context);
  function = splitter.build();
  remove_dead_code(function);
  return splitter.get_rewrite_count();
}

}  // namespace fw::rewrites
