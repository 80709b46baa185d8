// Reverse mode: clones the graph, and then builds the adjoint of each active value, from the last to the
// first.
//
//   %y = sin %x    =>    %y = sin %x
//                        %dx = mul %dy, (cos %x)
//
// A loop is elementwise, so each element has a small Jacobian, with a column for each active value that the
// loop reads. Forward mode computes it in the loop itself, and no iteration is stored.
#include <algorithm>
#include <format>
#include <ranges>

#include "ir/analysis.hpp"
#include "rewrites/autodiff/flatten_control_flow.hpp"
#include "rewrites/autodiff/partials.hpp"
#include "rewrites/autodiff/sequences.hpp"
#include "rewrites/autodiff/tangent_propagator.hpp"
#include "rewrites/autodiff/view_adjoints.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

namespace {

/// The adjoint of a table up to this length is a masked sum for each row, which fuses and vectorises, and not
/// a scatter.
constexpr std::int64_t max_summed_table_length = 16;

/// Elementwise derivatives: a direction for each of `seeds`.
struct Jacobian {
  Values seeds;
  std::vector<Direction> columns;
};

class ReverseMode : TangentPropagator {
 public:
  ReverseMode(const Function& graph, std::span<const Input> variables)
      : TangentPropagator(graph), variables_(variables), activity_(graph, variables) {}

