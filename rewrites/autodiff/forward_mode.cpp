// Forward mode: each active value gets a tangent beside it, and a loop carries the tangents of its variables.
//
//   %y = sin %x    =>    %y = sin %x
//                        %dy = mul %dx, (cos %x)
#include <algorithm>
#include <format>
#include <ranges>

#include "rewrites/autodiff/flatten_control_flow.hpp"
#include "rewrites/autodiff/partials.hpp"
#include "rewrites/autodiff/tangent_propagator.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

Op TangentPropagator::map_operation(const Op& op) const {
  Op mapped = op;
  mapped.operands = get_mapped(op.operands);
  mapped.results = get_mapped(op.results);
  return mapped;
}

Differential TangentPropagator::read_seed(const Input& input, const Type& type,
                                          std::string_view description) {
  if (input.type.shape != type.shape) {
    throw Refusal{Error::Kind::value, no_source_offset,
                  std::format("{} has the shape {}, but must have the shape {}", description,
                              to_string(input.type.shape), to_string(type.shape))};
  }
  if (!is_float(input.type.dtype) && !is_integer(input.type.dtype) && input.type.dtype != DType::boolean) {
    throw Refusal{Error::Kind::type, no_source_offset,
                  std::format("{} must be real, not {}", description, name_of(input.type.dtype))};
  }
  const ValueId value = builder().input(input.index, input.type, input.strides);
  return differentials_.make_product(type.dtype, {differentials_.make_term(value)});
}

ValueId TangentPropagator::convert_to_result(const OptionalDifferential& differential, const Type& type) {
  const ValueId value = differentials_.materialize(differential, type.dtype).value;
  return builder().broadcast_to(builder().cast(value, type.dtype), type.shape);
}

void TangentPropagator::rewrite(const Op& op) {
  for (Direction& direction : directions_) direction.activity.propagate(op);
  if (is_loop(op) && !directions_.empty()) return rewrite_loop(op);
  clone(op);
  if (op.operands.empty()) return;
  for (Direction& direction : directions_) {
    if (direction.activity.contains_float(op.result()))
      direction.tangents[op.result()] = build_tangent(op, direction);
  }
}

OptionalDifferential TangentPropagator::build_tangent(const Op& op, const Direction& direction) {
  const auto& [dtype, shape] = old().type(op.result());
  direction.activity.require_real_operands(op);
  if (shape.product() == 0) return std::nullopt;
  if (!is_elementwise(op.code) && !is_reduction(op.code) && op.code != Opcode::scatter)
    return build_moved_tangent(op, direction);

  const Op mapped = map_operation(op);
  OptionalDifferential total;
  for (std::size_t index = 0; index < op.operands.size(); ++index) {
    const OptionalDifferential tangent = direction.find_tangent(op.operands[index]);
    if (!tangent || !is_differentiable_operand(old(), op, index)) continue;
    const Differential term = differentials_.multiply(
        differentials_.cast(*tangent, dtype),
        (is_elementwise(op.code) ? build_elementwise_partial : build_combining_partial)(differentials_,
                                                                                        mapped, index));
    if (is_reduction(op.code)) return differentials_.sum_to_shape(term, old().shape(op.operands[0]), shape);
    if (op.code == Opcode::scatter && index != 0)
      return differentials_.scatter(total, shape[0], mapped.operands[1], term);
    differentials_.accumulate(total, term);
  }
  return total;
}

Differential TangentPropagator::build_moved_tangent(const Op& op, const Direction& direction) {
  const auto& [dtype, shape] = old().type(op.result());
  std::vector<OptionalDifferential> tangents(op.operands.size());
  for (std::size_t index = 0; index < tangents.size(); ++index) {
    if (is_differentiable_operand(old(), op, index))
      tangents[index] = differentials_.materialize(direction.find_tangent(op.operands[index]), dtype);
  }
  const auto move_part = [&](ValueId Differential::* part) {
    Values operands = get_mapped(op.operands);
    Values parts;
    for (const auto& [operand, tangent] : std::views::zip(operands, tangents)) {
      if (tangent)
        operand = builder().broadcast_to(parts.emplace_back((*tangent).*part), builder().shape(operand));
    }
    if (builder().shape(parts[0]).empty() && std::ranges::count(parts, parts[0]) == std::ssize(parts))
      return parts[0];
    switch (op.code) {
      case Opcode::view: return builder().view(operands[0], ViewMap::decode(op.attributes, shape));
      case Opcode::reshape: return builder().reshape(operands[0], shape);
      case Opcode::insert:
        return builder().insert(operands[0], shape, operands[1],
                                ViewMap::decode(op.attributes, old().shape(op.operands[1])));
      case Opcode::stack:
      case Opcode::gather:
      case Opcode::compact:
        return builder().emit(op.code, operands, {builder().dtype(parts[0]), shape}, op.attributes);
      default: refuse_operation(op);
    }
  };
  return DifferentialBuilder::make_masked(move_part(&Differential::value), move_part(&Differential::mask));
}

