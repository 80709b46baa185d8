#include "rewrites/graph/slice_cloner.hpp"

#include <algorithm>

#include "ir/analysis.hpp"
#include "rewrites/graph/groups.hpp"

namespace fw::rewrites {

using namespace ir;

bool is_padding_only(const ViewMap& view, const Shape& source) {
  return view.shape.size() >= source.size() && have_same_extents(view.shape, source) &&
         view.is_reshape(source);
}

bool is_c_order_reshape(const ViewMap& view, const Shape& source) {
  const Access dense{0, c_strides(source, DType::uint8)};
  return view.is_reshape(source) || (view.shape.product() == source.product() &&
                                     dense.apply_view(view) == dense.reshape(source, view.shape));
}

ViewMap get_operand_view(const ViewMap& view, const Shape& operand) {
  const ViewMap map = view.project_to_operand(operand);
  return is_padding_only(map, operand) ? ViewMap::identity(operand) : map;
}

ViewMap get_table_view(const ViewMap& view, const Shape& table) {
  const ViewMap rows = get_operand_view(view, Shape({table.begin() + 1, table.end()}));
  ViewMap map{{table[0]}, {0}, {1}, {0}};
  for (const std::int64_t extent : rows.shape) map.shape.push_back(extent);
  for (std::size_t s = 0; s < rows.axis.size(); ++s) {
    map.start.push_back(rows.start[s]);
    map.step.push_back(rows.step[s]);
    map.axis.push_back(rows.axis[s] < 0 ? -1 : rows.axis[s] + 1);
  }
  for (const auto [source_axis, view_axis, step] : rows.extra_terms)
    map.add_term({source_axis + 1, view_axis + 1, step});
  return map.canonicalize();
}

bool selects_all_elements(const ViewMap& view, const Shape& operand) {
  return view.project_to_operand(operand).is_bijective(operand);
}

bool can_clone_through(const ViewMap& view) {
  return view.shape.size() < Shape::capacity && view.shape.product() != 0;
}

ViewMap get_view_map(const Function& function, const Op& view) {
  return ViewMap::decode(view.attributes, function.shape(view.result()));
}

Values SliceCloner::clone_through_view(const Values& roots, const ViewMap& view,
                                       const SliceBoundary& is_boundary) {
  if (!slice_) {
    slice_.emplace(old());
    clones_.resize(old().values.size(), no_value);
  }
  view_ = &view;
  slice_->trace(roots, is_boundary);
  for (const ValueId value : slice_->get_leaves()) clones_[to_index(value)] = no_value;

  std::vector<OpId> ops = slice_->get_ops();
  std::erase_if(ops, [&](OpId id) { return old()[id].parent != old()[roots[0]].region; });
  std::ranges::sort(ops);
  for (const OpId id : ops) clone_op(id);

  Values results;
  for (const ValueId root : roots) results.push_back(builder().broadcast_to(get_clone(root), view.shape));
  return results;
}

Values SliceCloner::clone_results(const Values& results, const ViewMap& view, std::uint32_t piece) {
  piece_ = piece;
  const Value& first = old()[results[0]];
  return clone_through_view(results, view,
                            [&](ValueId value) { return old()[value].region == first.region; });
}

void SliceCloner::inherit_origin(const Op& op) {
  builder().inherit_origin(op);
  if (piece_ != 0) builder().set_piece(piece_);
}

void SliceCloner::rewrite(const Op& op) {
  if (op.parent == body_region) {
    rewrite_outermost(op);
  } else {
    clone(op);
  }
}

void SliceCloner::add_type(std::vector<Type>& types, ValueId value) const {
  types.push_back({old().dtype(value), get_operand_view(*view_, old().shape(value)).shape});
}

ValueId SliceCloner::get_clone(ValueId value) {
  ValueId& cloned = clones_[to_index(value)];
  if (cloned == no_value) cloned = get_leaf(value, get_operand_view(*view_, old().shape(value)));
  return cloned;
}

void SliceCloner::clone_op(OpId id) {
  const Op& op = old()[id];
  inherit_origin(op);
  if (op.code == Opcode::if_) {
    clone_if(op);
  } else if (op.code == Opcode::while_) {
    clone_while(op);
  } else {
    clones_[to_index(op.result())] = clone_simple_op(op);
  }
}

ValueId SliceCloner::clone_simple_op(const Op& op) {
  const Type& type = old().type(op.result());
  switch (op.code) {
    case Opcode::runtime_constant:
    case Opcode::constant: return builder().emit(op.code, {}, type, op.attributes);
    case Opcode::index: {
      const ViewMap view = get_operand_view(*view_, type.shape);
      return builder().index(view.shape, Access::decode(op.attributes).apply_view(view));
    }
    case Opcode::copy:
      return builder().broadcast_to(get_clone(op.operands[0]), get_operand_view(*view_, type.shape).shape);
    case Opcode::stack: return clone_stack(op);
    case Opcode::gather: {
      const ValueId table = get_leaf(op.operands[0], get_table_view(*view_, old().shape(op.operands[0])));
      return builder().gather(table, get_clone(op.operands[1]));
    }
    default: break;
  }
  Values operands;
  for (const ValueId operand : op.operands) operands.push_back(get_clone(operand));
  return get_op_info(op.code).kind == OpKind::conversion
             ? builder().convert(op.code, operands[0], type.dtype, op.attributes)
             : builder().apply(op.code, std::move(operands), op.attributes);
}

ValueId SliceCloner::clone_stack(const Op& op) {
  const ViewMap view = get_operand_view(*view_, old().shape(op.result()));
  const std::int64_t stack_axis = get_stack_axis(op);
  const std::int64_t axis = view.axis[stack_axis];
  if (axis < 0) return builder().broadcast_to(get_clone(op.operands[view.start[stack_axis]]), view.shape);
  bool remains_stack = true;
  view.for_each_term([&](const ViewMap::Term& term) {
    remains_stack = remains_stack && (term.source_axis == stack_axis) == (term.view_axis == axis);
  });
  if (!remains_stack) {
    Access selector{0, Dims::filled(view.axis.size(), 0)};
    selector.strides[stack_axis] = 1;
    const ValueId operand_index = builder().index(view.shape, selector.apply_view(view));
    ValueId selected = get_clone(op.operands[0]);
    for (std::int64_t k = 1; k < std::ssize(op.operands); ++k) {
      const ValueId is_selected =
          builder().apply(Opcode::eq, {operand_index, builder().integer(DType::int64, k)});
      selected = builder().where(is_selected, get_clone(op.operands[k]), selected);
    }
    return selected;
  }
  Values operands;
  for (std::int64_t k = 0; k < view.shape[axis]; ++k) {
    operands.push_back(get_clone(op.operands[view.start[stack_axis] + k * view.step[stack_axis]]));
  }
  return builder().emit(Opcode::stack, std::move(operands), {old().dtype(op.result()), view.shape}, {axis});
}

RegionId SliceCloner::finish_region(RegionId region, const std::vector<std::size_t>& yields) {
  for (const OpId id : old()[region].ops) {
    if (slice_->contains(id)) clone_op(id);
  }
  Values values;
  for (const std::size_t k : yields) values.push_back(get_clone(old()[region].yields[k]));
  inherit_origin(old()[old()[region].owner]);
  return builder().close(std::move(values));
}

void SliceCloner::clone_if(const Op& op) {
  std::vector<std::size_t> needed;
  for (std::size_t k = 0; k < op.results.size(); ++k) {
    if (slice_->contains(op.results[k]) && slice_->contains(old()[op.regions[0]].yields[k]) &&
        slice_->contains(old()[op.regions[1]].yields[k])) {
      needed.push_back(k);
    }
  }
  const ValueId condition = get_clone(op.operands[0]);
  std::vector<RegionId> arms;
  for (const RegionId region : op.regions) {
    builder().open();
    arms.push_back(finish_region(region, needed));
  }
  const Values results = builder().if_(condition, arms[0], arms[1], is_rare(op));
  for (std::size_t k = 0; k < needed.size(); ++k) clones_[to_index(op.results[needed[k]])] = results[k];
}

void SliceCloner::clone_while(const Op& op) {
  const Values& arguments = old()[op.regions[0]].arguments;
  std::vector<std::size_t> yields{0};
  Values initial;
  std::vector<Type> types;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!slice_->contains(arguments[k])) continue;
    yields.push_back(k + 1);
    initial.push_back(get_clone(op.operands[k + 1]));
    add_type(types, arguments[k]);
  }
  const ValueId condition = get_clone(op.operands[0]);
  const Values carried = builder().open(types);
  for (std::size_t k = 0; k < carried.size(); ++k)
    clones_[to_index(arguments[yields[k + 1] - 1])] = carried[k];
  const RegionId body = finish_region(op.regions[0], yields);
  const Values results =
      builder().while_(condition, initial, body, get_trip_count_bound(op), get_iteration_limit(op));
  for (std::size_t k = 0; k < results.size(); ++k)
    clones_[to_index(op.results[yields[k + 1] - 1])] = results[k];
}

}  // namespace fw::rewrites
