#include "ir/verifier.hpp"

#include <algorithm>
#include <bit>
#include <format>
#include <utility>

#include "ir/analysis.hpp"
#include "ir/attributes.hpp"
#include "ir/nest.hpp"
#include "ir/text.hpp"

namespace fw::ir {
namespace {

class Verifier {
 public:
  Verifier(const Function& function, std::string_view pass)
      : function_(function), pass_(pass), is_in_scope_(function.values.size()) {}

  void check_region(RegionId id) {
    const Region& region = function_[id];
    const Op* owner = op_;
    define_values(region.arguments, id);
    for (const OpId op : region.ops) {
      op_ = &function_[op];
      require(op_->parent == id, "its `parent` is not the region that contains it");
      check_op(function_[op], op);
    }
    op_ = owner;
    check_uses(region.yields);
    for (const ValueId value : region.arguments) is_in_scope_[to_index(value)] = false;
    for (const OpId op : region.ops) {
      for (const ValueId value : function_[op].results) is_in_scope_[to_index(value)] = false;
    }
  }

 private:
  void require(bool condition, std::string_view violation) const {
    if (condition) return;
    constexpr std::size_t max_printed_length = 8000;
    throw_internal_error(std::format("the IR is invalid after pass '{}': in '{}', {}\n{}", pass_,
                                     op_ != nullptr ? get_op_info(op_->code).name : "yield", violation,
                                     print(function_).substr(0, max_printed_length)));
  }

  [[nodiscard]] DType dtype(ValueId value) const { return function_.dtype(value); }
  [[nodiscard]] const Shape& shape(ValueId value) const { return function_.shape(value); }
  [[nodiscard]] bool is_address(ValueId value) const { return function_.type(value) == Type{DType::int64}; }

  [[nodiscard]] Shape broadcast_shapes(const Values& values) const {
    Shape result;
    for (const ValueId value : values) {
      const std::optional<Shape> broadcast_shape = broadcast(result, shape(value));
      require(broadcast_shape.has_value(), "the shapes do not broadcast");
      result = broadcast_shape.value_or(result);
    }
    return result;
  }

  void check_uses(const Values& values) const {
    for (const ValueId value : values) {
      require(to_index(value) < is_in_scope_.size() && is_in_scope_[to_index(value)],
              "a value does not dominate its use");
    }
  }

  void define_values(const Values& values, RegionId region) {
    for (const ValueId value : values) {
      require(function_[value].region == region, "a value's `region` is not the region that defines it");
      require(std::ranges::all_of(shape(value), [](std::int64_t extent) { return extent >= 0; }),
              "an extent is negative");
      is_in_scope_[to_index(value)] = true;
    }
  }

  void expect_counts(const Op& op, std::size_t results, std::size_t regions = 0) const {
    require(op.results.size() == results, "the number of results is wrong");
    require(op.regions.size() == regions, "the number of regions is wrong");
  }

  void check_op(const Op& op, OpId id) {
    const OpInfo& row = get_op_info(op.code);
    check_uses(op.operands);
    require(row.operands < 0 || std::cmp_equal(op.operands.size(), row.operands),
            "the number of operands is wrong");
    const std::optional<std::size_t> length =
        get_list_length(get_attribute_names(op.code), op.attributes.size());
    require(length.has_value(), "the number of attributes is wrong");
    require(op.code == Opcode::lookup || op.code == Opcode::shuffle || op.code == Opcode::view ||
                op.code == Opcode::insert || length <= Shape::capacity,
            "too many axes");
    for (const RegionId region : op.regions) {
      require(function_[region].owner == id, "a region has another owner");
      const Op* outer =
          std::exchange(kernel_, op.code == Opcode::fused || op.code == Opcode::nest ? &op : kernel_);
      require(outer == nullptr || outer == kernel_, "kernels do not nest");
      check_region(region);
      kernel_ = outer;
    }
    switch (row.kind) {
      case OpKind::source: check_source(op); break;
      case OpKind::structure: check_structure(op); break;
      case OpKind::update: check_update(op); break;
      case OpKind::scan: check_scan(op); break;
      case OpKind::reduction: check_reduction(op); break;
      case OpKind::control: check_control(op); break;
      case OpKind::group: check_group(op); break;
      case OpKind::nest: check_nest_op(op); break;
      case OpKind::machine: check_machine_op(op); break;
      default: check_elementwise(op);
    }
    if (kernel_ != nullptr) check_within_kernel(op);
    define_values(op.results, op.parent);
  }