void TangentPropagator::rewrite_loop(const Op& loop) {
  const Region& body = old()[loop.regions[0]];
  const std::size_t first = count_conditions(loop);
  const std::size_t primal_count = body.arguments.size();
  std::vector<Type> types;
  for (const ValueId argument : body.arguments) types.push_back(old().type(argument));
  std::vector<std::pair<Direction*, std::size_t>> carried;
  for (Direction& direction : directions_) {
    for (std::size_t index = 0; index < primal_count; ++index) {
      if (!direction.activity.contains_float(body.arguments[index])) continue;
      carried.emplace_back(&direction, index);
      const Type type = types[index];
      types.insert(types.end(),
                   {{get_differential_dtype(type.dtype), type.shape}, {DType::boolean, type.shape}});
    }
  }
  const auto append_tangents = [&](Values values, const Values& primals) {
    for (const auto& [direction, index] : carried) {
      const Differential tangent =
          differentials_.materialize(direction->find_tangent(primals[first + index]), types[index].dtype);
      values.insert(values.end(), {tangent.value, tangent.mask});
    }
    return values;
  };
  const auto map_with_tangents = [&](const Values& primals, const Values& values) {
    map(primals, values);
    for (std::size_t position = primal_count; const auto& [direction, index] : carried) {
      direction->tangents[primals[index]] =
          DifferentialBuilder::make_masked(values[position], values[position + 1]);
      position += 2;
    }
  };

  const Values operands = append_tangents(get_mapped(loop.operands), loop.operands);
  map_with_tangents(body.arguments, builder().open(types));
  const RegionId region = builder().close(append_tangents(inline_region(loop.regions[0]), body.yields));
  builder().inherit_origin(loop);
  map_with_tangents(loop.results,
                    loop.code == Opcode::scan
                        ? builder().scan(operands, region, get_scan_axis(loop))
                        : builder().while_(operands[0], {operands.begin() + 1, operands.end()}, region,
                                           get_trip_count_bound(loop), get_iteration_limit(loop)));
}

namespace {

class ForwardMode : TangentPropagator {
 public:
  using TangentPropagator::TangentPropagator;

  Function build(std::span<const Input> variables, std::span<const Input> tangents) {
    Direction& direction = directions_.emplace_back(old());
    for (const auto& [variable, tangent] : std::views::zip(variables, tangents)) {
      const Differential seed = read_seed(tangent, variable.type, "a tangent");
      for (const OpId id : old().body().ops) {
        if (old()[id].code == Opcode::input && get_buffer_index(old()[id]) == variable.index)
          direction.seed_tangent(old()[id].result(), seed);
      }
    }
    Values results = inline_region(body_region);
    for (const ValueId result : old().body().yields) {
      direction.activity.require_real_value(result);
      results.push_back(convert_to_result(direction.find_tangent(result), old().type(result)));
    }
    return builder().finish(results);
  }
};

}  // namespace

Function build_jvp(const Function& graph, std::span<const Input> variables, std::span<const Input> tangents) {
  const Function flattened = flatten_control_flow(graph, variables, Mode::forward);
  return ForwardMode(flattened).build(variables, tangents);
}

void require_constant_results(const Function& graph, std::span<const Input> variables) {
  const Function flattened = flatten_control_flow(graph, variables, Mode::forward);
  const Activity activity(flattened, variables);
  for (const ValueId result : flattened.body().yields) {
    if (!activity.contains_float(result)) continue;
    throw Refusal{Error::Kind::unsupported, flattened.get_producer(result)->source_offset,
                  "a float that determines a shape, as a bound of `arange` does, has no derivative"};
  }
}

}  // namespace fw::rewrites::autodiff
