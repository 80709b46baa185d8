#include "tests/graph/random_graph.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed) {}

  Function generate_graph() {
    constexpr std::array<std::int64_t, 8> extents{1, 2, 3, 3, 4, 9, 10, 12};
    for (int rank = 1 + draw_below(3); rank > 0; --rank)
      domain_.push_back(draw_one_in(60) ? 0 : choose(extents));
    for (int count = 1 + draw_below(4); count > 0; --count) values_.push_back(add_input());
    for (int count = 2 + draw_below(24); count > 0; --count) add_operation();
    Values results{values_.back()};
    for (int count = draw_below(4); count > 0; --count) results.push_back(pick_value());
    Function function = builder_.finish(results);
    remove_dead_code(function);
    return function;
  }

 private:
  int draw_below(std::int64_t bound) { return static_cast<int>(random_() % bound); }
  bool draw_one_in(int denominator) { return draw_below(denominator) == 0; }
  template <class List>
  typename List::value_type choose(const List& list) {
    return list[draw_below(std::ssize(list))];
  }
  ValueId make_constant(std::int64_t value) { return builder_.integer(DType::int64, value); }
  Shape get_shape(ValueId value) { return builder_.shape(value); }

  ValueId pick_value() {
    return draw_one_in(2) ? choose(values_)
                          : values_[values_.size() - 1 - draw_below(std::min<int>(3, values_.size()))];
  }

  /// Returns a value that broadcasts with `joint_shape`, and updates `joint_shape` to the broadcast shape.
  ValueId pick_broadcastable_value(Shape& joint_shape) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      const ValueId value = pick_value();
      const std::optional<Shape> expanded_shape = broadcast(joint_shape, get_shape(value));
      if (!expanded_shape || expanded_shape->product() > 2000) continue;
      joint_shape = *expanded_shape;
      return value;
    }
    return make_constant(draw_below(5) - 1);
  }

  ValueId add_input() {
    Type type{DType::int64};
    for (std::size_t axis = draw_one_in(3) ? draw_below(std::ssize(domain_) + 1) : 0; axis < domain_.size();
         ++axis) {
      type.shape.push_back(draw_one_in(5) ? 1 : domain_[axis]);
    }
    return builder_.input(std::ssize(values_), type,
                          compute_dense_strides(type, make_axis_order(type.shape.size(), draw_one_in(4))));
  }

  Dims make_axis_order(std::size_t rank, bool reversed) {
    Dims axes = Dims::filled(rank, 0);
    std::iota(axes.begin(), axes.end(), 0);
    if (reversed) std::ranges::reverse(axes);
    return axes;
  }

  ValueId add_arithmetic(Shape& joint_shape, ValueId a) {
    constexpr std::array codes{Opcode::add,     Opcode::sub, Opcode::mul,
                               Opcode::bit_xor, Opcode::max, Opcode::gcd};
    const ValueId b =
        draw_one_in(4) ? make_constant(draw_below(5) - 1) : pick_broadcastable_value(joint_shape);
    return draw_one_in(2) ? builder_.apply(choose(codes), {a, b}) : builder_.apply(choose(codes), {b, a});
  }

  ValueId add_condition(ValueId value) {
    return builder_.apply(Opcode::lt, {builder_.apply(Opcode::mod, {value, make_constant(5)}),
                                       make_constant(1 + draw_below(4))});
  }

  ValueId add_slice(ValueId value) {
    const Shape source = get_shape(value);
    ViewMap map{{}, source, source, source};
    for (const std::int64_t source_axis : make_axis_order(source.size(), draw_one_in(4))) {
      if (draw_one_in(8)) map.shape.push_back(1);
      const bool is_fixed = source[source_axis] > 0 && draw_one_in(8);
      const bool is_trimmed = source[source_axis] > 1 && draw_one_in(3);
      map.start[source_axis] = is_fixed ? draw_below(source[source_axis]) : is_trimmed ? draw_below(2) : 0;
      map.step[source_axis] = is_fixed ? 0 : 1;
      map.axis[source_axis] = is_fixed ? -1 : std::ssize(map.shape);
      if (is_fixed) continue;
      map.shape.push_back(source[source_axis] - (is_trimmed ? 1 : 0));
      if (source[source_axis] > 0 && draw_one_in(6)) {
        map.start[source_axis] += map.shape.back() - 1;
        map.step[source_axis] = -1;
      }
    }
    return builder_.view(value, map.canonicalize());
  }

  ValueId insert_axis(ValueId value, const Shape& joint_shape, std::size_t axis) {
    const Shape source = get_shape(value);
    const Shape full = pad_shape(source, joint_shape.size());
    Shape expanded_shape;
    for (std::size_t result_axis = 0; result_axis <= full.size(); ++result_axis)
      expanded_shape.push_back(result_axis == axis ? 1 : full[result_axis - (result_axis > axis ? 1 : 0)]);
    return source.empty() && draw_one_in(2) ? value
                                            : builder_.view(value, ViewMap::reshape(source, expanded_shape));
  }

  ValueId add_stack(ValueId first) {
    Shape joint_shape = get_shape(first);
    Values operands{first};
    for (int count = draw_one_in(8) ? 9 : draw_below(3); count > 0; --count)
      operands.push_back(pick_broadcastable_value(joint_shape));
    if (joint_shape.size() > 3 || joint_shape.product() > 300) return first;
    const std::size_t axis = draw_below(std::ssize(joint_shape) + 1);
    for (ValueId& operand : operands) operand = insert_axis(operand, joint_shape, axis);
    Shape result;
    for (std::size_t result_axis = 0; result_axis <= joint_shape.size(); ++result_axis) {
      result.push_back(result_axis == axis ? std::ssize(operands)
                                           : joint_shape[result_axis - (result_axis > axis ? 1 : 0)]);
    }
    return builder_.emit(Opcode::stack, operands, {DType::int64, result}, {static_cast<std::int64_t>(axis)});
  }

  ValueId add_reduction(ValueId value) {
    const Shape source = get_shape(value);
    Attributes axes;
    Shape non_reduced_shape;
    for (std::int64_t axis = 0; axis < std::ssize(source); ++axis) {
      if (source[axis] > 0 && (axis + 1 == std::ssize(source) ? !draw_one_in(4) : draw_one_in(3))) {
        axes.push_back(axis);
      } else {
        non_reduced_shape.push_back(source[axis]);
      }
    }
    const ValueId indices = builder_.index(source, {0, c_strides(source, DType::int8)});
    const ValueId result = draw_one_in(5)
                               ? choose(builder_.reduce(Opcode::reduce_argmax, {value, indices}, axes))
                           : draw_one_in(2) ? builder_.reduce(Opcode::reduce_sum, {value}, axes)[0]
                                            : builder_.reduce(Opcode::reduce_min, {value}, axes)[0];
    return draw_one_in(2) ? result
                          : builder_.view(result, ViewMap::reshape(get_shape(result), non_reduced_shape));
  }

  /// Some gathers fail on a few of their elements.
  ValueId add_gather(Shape& joint_shape, ValueId index, ValueId table) {
    const Shape extents = get_shape(table);
    if (extents.empty() || extents[0] == 0) return index;
    const std::optional<Shape> expanded_shape =
        broadcast(joint_shape, Shape({extents.begin() + 1, extents.end()}));
    if (!expanded_shape) return index;
    joint_shape = *expanded_shape;
    return builder_.gather(
        table, builder_.apply(Opcode::mod, {index, make_constant(extents[0] + (draw_one_in(4) ? 1 : 0))}));
  }

  Values add_branch(Shape& joint_shape, ValueId value) {
    const ValueId condition = draw_one_in(10) ? builder_.boolean(draw_one_in(2))
                                              : add_condition(pick_broadcastable_value(joint_shape));
    std::array<RegionId, 2> arms{};
    for (RegionId& arm : arms) {
      builder_.open();
      arm = builder_.close({draw_one_in(3) ? value : add_gather(joint_shape, value, pick_value()),
                            pick_broadcastable_value(joint_shape)});
    }
    return builder_.if_(condition, arms[0], arms[1]);
  }

  Values add_loop(Shape& joint_shape, ValueId first, bool may_nest = true) {
    const Shape initial_shape = joint_shape;
    const ValueId bound =
        draw_one_in(2) ? make_constant(2) : builder_.apply(Opcode::mod, {first, make_constant(3)});
    const ValueId second = pick_broadcastable_value(joint_shape);
    const ValueId addend = pick_broadcastable_value(joint_shape);
    const std::array types{Type{DType::int64}, Type{DType::int64, initial_shape},
                           Type{DType::int64, joint_shape}};
    const Values carried = builder_.open(types);
    const ValueId counter = builder_.apply(Opcode::add, {carried[0], make_constant(1)});
    ValueId sum = builder_.apply(Opcode::add, {carried[2], draw_one_in(2) ? carried[1] : addend});
    if (may_nest && draw_one_in(4)) {
      Shape inner = joint_shape;
      const ValueId nested = add_loop(inner, sum, false).back();
      if (inner == joint_shape) sum = nested;
    }
    const RegionId body = builder_.close({builder_.apply(Opcode::lt, {counter, bound}), counter,
                                          builder_.apply(Opcode::mul, {carried[1], counter}), sum});
    return builder_.while_(builder_.boolean(true), {make_constant(0), first, second}, body,
                           draw_one_in(2) ? 2 : 0, 100);
  }

  void add_operation() {
    const ValueId value = pick_value();
    Shape joint_shape = get_shape(value);
    const auto append_values = [&](const Values& new_values) {
      values_.insert(values_.end(), new_values.begin(), new_values.end());
    };
    switch (draw_below(20)) {
      case 0:
      case 1:
      case 2: return append_values({add_slice(value)});
      case 3:
      case 4:
      case 5: return append_values({add_reduction(value)});
      case 6: return append_values({add_stack(value)});
      case 7: return append_values({add_gather(joint_shape, value, pick_value())});
      case 8: return append_values(add_branch(joint_shape, value));
      case 9: return append_values(add_loop(joint_shape, value));
      case 10:
        return append_values({builder_.where(add_condition(value), pick_broadcastable_value(joint_shape),
                                             pick_broadcastable_value(joint_shape))});
      case 11:
        return append_values({draw_one_in(2)
                                  ? make_constant(draw_below(4))
                                  : builder_.index(joint_shape, {1, c_strides(joint_shape, DType::int8)})});
      case 12:
        pick_broadcastable_value(joint_shape);
        return append_values({builder_.broadcast_to(value, joint_shape)});
      default: return append_values({add_arithmetic(joint_shape, value)});
    }
  }

  std::mt19937 random_;
  Builder builder_;
  Shape domain_;
  Values values_;
};

}  // namespace

Function generate_random_graph(std::uint32_t seed) { return Generator(seed).generate_graph(); }

}  // namespace fw::rewrites
