#include "frontend/abstract_interpreter.hpp"
#include "frontend/arrays.hpp"
#include "frontend/masked.hpp"
#include "frontend/nullable/null_mask_arguments.hpp"
#include "frontend/promotion.hpp"
#include "ir/repeats.hpp"
#include "ir/rewriter.hpp"

namespace fw::frontend {
namespace {

void require_result(const Emitter& emitter, const Value& result) {
  if (result.is_numeric() || is_masked(result) || result.is(Value::Kind::unknown)) return;
  emitter.throw_error(Error::Kind::type,
                      {"each result must be a number or an array, not ", describe_value(result)});
}

Term convert_to_output_type(Emitter& emitter, const Value& result, const ir::Type& output) {
  if (!can_cast_same_kind(result, output.dtype)) {
    emitter.throw_error(Error::Kind::type, {"a result of type ", name_of(result.dtype),
                                            " cannot be stored in an output of type ", name_of(output.dtype),
                                            "; cast it in the formula"});
  }
  if (!ir::broadcasts_to(emitter.get_shape(result), output.shape)) {
    emitter.throw_error(Error::Kind::value,
                        {"a result of shape ", ir::to_string(emitter.get_shape(result)),
                         " does not broadcast to its output's shape ", ir::to_string(output.shape)});
  }
  return emitter.broadcast(emitter.convert_value(result, output.dtype), output.shape);
}

/// Returns the requested results, and sets their labels and lengths in `typed`.
ir::Values emit_results(const Tree& tree, AbstractInterpreter& interpreter, const Value& returned,
                        const Request& request, NullMaskArguments& null_masks, TypedFormula& typed) {
  Emitter& emitter = interpreter.get_emitter();
  const std::span<const Value> results = get_items(returned);
  if (results.size() != tree.results.size() ||
      (returned.is(Value::Kind::tuple) && tree.result_container == ResultContainer::none)) {
    emitter.throw_error(Error::Kind::type,
                        {"the number of results cannot depend on the arguments; return each one explicitly, "
                         "as in `i, j = np.nonzero(m)` and then `return i, j`"});
  }
  ir::Values yields;
  std::vector<Value> selected;
  for (const std::size_t result : request.results)
    selected.push_back(null_masks.select_result(results[result], selected.size()));
  const std::vector<Value> uncompacted = selected;
  for (std::size_t index = 0; index < request.results.size(); ++index) {
    Value& result = selected[index];
    if (!result.is_known()) ir::throw_internal_error("a result needs an input that was omitted");
    require_result(emitter, result);
    const std::optional<ir::Type> output = request.outputs.empty() ? std::nullopt : request.outputs[index];
    if (is_masked(result)) {
      const auto is_same_array = [&](const Value& other) {
        return other.id == result.id && other.mask == result.mask;
      };
      result = compact_masked(
          emitter, result,
          !output && !request.is_differentiated && std::ranges::count_if(uncompacted, is_same_array) == 1);
    }
    yields.push_back(
        (output ? convert_to_output_type(emitter, result, *output) : emitter.to_term(result)).id);
    typed.length_arguments.push_back(emitter.get_prober().find_length_argument(yields.back()));
  }
  typed.labels = interpreter.get_label_propagator().get_trace(selected);
  return yields;
}

}  // namespace

void analyze_dependencies(Tree& tree) {
  DependencyGraph dependencies(tree.input_names.size());
  std::vector<Value> inputs;
  while (inputs.size() < tree.input_names.size())
    inputs.push_back(Value::make_unknown(DependencyGraph::get_input_node(inputs.size())));
  AbstractInterpreter interpreter(tree, dependencies, std::nullopt);
  const Value returned = interpreter.run_formula(inputs);
  if (returned.is(Value::Kind::tuple))
    tree.result_container = returned.is_list ? ResultContainer::list : ResultContainer::tuple;
  for (const Value& result : get_items(returned)) {
    require_result(interpreter.get_emitter(), result);
    tree.results.push_back(result.dependency);
  }
  if (tree.results.empty())
    interpreter.get_emitter().throw_error(Error::Kind::syntax, {"a formula needs at least one result"});
  tree.updated_inputs = interpreter.find_updated_inputs();
  tree.is_shape_independent = !interpreter.is_shape_dependent();
  tree.dependencies = std::move(dependencies);
}

TypedFormula type_formula(const Tree& tree, const Request& request) {
  DependencyGraph dependencies;
  AbstractInterpreter interpreter(tree, dependencies, request.max_turns);
  Emitter& emitter = interpreter.get_emitter();
  NullMaskArguments null_masks(emitter, request);
  std::vector<Value> inputs(tree.input_names.size(), Value::make_unknown(DependencyGraph::no_inputs));
  for (std::size_t index = 0; index < request.input_types.size(); ++index) {
    const InputType& input = request.input_types[index];
    const ir::ValueId id =
        emitter.get_builder().input(static_cast<std::int64_t>(index), input.type, input.strides);
    emitter.get_scalar_recorder().add_argument(id, input.number);
    const Value value = emitter.make_array_value(id).as_weak(input.weak);
    if (index >= request.inputs.size()) {
      emitter.get_prober().add_argument(value);
    } else if (input.labels.null_mask_role != NullMaskRole::none) {
      inputs[request.inputs[index]] = null_masks.attach_mask(inputs[request.inputs[index]], value);
    } else if (request.inputs[index] != Request::unused_input) {
      inputs[request.inputs[index]] =
          interpreter.get_label_propagator().label_input(value, input.labels, index);
    }
  }

  TypedFormula typed;
  ir::Values yields;
  try {
    yields = emit_results(tree, interpreter, interpreter.run_formula(inputs), request, null_masks, typed);
  } catch (ProbeRequest& probe) {
    yields = std::move(probe.values);
    typed = {.is_probe = true};
  }
  typed.graph = emitter.get_builder().finish(std::move(yields));
  ir::remove_dead_code(typed.graph);
  if (ir::has_repeat(typed.graph)) ir::remove_dead_carried_values(typed.graph);
  null_masks.complete_trace(typed.graph, typed.labels);
  typed.scalars = emitter.get_scalar_recorder().finish_program();
  return typed;
}

}  // namespace fw::frontend