  void check_source(const Op& op) const {
    expect_counts(op, 1);
    require(op.attributes.size() == 1 + shape(op.result()).size(), "it needs a stride for each axis");
    require(op.code != Opcode::index || dtype(op.result()) == DType::int64, "an index is an int64");
  }

  void check_elementwise(const Op& op) const {
    expect_counts(op, 1);
    require(!op.operands.empty(), "it has no operand");
    const DType operand = dtype(op.operands.back());
    const DType result = dtype(op.result());
    require(accepts_dtype(op.code, operand), "it does not accept this dtype");
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      const bool is_condition = (op.code == Opcode::where || op.code == Opcode::check) && k == 0;
      require(dtype(op.operands[k]) == (is_condition ? DType::boolean : operand),
              "an operand has the wrong dtype");
    }
    require(op.code == Opcode::copy ? broadcasts_to(shape(op.operands[0]), shape(op.result()))
                                    : broadcast_shapes(op.operands) == shape(op.result()),
            "the result has the wrong shape");
    bool is_valid_dtype =
        result == (get_op_info(op.code).kind == OpKind::comparison ? DType::boolean : operand);
    if (op.code == Opcode::cast) is_valid_dtype = true;
    if (op.code == Opcode::complex) is_valid_dtype = result == get_complex_dtype(operand);
    if (op.code == Opcode::real || op.code == Opcode::imag)
      is_valid_dtype = is_complex(operand) && result == get_component_dtype(operand);
    if (op.code == Opcode::lookup) is_valid_dtype = std::has_single_bit(op.attributes.size());
    if (op.code == Opcode::narrow || op.code == Opcode::cast_in_range) is_valid_dtype = is_integer(result);
    if (op.code == Opcode::bitcast) {
      is_valid_dtype =
          size_of(result) == size_of(operand) && result != DType::boolean && operand != DType::boolean;
    }
    require(is_valid_dtype, "the result has the wrong dtype");
  }

  void check_structure(const Op& op) const {
    expect_counts(op, 1);
    require(!op.operands.empty() && dtype(op.operands[0]) == dtype(op.result()), "the dtype changes");
    const Shape& source = shape(op.operands[0]);
    const Shape& result = shape(op.result());
    if (op.code == Opcode::view) {
      check_view(op, result, source);
    } else if (op.code == Opcode::gather) {
      require(!source.empty() && dtype(op.operands[1]) == DType::int64,
              "it needs a table and an int64 index");
      require(broadcast(Shape({source.begin() + 1, source.end()}), shape(op.operands[1])) == result,
              "the result has the wrong shape");
    } else {
      const std::int64_t axis = get_stack_axis(op);
      require(axis >= 0 && axis < std::ssize(result) && result[axis] == std::ssize(op.operands),
              "the stacked axis has the wrong extent");
      for (const ValueId operand : op.operands) {
        require(dtype(operand) == dtype(op.result()) &&
                    broadcasts_to(shape(operand), reduce_shape(result, op.attributes)),
                "an operand does not match the result's dtype or shape");
      }
    }
  }