  Function build(std::span<const Input> cotangents) {
    Values results = inline_region(body_region);
    seed_adjoints(cotangents);
    std::unordered_map<std::int64_t, OptionalDifferential> input_adjoints;
    for (const OpId id : std::views::reverse(old().body().ops)) {
      const Op& op = old()[id];
      builder().inherit_origin(op);
      std::vector<OptionalDifferential> adjoints;
      for (const ValueId result : op.results) adjoints.push_back(take_adjoint(result));
      if (std::ranges::none_of(adjoints, &OptionalDifferential::has_value)) continue;
      if (op.code == Opcode::input) {
        input_adjoints[get_buffer_index(op)] = adjoints[0];
      } else if (op.code == Opcode::while_) {
        transpose_jacobian(jacobians_.at(op.result()), op, op.results, adjoints);
      } else if (op.code == Opcode::scan) {
        transpose_scan(op, adjoints);
      } else if (const OptionalDifferential& adjoint = adjoints[0]) {
        transpose_operation(op, *adjoint);
      }
    }
    for (const Input& variable : variables_)
      results.push_back(convert_to_result(input_adjoints[variable.index], variable.type));
    return builder().finish(results);
  }

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::while_ || !directions_.empty() || !activity_.contains_any(op.results))
      return TangentPropagator::rewrite(op);
    const Values seeds = seed_directions(find_free_values(old(), op));
    TangentPropagator::rewrite(op);
    jacobians_.emplace(op.result(), Jacobian{seeds, std::exchange(directions_, {})});
  }

  /// Adds a direction for each active value among `values`, and returns those.
  Values seed_directions(Values values) {
    std::erase_if(values, [&](ValueId value) { return !activity_.contains(value); });
    for (const ValueId value : values) activity_.require_real_value(value);
    for (const ValueId value : values)
      directions_.emplace_back(old()).seed_tangent(value, differentials_.make_product(old().dtype(value)));
    return values;
  }

  void seed_adjoints(std::span<const Input> cotangents) {
    const Values& results = old().body().yields;
    for (const auto& [result, cotangent] : std::views::zip(results, cotangents)) {
      activity_.require_real_value(result);
      add_adjoint(result, read_seed(cotangent, old().type(result), "a cotangent"), old().shape(result));
    }
    if (!cotangents.empty()) return;
    const auto& [dtype, shape] = old().type(results[0]);
    if (!shape.empty() || !is_float(dtype)) {
      throw Refusal{
          Error::Kind::type, no_source_offset,
          std::format("a gradient needs a result that is a float scalar, and this one is {} of shape {}; "
                      "reduce it, or use `vjp`",
                      name_of(dtype), to_string(shape))};
    }
    add_adjoint(results[0], differentials_.make_product(dtype), shape);
  }

  /// `term` is the adjoint of `value` broadcast to `shape`.
  void add_adjoint(ValueId value, const Differential& term, const Shape& shape) {
    if (!activity_.contains_float(value)) return;
    const auto& [dtype, target] = old().type(value);
    if (const OptionalDifferential sum = differentials_.sum_to_shape(term, shape, target))
      differentials_.accumulate(adjoints_[value], differentials_.cast(*sum, dtype));
  }

  OptionalDifferential take_adjoint(ValueId value) {
    OptionalDifferential adjoint;
    if (auto node = adjoints_.extract(value)) adjoint = std::move(node.mapped());
    if (auto node = view_adjoints_.extract(value))
      differentials_.accumulate(
          adjoint, transpose_views(differentials_, old().shape(value), std::move(node.mapped())));
    return adjoint;
  }

  void transpose_operation(const Op& op, const Differential& adjoint) {
    const Shape& shape = old().shape(op.result());
    activity_.require_real_operands(op);
    if (op.code == Opcode::view)
      return view_adjoints_[op.operands[0]].push_back({ViewMap::decode(op.attributes, shape), adjoint});
    const Op mapped = map_operation(op);
    if (op.code == Opcode::gather && old().shape(op.operands[0])[0] <= max_summed_table_length)
      return transpose_short_gather(op.operands[0], mapped, adjoint);
    for (std::size_t index = 0; index < op.operands.size(); ++index) {
      if (!activity_.contains_float(op.operands[index]) || !is_differentiable_operand(old(), op, index))
        continue;
      const Shape domain = get_operand_domain(op, index);
      if (domain.product() != 0)
        add_adjoint(op.operands[index], transpose_operand(mapped, index, adjoint), domain);
    }
  }

  /// The shape to which `op` broadcasts operand `index`.
  [[nodiscard]] Shape get_operand_domain(const Op& op, std::size_t index) const {
    const Shape& shape = old().shape(op.result());
    switch (op.code) {
      case Opcode::stack: return make_slice(shape, get_stack_axis(op), 0, 1).shape;
      case Opcode::insert:
      case Opcode::scatter: return index == 0 ? shape : old().shape(op.operands[1]);
      default: return is_elementwise(op.code) ? shape : old().shape(op.operands[index]);
    }
  }

  Differential transpose_operand(const Op& op, std::size_t index, const Differential& adjoint) {
    const Shape& shape = builder().shape(op.result());
    if (is_elementwise(op.code))
      return differentials_.multiply(adjoint, build_elementwise_partial(differentials_, op, index));
    if (is_reduction(op.code) || op.code == Opcode::scatter) {
      return differentials_.multiply(
          index == 0 ? adjoint : gather_scattered(differentials_, adjoint, shape[0], op.operands[1]),
          build_combining_partial(differentials_, op, index));
    }
    switch (op.code) {
      case Opcode::stack:
        return differentials_.view(
            adjoint, make_slice(shape, get_stack_axis(op), static_cast<std::int64_t>(index), 1));
      case Opcode::reshape: return reshape_adjoint(adjoint, shape, builder().shape(op.operands[0]));
      case Opcode::gather: return transpose_gather(op, adjoint);
      case Opcode::compact: return transpose_compaction(op, adjoint);
      case Opcode::insert: {
        const ViewMap map = ViewMap::decode(op.attributes, builder().shape(op.operands[1]));
        if (index == 1) return differentials_.view(adjoint, map);
        return differentials_.map_linearly(adjoint, [&](ValueId array) {
          return builder().insert(array, shape, builder().constant_bits(builder().dtype(array), 0), map);
        });
      }
      default: refuse_operation(op);
    }
  }

  Differential reshape_adjoint(const Differential& adjoint, const Shape& from, const Shape& to) {
    return differentials_.rearrange(
        adjoint, [&](ValueId array) { return builder().reshape(builder().broadcast_to(array, from), to); });
  }

  /// It also raises the gather's error if the gather's own result is unused.
  ValueId wrap_gather_index(const Op& op) {
    return builder().apply(Opcode::wrap_index, {op.operands[1]}, {builder().shape(op.operands[0])[0], 0});
  }

  void transpose_short_gather(ValueId table, const Op& op, const Differential& adjoint) {
    const Shape& table_shape = old().shape(table);
    const Shape row_shape({table_shape.begin() + 1, table_shape.end()});
    const Term index = differentials_.make_term(wrap_gather_index(op));
    for (std::int64_t row = 0; row < table_shape[0]; ++row) {
      const ViewMap slice = make_slice(table_shape, 0, row, 1);
      if (const OptionalDifferential sum = differentials_.sum_to_shape(
              differentials_.apply_mask(adjoint, equal(index, row)), builder().shape(op.result()), row_shape))
        view_adjoints_[table].push_back({slice.compose(ViewMap::reshape(slice.shape, row_shape)), *sum});
    }
  }

  Differential transpose_gather(const Op& op, const Differential& adjoint) {
    const Shape& table_shape = builder().shape(op.operands[0]);
    const Shape row_shape({table_shape.begin() + 1, table_shape.end()});
    ValueId index = wrap_gather_index(op);
    if (!row_shape.empty()) {
      const ValueId row_length = build_runtime_integer(builder(), row_shape.product());
      index = builder().apply(Opcode::add, {builder().apply(Opcode::mul, {index, row_length}),
                                            build_linear_index(builder(), row_shape)});
    }
    const std::int64_t length = table_shape.product();
    return reshape_adjoint(differentials_.scatter(std::nullopt, length, index, adjoint), {length},
                           table_shape);
  }

  /// An element's index in the result is the number of selected elements before it.
  Differential transpose_compaction(const Op& op, const Differential& adjoint) {
    const Shape& shape = builder().shape(op.operands[0]);
    const Type type{DType::int64, {shape.product()}};
    const ValueId mask = builder().reshape(op.operands[0], type.shape);
    const ValueId previous = builder().open({&type, 1}).front();
    const RegionId body =
        builder().close({builder().apply(Opcode::add, {previous, builder().cast(mask, type.dtype)})});
    const ValueId index = builder().scan({builder().integer(type.dtype, -1)}, body, 0).front();
    const Differential gathered =
        gather_scattered(differentials_, adjoint, builder().shape(op.result())[0], index);
    return reshape_adjoint(differentials_.apply_mask(gathered, differentials_.make_term(mask)), type.shape,
                           shape);
  }

  /// Returns the sum of `adjoints` times the derivatives of `outputs` in `column`, each passed through `map`.
  template <class Map>
  OptionalDifferential contract_column(const Direction& column, const Values& outputs,
                                       const std::vector<OptionalDifferential>& adjoints, DType dtype,
                                       Map map) {
    OptionalDifferential total;
    for (const auto& [output, adjoint] : std::views::zip(outputs, adjoints)) {
      const OptionalDifferential partial = column.find_tangent(output);
      if (adjoint && partial)
        differentials_.accumulate(
            total, differentials_.cast(differentials_.multiply(*adjoint, map(*partial)), dtype));
    }
    return total;
  }

  /// `outputs` are the values whose derivatives `jacobian` holds, one for each result of `loop`.
  void transpose_jacobian(const Jacobian& jacobian, const Op& loop, const Values& outputs,
                          const std::vector<OptionalDifferential>& adjoints) {
    for (const auto& [seed, column] : std::views::zip(jacobian.seeds, jacobian.columns)) {
      for (const auto& [result, output, adjoint] : std::views::zip(loop.results, outputs, adjoints)) {
        const OptionalDifferential partial = column.find_tangent(output);
        if (adjoint && partial)
          add_adjoint(seed, differentials_.multiply(*adjoint, *partial), old().shape(result));
      }
    }
  }

  /// The stored results give every step's arguments, so one elementwise pass gives every step's Jacobian.
  void transpose_scan(const Op& scan, const std::vector<OptionalDifferential>& adjoints) {
    const Region& body = old()[scan.regions[0]];
    const Shape& shape = old().shape(scan.result());
    const std::int64_t axis = get_scan_axis(scan);
    for (const auto& [argument, result, initial] :
         std::views::zip(body.arguments, scan.results, scan.operands))
      map(argument, shift_along(builder(), get_mapped(result), get_mapped(initial), shape, axis));
    Op without_operands = scan;
    without_operands.operands.clear();
    Values inputs = find_free_values(old(), without_operands);
    inputs.append_range(body.arguments);
    Jacobian jacobian{seed_directions(inputs)};
    inline_region(scan.regions[0]);
    jacobian.columns = std::exchange(directions_, {});

    transpose_jacobian(jacobian, scan, body.yields, scan_adjoints(scan, jacobian, adjoints));
    Access position{0, Dims::filled(shape.size(), 0)};
    position.strides[axis] = 1;
    const Term is_first = equal(differentials_.make_term(builder().index(shape, position)), 0);
    for (const auto& [argument, initial] : std::views::zip(body.arguments, scan.operands)) {
      if (const OptionalDifferential adjoint = take_adjoint(argument))
        add_adjoint(initial, differentials_.apply_mask(*adjoint, is_first), shape);
    }
  }

  /// Scans backwards, to add to the adjoint of each step that of the next one times its Jacobian.
  std::vector<OptionalDifferential> scan_adjoints(const Op& scan, const Jacobian& jacobian,
                                                  const std::vector<OptionalDifferential>& adjoints) {
    const Region& body = old()[scan.regions[0]];
    const Shape& shape = old().shape(scan.result());
    const std::int64_t axis = get_scan_axis(scan);
    const ViewMap flip = make_flip(shape, axis);
    const auto read_next_step = [&](const Differential& partial) {
      return differentials_.rearrange(differentials_.view(partial, flip), [&](ValueId array) {
        return shift_along(builder(), array, builder().constant_bits(builder().dtype(array), 0), shape, axis);
      });
    };
    std::vector<std::size_t> carried;
    bool carries_masks = false;
    for (std::size_t index = 0; index < adjoints.size(); ++index) {
      if (!activity_.contains_float(body.arguments[index])) continue;
      carried.push_back(index);
      const OptionalDifferential& adjoint = adjoints[index];
      carries_masks = carries_masks || !adjoint || differentials_.has_mask(*adjoint);
    }
    const auto append_parts = [&](Values& values, const OptionalDifferential& differential,
                                  std::size_t index) {
      const Differential parts = differentials_.materialize(differential, old().dtype(scan.results[index]));
      values.push_back(parts.value);
      if (carries_masks) values.push_back(parts.mask);
    };
    const auto read_parts = [&](const Values& values) {
      std::vector<OptionalDifferential> parts(adjoints.size());
      for (auto value = values.begin(); const std::size_t index : carried) {
        const ValueId first = *value++;
        parts[index] =
            DifferentialBuilder::make_masked(first, carries_masks ? *value++ : builder().boolean(true));
      }
      return parts;
    };

    Values initial;
    for (const std::size_t index : carried) append_parts(initial, std::nullopt, index);
    std::vector<Type> types;
    for (const ValueId value : initial) types.push_back({builder().dtype(value), shape});
    const std::vector<OptionalDifferential> next = read_parts(builder().open(types));
    Values yields;
    for (const std::size_t index : carried) {
      const auto seed = std::ranges::find(jacobian.seeds, body.arguments[index]);
      OptionalDifferential total =
          contract_column(jacobian.columns[seed - jacobian.seeds.begin()], body.yields, next,
                          old().dtype(scan.results[index]), read_next_step);
      if (const OptionalDifferential& adjoint = adjoints[index])
        differentials_.accumulate(total, differentials_.view(*adjoint, flip));
      append_parts(yields, total, index);
    }
    Values results = builder().scan(initial, builder().close(yields), axis);
    for (ValueId& result : results) result = builder().view(result, flip);
    return read_parts(results);
  }

  std::span<const Input> variables_;
  Activity activity_;
  std::unordered_map<ValueId, OptionalDifferential> adjoints_;
  std::unordered_map<ValueId, std::vector<ViewAdjoint>> view_adjoints_;  // by the source of the views
  std::unordered_map<ValueId, Jacobian> jacobians_;                      // by the first result of a `while`
};

}  // namespace

Function build_vjp(const Function& graph, std::span<const Input> variables,
                   std::span<const Input> cotangents) {
  const Function flattened = flatten_control_flow(graph, variables, Mode::reverse);
  return ReverseMode(flattened, variables).build(cotangents);
}

}  // namespace fw::rewrites::autodiff
