#include <algorithm>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "ir/analysis.hpp"

namespace fw::ir {
namespace {

/// Returns the axes in order of decreasing stride. As in NumPy's iterator, two axes are swapped only if all
/// arrays with a nonzero stride along both agree.
Dims sort_axes(std::size_t rank, std::span<const Dims> strides) {
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t axis_index = rank; axis_index-- > 0;) {
    std::size_t target = axis_index;
    for (std::size_t inner = axis_index + 1; inner < rank; ++inner) {
      bool is_comparable = false;
      bool should_swap = true;
      for (const Dims& array_strides : strides) {
        const std::int64_t axis_stride = std::abs(array_strides[order[axis_index]]);
        const std::int64_t inner_stride = std::abs(array_strides[order[inner]]);
        if (axis_stride == 0 || inner_stride == 0) continue;
        is_comparable = true;
        should_swap = should_swap && inner_stride > axis_stride;
      }
      if (is_comparable && !should_swap) break;
      if (is_comparable) target = inner;
    }
    std::rotate(order.begin() + axis_index, order.begin() + axis_index + 1, order.begin() + target + 1);
  }
  return order;
}

class LayoutInference {
 public:
  LayoutInference(const Function& function, bool follows_tables)
      : function_(function),
        follows_tables_(follows_tables),
        orders_(function.values.size()),
        strides_(function.values.size()) {
    visit_region(body_region);
  }

  std::vector<Dims> take_orders() { return std::move(orders_); }

 private:
  void visit_region(RegionId region) {
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      for (const RegionId inner : op.regions) {
        const Values& arguments = function_[inner].arguments;
        for (std::size_t k = 0; k < arguments.size(); ++k)
          inherit_layout(arguments[k], op.code == Opcode::scan ? find_free_values(function_, op)
                                                               : Values{op.operands[k + 1]});
        visit_region(inner);
      }
      if (op.code == Opcode::input) {
        set_strides(op.result(), Access::decode(op.attributes).strides);
      } else if (op.code == Opcode::view) {
        const ViewMap map = ViewMap::decode(op.attributes, function_.shape(op.result()));
        set_strides(op.result(), Access{0, strides_[to_index(op.operands[0])]}.apply_view(map).strides);
      } else if (op.code == Opcode::fused) {
        for (std::size_t k = 0; k < op.results.size(); ++k) {
          inherit_layout(op.results[k], {function_[op.regions[0]].yields[k]});
        }
      } else if (op.code == Opcode::insert) {
        inherit_largest_layout(op);
      } else if (is_update(op.code)) {
        inherit_layout(op.result(), {});
      } else if (op.code == Opcode::gather) {
        inherit_layout(op.result(), {op.operands[1]});
        if (follows_tables_) inherit_table_layout(op);
      } else {
        Values sources = op.operands;
        for (const RegionId inner : op.regions) {
          sources.insert(sources.end(), function_[inner].yields.begin(), function_[inner].yields.end());
        }
        for (const ValueId result : op.results) inherit_layout(result, sources);
      }
    }
  }

  /// If the innermost axis of the table is not indexed, it becomes the innermost of the result, and the axes
  /// of the index become the outermost.
  void inherit_table_layout(const Op& gather) {
    const Type& type = function_.type(gather.result());
    const Dims& table_strides = strides_[to_index(gather.operands[0])];
    const Shape& index_shape = function_.shape(gather.operands[1]);
    const std::size_t rank = type.shape.size();
    if (rank < 2) return;
    const auto get_table_stride = [&](std::int64_t axis) {
      const std::size_t from_end = rank - axis;
      const bool is_indexed =
          from_end <= index_shape.size() && index_shape[index_shape.size() - from_end] != 1;
      const std::int64_t stride = is_indexed || from_end >= table_strides.size()
                                      ? 0
                                      : std::abs(table_strides[table_strides.size() - from_end]);
      return stride != 0 ? stride : std::numeric_limits<std::int64_t>::max();
    };
    Dims order = orders_[to_index(gather.result())];
    const std::int64_t innermost_axis = order.back();
    std::ranges::stable_sort(order, std::greater{}, get_table_stride);
    if (order.back() != innermost_axis && get_table_stride(order.back()) < std::abs(table_strides[0]))
      set_strides(gather.result(), compute_dense_strides(type, order));
  }

  /// An updated array keeps its layout. One that is assembled from pieces has that of the largest.
  void inherit_largest_layout(const Op& insert) {
    const ValueId base = insert.operands[0];
    const ValueId value = insert.operands[1];
    const Type& type = function_.type(insert.result());
    const auto found = piece_sizes_.find(base);
    const std::int64_t base_size =
        found != piece_sizes_.end() ? found->second : function_.shape(base).product();
    piece_sizes_[insert.result()] = std::max(base_size, function_.shape(value).product());
    if (base_size >= function_.shape(value).product()) return inherit_layout(insert.result(), {base});
    Dims strides = Dims::filled(type.shape.size(), 0);
    ViewMap::decode(insert.attributes, function_.shape(value)).for_each_term([&](const ViewMap::Term& term) {
      strides[term.source_axis] = strides_[to_index(value)][term.view_axis];
    });
    set_strides(insert.result(), compute_dense_strides(type, sort_axes(strides.size(), {&strides, 1})));
  }

  void set_strides(ValueId value, Dims strides) {
    const Shape& shape = function_.shape(value);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) strides[axis] = 0;
    }
    orders_[to_index(value)] = sort_axes(shape.size(), {&strides, 1});
    strides_[to_index(value)] = strides;
  }

  void inherit_layout(ValueId value, const Values& sources) {
    const Type& type = function_.type(value);
    const std::size_t rank = type.shape.size();
    source_strides_.clear();
    for (const ValueId source : sources) {
      const Dims& strides = strides_[to_index(source)];
      if (strides.size() < 2 || strides.size() > rank) continue;
      Dims& padded_strides = source_strides_.emplace_back(Dims::filled(rank, 0));
      std::ranges::copy(strides, padded_strides.end() - strides.size());
    }
    set_strides(value, compute_dense_strides(type, sort_axes(rank, source_strides_)));
  }

  const Function& function_;
  bool follows_tables_;
  std::vector<Dims> orders_;
  std::vector<Dims> strides_;
  std::vector<Dims> source_strides_;
  std::unordered_map<ValueId, std::int64_t> piece_sizes_;  // of the largest piece of each `insert`
};

}  // namespace

std::vector<Dims> infer_memory_orders(const Function& function, bool follows_tables) {
  return LayoutInference(function, follows_tables).take_orders();
}

Dims compute_dense_strides(const Type& type, const Dims& order) {
  Shape permuted;
  for (const std::int64_t axis : order) permuted.push_back(type.shape[axis]);
  const Dims packed = c_strides(permuted, type.dtype);
  Dims strides = packed;
  for (std::size_t k = 0; k < order.size(); ++k) strides[order[k]] = packed[k];
  return strides;
}

}  // namespace fw::ir