  void check_view(const Op& op, const Shape& shape, const Shape& source) const {
    const auto starts = std::span(op.attributes).first(op.attributes.size() / 3);
    require(std::cmp_equal(std::ranges::count_if(starts, [](std::int64_t start) { return start >= 0; }),
                           source.size()),
            "its map must have one entry per source axis");
    const ViewMap map = ViewMap::decode(op.attributes, shape);
    Shape mapped_extents = Shape::filled(shape.size(), 1);
    std::vector<__int128_t> lowest(map.start.begin(), map.start.end());
    std::vector<__int128_t> highest = lowest;
    map.for_each_term([&](const ViewMap::Term& term) {
      require(
          term.source_axis < std::ssize(source) && term.view_axis >= 0 && term.view_axis < std::ssize(shape),
          "a source axis maps to a view axis that is out of range");
      mapped_extents[term.view_axis] = shape[term.view_axis];
      const __int128_t distance = static_cast<__int128_t>(term.step) * (shape[term.view_axis] - 1);
      std::vector<__int128_t>& bounds = distance < 0 ? lowest : highest;
      bounds[term.source_axis] += std::clamp<__int128_t>(distance, INT64_MIN, INT64_MAX);
    });
    if (std::ranges::contains(shape, 0)) return;
    for (std::size_t axis = 0; axis < source.size(); ++axis)
      require(lowest[axis] >= 0 && highest[axis] < source[axis],
              "the view is out of the bounds of its source");
    require(mapped_extents == shape, "a view axis without a source axis has an extent other than 1");
  }

  void check_update(const Op& op) const {
    expect_counts(op, 1);
    const Type& result = function_.type(op.result());
    const Values& operands = op.operands;
    if (op.code == Opcode::compact) {
      const Shape& domain = shape(operands[0]);
      require(dtype(operands[0]) == DType::boolean &&
                  function_.type(operands[1]) == Type{result.dtype, domain} && !domain.empty() &&
                  result.shape.size() == 1,
              "it needs a mask and values of one shape, and a 1-D result");
      require(get_tile_extent(op) > 0 && function_.type(operands[2]) ==
                                             Type{DType::int64, {(domain[0] - 1) / get_tile_extent(op) + 2}},
              "it needs one int64 offset more than it has tiles");
      return;
    }
    require(dtype(operands[0]) == result.dtype && dtype(operands.back()) == result.dtype,
            "the dtype changes");
    if (op.code == Opcode::reshape) {
      require(shape(operands[0]).product() == result.shape.product(), "the number of elements changes");
      return;
    }
    require(broadcasts_to(shape(operands[0]), result.shape), "the base does not broadcast to the result");
    if (op.code == Opcode::insert) return check_view(op, shape(operands[1]), result.shape);
    require(dtype(operands[1]) == DType::int64 && broadcasts_to(shape(operands[2]), shape(operands[1])),
            "the index is not an int64 to which the values broadcast");
    require(result.shape.size() == (get_tile_extent(op) == 0 ? 1U : 2U), "the result has the wrong rank");
  }

  void check_scan(const Op& op) const {
    require(!op.operands.empty(), "it has no initial value");
    expect_counts(op, op.operands.size(), 1);
    const Region& body = function_[op.regions[0]];
    const Shape& domain = shape(op.result());
    require(body.arguments.size() == op.results.size() && body.yields.size() == op.results.size(),
            "the region has the wrong arguments or number of yields");
    require(get_scan_axis(op) >= 0 && get_scan_axis(op) < std::ssize(domain), "its axis is out of range");
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      const Type& carried = function_.type(op.results[k]);
      require(carried.shape == domain && function_.type(body.arguments[k]) == carried,
              "its arguments and results differ in type");
      for (const ValueId value : {op.operands[k], body.yields[k]})
        require(dtype(value) == carried.dtype && broadcasts_to(shape(value), domain),
                "a carried value does not match the type of its argument");
    }
  }

