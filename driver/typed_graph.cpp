#include "driver/typed_graph.hpp"

#include <algorithm>

#include "driver/derivatives.hpp"
#include "ir/repeats.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/complex/passes.hpp"
#include "rewrites/math/fast_math.hpp"

namespace fw::driver {
namespace {

using namespace ir;

class ByteSwapInsertion : Rewriter {
 public:
  ByteSwapInsertion(const Function& graph, std::span<const Argument> arguments)
      : Rewriter(graph), arguments_(arguments) {}

  Function build(std::span<const View> outputs) {
    Values results = inline_region(body_region);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k].swapped) results[k] = swap_bytes(results[k]);
    }
    return builder().finish(results);
  }

 private:
  void rewrite(const Op& op) override {
    clone(op);
    if (op.code == Opcode::input && get_buffer_index(op) < std::ssize(arguments_) &&
        arguments_[get_buffer_index(op)].view().swapped)
      map(op.result(), swap_bytes(get_mapped(op.result())));
  }

  // Swaps adjacent bytes, then adjacent pairs, and so on.
  ValueId swap_bytes(ValueId value) {
    Builder& ir_builder = builder();
    const DType dtype = ir_builder.dtype(value);
    if (size_of(dtype) == 1) return value;
    if (is_complex(dtype)) {
      const auto swap_component = [&](Opcode code) {
        return swap_bytes(ir_builder.convert(code, value, get_component_dtype(dtype)));
      };
      return ir_builder.apply(Opcode::complex, {swap_component(Opcode::real), swap_component(Opcode::imag)});
    }
    const DType bits = integer_dtype(size_of(dtype), false);
    value = ir_builder.bitcast(value, bits);
    for (std::int64_t width = 8; width < 8 * size_of(dtype); width *= 2) {
      const ValueId count = ir_builder.integer(bits, width);
      const ValueId low =
          ir_builder.constant_bits(bits, ~std::uint64_t{0} / ((std::uint64_t{1} << width) + 1));
      const ValueId shifted_up =
          ir_builder.apply(Opcode::shl, {ir_builder.apply(Opcode::bit_and, {value, low}), count});
      value = ir_builder.apply(
          Opcode::bit_or,
          {shifted_up,
           ir_builder.apply(Opcode::bit_and, {ir_builder.apply(Opcode::shr, {value, count}), low})});
    }
    return ir_builder.bitcast(value, dtype);
  }

  std::span<const Argument> arguments_;
};

class ScalarSubstitution : public Rewriter {
 public:
  ScalarSubstitution(const Function& graph, std::int64_t argument_count,
                     std::span<const std::uint64_t> scalars)
      : Rewriter(graph), argument_count_(argument_count), scalars_(scalars) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::input || get_buffer_index(op) < argument_count_) return clone(op);
    map(op.result(),
        builder().constant_bits(old().dtype(op.result()), scalars_[get_buffer_index(op) - argument_count_]));
  }

  std::int64_t argument_count_;
  std::span<const std::uint64_t> scalars_;
};

frontend::TypedFormula type_tree(const Formula& formula, std::span<const Argument> arguments,
                                 std::span<const std::optional<Type>> outputs) {
  std::vector<frontend::InputType> inputs;
  inputs.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    const View& view = argument.view();
    inputs.push_back({{view.dtype, view.shape},
                      view.strides,
                      argument.weak(),
                      frontend::get_number(argument),
                      inputs.size() < formula.labels.size() ? formula.labels[inputs.size()] : Labels()});
  }
  frontend::TypedFormula typed =
      formula.derivative ? type_derived_formula(formula, std::move(inputs))
                         : frontend::type_formula(*formula.tree, {formula.inputs, inputs, formula.selection,
                                                                  outputs, formula.options.max_turns});
  rewrites::expand_complex(typed.graph, [&](SourceOffset source_offset, std::string_view message) {
    return frontend::make_error_at(*formula.tree, source_offset, Error::Kind::unsupported, message);
  });
  return typed;
}

/// The front end converts results to the types of the outputs, but other sources of graphs do not.
void require_exact_outputs(const Function& graph, std::span<const std::optional<Type>> outputs) {
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k] && outputs[k] != graph.type(graph.body().yields[k])) {
      throw Error(Error::Kind::value,
                  "the outputs of a derivative or a stage must have the dtypes and shapes of its results");
    }
  }
}

Function unroll_time_loops(const Formula& formula, const Function& graph) {
  constexpr std::int64_t max_operation_count = 20'000;
  if (std::optional<Function> unrolled = unroll_repeats(graph, max_operation_count))
    return *std::move(unrolled);
  const OpId loop =
      *std::ranges::find(graph.body().ops, Opcode::repeat, [&](OpId id) { return graph[id].code; });
  throw frontend::make_error_at(*formula.tree, graph[loop].source_offset, Error::Kind::limit,
                                "except on arrays in memory, a loop over whole arrays is unrolled, and this "
                                "one has more than 20,000 operations");
}

}  // namespace

frontend::TypedFormula type_call(const Formula& formula, std::span<const Argument> arguments,
                                 std::span<const View> outputs) {
  std::vector<std::optional<Type>> output_types;
  for (const View& output : outputs)
    output_types.push_back(output.is_omitted() ? std::nullopt
                                               : std::optional(Type{output.dtype, output.shape}));
  frontend::TypedFormula typed = formula.graph ? frontend::TypedFormula{formula.graph(arguments)}
                                               : type_tree(formula, arguments, output_types);
  if (!typed.is_probe) require_exact_outputs(typed.graph, output_types);
  // A stage's graph is part of a graph that is rewritten already.
  if (formula.options.fast_math && !formula.graph) rewrites::apply_fast_math(typed.graph);
  const bool needs_swaps = std::ranges::any_of(outputs, &View::swapped) ||
                           std::ranges::any_of(arguments, &View::swapped, &Argument::view);
  if (needs_swaps)
    typed.graph =
        ByteSwapInsertion(typed.graph, arguments).build(typed.is_probe ? outputs.first(0) : outputs);
  return typed;
}

frontend::TypedFormula type_with_constants(const Formula& formula, std::span<const Argument> arguments) {
  frontend::TypedFormula typed = type_call(formula, arguments, {});
  std::vector<std::uint64_t> scalars;
  static_cast<void>(typed.scalars.run(arguments, scalars));
  if (!scalars.empty()) typed.graph = ScalarSubstitution(typed.graph, std::ssize(arguments), scalars).run();
  return typed;
}

Function build_graph(const Formula& formula, std::span<const Argument> arguments) {
  frontend::TypedFormula typed = type_with_constants(formula, arguments);
  if (typed.is_probe) {
    const SourceOffset source_offset =
        typed.graph.get_producer(typed.graph.body().yields.back())->source_offset;
    throw frontend::make_error_at(*formula.tree, source_offset, Error::Kind::unsupported,
                                  "a shape that depends on the data, as that of `x[mask]`, `nonzero` or "
                                  "`bincount` does, needs unlabelled arrays in memory");
  }
  return has_repeat(typed.graph) ? unroll_time_loops(formula, typed.graph) : std::move(typed.graph);
}

}  // namespace fw::driver