  void check_reduction(const Op& op) const {
    expect_counts(op, op.operands.size());
    const Shape& source = shape(op.operands[0]);
    require(accepts_dtype(op.code, dtype(op.operands[0])), "it does not accept this dtype");
    require(op.operands.size() == 1 ||
                (dtype(op.operands[1]) == DType::int64 && broadcast_shapes(op.operands) == source),
            "the indices are not int64, or do not broadcast to the values");
    require(op.attributes.back() >= 0 && op.attributes.back() <= std::to_underlying(ReductionOrder::pairwise),
            "the order is unknown");
    for (const std::int64_t axis : get_reduced_axes(op)) {
      require(axis >= 0 && axis < std::ssize(source), "a reduced axis is out of range");
    }
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      require(function_.type(op.results[k]) ==
                  Type{dtype(op.operands[k]), reduce_shape(source, get_reduced_axes(op))},
              "the result has the wrong type");
    }
  }

  void check_if(const Op& op) const {
    expect_counts(op, op.results.size(), 2);
    require(dtype(op.operands[0]) == DType::boolean, "the condition is not a bool");
    for (const RegionId id : op.regions) {
      const Region& region = function_[id];
      require(region.arguments.empty() && region.yields.size() == op.results.size(),
              "a region has the wrong number of arguments or yields");
      for (std::size_t k = 0; k < op.results.size(); ++k) {
        require(dtype(region.yields[k]) == dtype(op.results[k]) &&
                    broadcasts_to(broadcast_shapes({op.operands[0], region.yields[k]}), shape(op.results[k])),
                "a yield does not match the type of its result");
      }
    }
  }

  void check_while(const Op& op) const {
    require(!op.operands.empty(), "it has no condition");
    expect_counts(op, op.operands.size() - 1, 1);
    const Region& body = function_[op.regions[0]];
    require(body.arguments.size() == op.results.size() && body.yields.size() == op.operands.size(),
            "the region has the wrong arguments or number of yields");
    require(dtype(op.operands[0]) == DType::boolean && dtype(body.yields[0]) == DType::boolean,
            "a condition is not a bool");
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      const Type& carried = function_.type(body.arguments[k]);
      for (const ValueId value : {op.operands[k + 1], body.yields[k + 1]}) {
        require(dtype(value) == carried.dtype && broadcasts_to(shape(value), carried.shape),
                "a carried value does not match the type of its argument");
      }
      require(dtype(op.results[k]) == carried.dtype &&
                  broadcasts_to(broadcast_shapes({op.operands[0], body.yields[0], body.arguments[k]}),
                                shape(op.results[k])),
              "a result has the wrong type");
    }
  }

  void check_repeat(const Op& op) const {
    expect_counts(op, op.operands.size(), 1);
    const Region& body = function_[op.regions[0]];
    require(body.arguments.size() == op.results.size() + 1 && body.yields.size() == op.results.size(),
            "the region has the wrong arguments or number of yields");
    require(function_.type(body.arguments[0]) == Type{DType::int64}, "the iteration index is not an int64");
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      for (const ValueId value : {op.operands[k], body.arguments[k + 1], body.yields[k]})
        require(function_.type(value) == function_.type(op.results[k]), "a carried value changes its type");
    }
  }

  void check_control(const Op& op) const {
    if (op.code == Opcode::repeat) return check_repeat(op);
    op.code == Opcode::if_ ? check_if(op) : check_while(op);
  }

  void check_group(const Op& op) const {
    expect_counts(op, op.results.size(), 1);
    const Domain domain = Domain::of(function_, op);
    const Region& body = function_[op.regions[0]];
    require(body.arguments.empty() && body.yields.size() == op.results.size(),
            "the region has the wrong arguments or number of yields");
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      require(function_.type(body.yields[k]) == function_.type(op.results[k]),
              "a yield does not match the type of its result");
      const std::size_t rank = std::max(domain.shape.size(), shape(op.results[k]).size());
      const Shape result = pad_shape(shape(op.results[k]), rank);
      require(result == pad_shape(domain.shape, rank) || result == pad_shape(domain.get_result_shape(), rank),
              "a result has neither the domain's shape nor the reduced one");
    }
  }

  void check_within_kernel(const Op& op) const {
    if (op.code == Opcode::stage) return;
    const bool is_nest = kernel_->code == Opcode::nest;
    const Shape extents =
        is_nest ? Nest::decode(kernel_->attributes).extents : Domain::of(function_, *kernel_).shape;
    require(op.code != Opcode::view, "a view is inside a kernel");
    for (const ValueId result : op.results) {
      require(broadcasts_to(shape(result), pad_shape(extents, shape(result).size())),
              "its shape does not broadcast to the iteration space");
      require(!is_nest || shape(result).empty() || shape(result).size() == extents.size(),
              "its rank is neither 0 nor the nest's rank");
    }
    if (op.code == Opcode::gather) {
      require(function_[op.operands[0]].region == body_region, "its table is not in memory");
    }
  }

  void check_nest_op(const Op& op) const {
    expect_counts(op, op.code == Opcode::nest || writes_buffer(op.code) ? 0 : 1,
                  op.code == Opcode::nest ? 1 : 0);
    if (op.code == Opcode::nest) {
      const Nest nest = Nest::decode(op.attributes);
      require(nest.rank() > 0 && nest.unrolled[0] == 0 && std::ranges::is_sorted(nest.unrolled),
              "unrolled axes must come last, after a loop");
      for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
        require(nest.tile[axis] >= 1 && nest.tile[axis] <= nest.extents[axis],
                "a tile size is below 1 or above its extent");
      }
      require(nest.band == 0 || (nest.rank() > 1 && nest.unrolled.back() == 0 &&
                                 std::count(nest.reduced.begin(), nest.reduced.end() - 1, 1) == 0),
              "a band needs two loops, and may reduce only the last");
      require(nest.sequential_axes == 0 || !std::ranges::contains(nest.reduced, 1),
              "a sequential nest has a reduction");
    }
    if (!find_access_index(op.code)) return;
    require(kernel_ != nullptr && kernel_->code == Opcode::nest, "it is outside a nest");
    require(op.attributes.size() ==
                find_access_index(op.code).value_or(0) + 1 + Nest::get_rank(kernel_->attributes.size()),
            "it needs a stride for each axis of the nest");
    const Op* buffer = function_.get_producer(op.operands[0]);
    require(buffer != nullptr && (buffer->code == Opcode::input || buffer->code == Opcode::output ||
                                  buffer->code == Opcode::temporary || buffer->code == Opcode::component ||
                                  (buffer->code == Opcode::constant && op.code == Opcode::fetch) ||
                                  ((buffer->code == Opcode::stage || buffer->code == Opcode::shift) &&
                                   op.code == Opcode::load)),
            "its first operand is not a buffer");
    require(op.code != Opcode::fetch || dtype(op.operands[1]) == DType::int64, "the index is not an int64");
  }

  void check_machine_op(const Op& op) const {
    const bool is_loop = op.code == Opcode::loop;
    const bool has_int64_operands = is_loop || op.code == Opcode::write || op.code == Opcode::read;
    require(op.operands.size() >= (has_int64_operands ? 2U : 0U), "it has too few operands");
    expect_counts(op,
                  is_loop                           ? op.operands.size() - 2
                  : has_flag(op.code, flag::effect) ? 0
                  : op.code == Opcode::read         ? std::max<std::size_t>(op.results.size(), 1)
                                                    : 1,
                  is_loop ? 1 : 0);
    require(!has_int64_operands || (is_address(op.operands[0]) && is_address(op.operands[1])),
            "its first two operands must be int64 scalars");
    for (const ValueId result : op.results) require(shape(result).size() <= 1, "it has more than one axis");
    if (op.code == Opcode::shuffle) {
      const auto source_count = std::ssize(op.operands);
      require(source_count == 1 ||
                  (source_count == 2 && function_.type(op.operands[0]) == function_.type(op.operands[1])),
              "it needs one value, or two of one type");
      const Shape& source = shape(op.operands[0]);
      require(source.size() == 1 && shape(op.result()).product() == std::ssize(op.attributes) &&
                  std::ranges::all_of(
                      op.attributes,
                      [&](std::int64_t lane) { return lane >= 0 && lane < source_count * source[0]; }),
              "`lanes` is out of range, or does not match the result's shape");
    }
    if (!is_loop) return;
    const Region& body = function_[op.regions[0]];
    require(body.arguments.size() == op.results.size() + 1 && body.yields.size() == op.results.size() &&
                is_address(body.arguments[0]),
            "the region has the wrong arguments or number of yields");
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      for (const ValueId value : {op.operands[k + 2], body.arguments[k + 1], body.yields[k]}) {
        require(function_.type(value) == function_.type(op.results[k]), "a carried value changes its type");
      }
    }
  }

  const Function& function_;
  std::string_view pass_;
  std::vector<bool> is_in_scope_;
  const Op* op_ = nullptr;
  const Op* kernel_ = nullptr;  // the group or nest that is being checked
};

}  // namespace

void verify(const Function& function, std::string_view pass) {
  Verifier(function, pass).check_region(body_region);
}

}  // namespace fw::ir
