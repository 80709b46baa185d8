#include "frontend/resolver.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "frontend/builtin_names.hpp"
#include "frontend/functions.hpp"

namespace fw::frontend {
namespace {

bool is_store(const Node& node) { return node.kind == Node::Kind::store || node.kind == Node::Kind::update; }

bool is_subscript_store(const Node& node) {
  return node.kind == Node::Kind::store_subscript || node.kind == Node::Kind::update_subscript;
}

/// Whether the function is a ufunc in NumPy, or passes `out`, `where` and `casting` to one.
bool is_ufunc_call(const Call& call) {
  static constexpr std::array names{
      "equal",       "not_equal",  "less",        "less_equal",    "greater",   "greater_equal",
      "logical_and", "logical_or", "logical_xor", "logical_not",   "isnan",     "isinf",
      "isfinite",    "signbit",    "float_power", "bitwise_count", "divmod",    "modf",
      "frexp",       "ldexp",      "nextafter",   "spacing",       "heaviside", "clip"};
  return (call.function->traits & trait::casts) != 0 || std::ranges::contains(names, call.name);
}

/// Returns the member of `call` that records its argument `index`, if that is `out`, `where` or `casting`.
Index* find_output_option(Call& call, Index index, const std::vector<Parameter>& parameters) {
  const std::string_view keyword = call.arguments[index].keyword;
  const bool is_numpy_function = call.function != nullptr && call.prefix != Prefix::math &&
                                 (call.function->traits & (trait::builtin | trait::updates_argument)) == 0;
  if (!is_numpy_function || std::ranges::contains(parameters, keyword, &Parameter::name)) return nullptr;
  if (keyword == "out") return &call.output;
  if (!call.is_ufunc) return nullptr;
  if (keyword.empty() &&
      std::cmp_equal(index, std::ranges::count(parameters, false, &Parameter::keyword_only)))
    return &call.output;
  if (keyword == "where") return &call.mask;
  return keyword == "casting" ? &call.casting : nullptr;
}

/// Returns the blocks that `node` runs, in order of first execution.
std::vector<Index> get_child_blocks(const Tree& tree, const Node& node) {
  std::vector<Index> blocks;
  const auto add = [&](Index condition, Index body) {
    if (condition != no_index) blocks.push_back(condition);
    blocks.push_back(body);
  };
  if (node.kind == Node::Kind::and_ || node.kind == Node::Kind::or_) add(no_index, node.index);
  if (node.kind == Node::Kind::loop) add(tree.loops[node.index].condition, tree.loops[node.index].body);
  if (node.kind == Node::Kind::branch) {
    for (const Branch::Arm& arm : tree.branches[node.index].arms) add(arm.condition, arm.body);
  }
  return blocks;
}

class Resolver {
 public:
  explicit Resolver(Tree& tree)
      : tree_(tree),
        scopes_(tree.scopes.size()),
        is_local_(tree.variables.size()),
        is_input_(tree.variables.size()),
        is_assigned_(tree.variables.size()) {}

  void resolve_tree() {
    declare_names();
    for (Index scope = 0; scope < tree_.scopes.size(); ++scope) {
      for (const Index default_block : tree_.scopes[scope].defaults) {
        if (default_block != no_index) bind_calls(default_block, tree_.scopes[scope].parent, scope);
      }
      bind_calls(tree_.scopes[scope].body, scope, scope);
    }
    for (Index scope = 0; scope < tree_.scopes.size(); ++scope) bind_loads(scope);
    check_defaults();
    tree_.has_updates = tree_.has_updates && !tree_.has_pure_updates;
    find_inputs();
  }

 private:
  struct ScopeSymbols {
    std::unordered_map<std::string_view, Index> variables;
    std::unordered_map<std::string_view, Index> helpers;
    std::vector<Index> loads;  // this and `callees` include the parameter defaults
    std::vector<Index> callees;
  };

  [[noreturn]] void throw_syntax_error(ir::SourceOffset source_offset, Message message) const {
    throw_error_at(tree_, source_offset, Error::Kind::syntax, message);
  }

  /// A name that is assigned anywhere in a `def` is local to it, as in Python.
  void declare_names() {
    for (Index index = 1; index < tree_.scopes.size(); ++index) {
      const Scope& scope = tree_.scopes[index];
      if (!scopes_[scope.parent].helpers.emplace(scope.name, index).second) {
        throw_syntax_error(scope.source_offset,
                           {"`", scope.name, "` is defined twice; give each helper a unique name"});
      }
      for (const Index parameter : scope.variables) make_local(parameter);
    }
    for (const Node& node : tree_.nodes) {
      if (node.kind == Node::Kind::update || is_subscript_store(node)) tree_.has_updates = true;
      if (!is_store(node) || is_local_[node.index]) continue;
      make_local(node.index);
      tree_.scopes[tree_.variables[node.index].scope].variables.push_back(node.index);
    }
  }

  void make_local(Index variable) {
    is_local_[variable] = true;
    scopes_[tree_.variables[variable].scope].variables.emplace(tree_.variables[variable].name, variable);
  }

  [[nodiscard]] Index look_up_name(std::unordered_map<std::string_view, Index> ScopeSymbols::* table,
                                   Index scope, std::string_view name) const {
    for (; scope != no_index; scope = tree_.scopes[scope].parent) {
      const auto found = (scopes_[scope].*table).find(name);
      if (found != (scopes_[scope].*table).end()) return found->second;
    }
    return no_index;
  }

  /// Also records the loads of `block` in the scope `owner`, and sets `Block::assigned`.
  void bind_calls(Index block, Index scope, Index owner) {
    std::vector<Index> assigned;
    std::vector<Index> rebound;
    for (const Index id : tree_.blocks[block].nodes) {
      const Node& node = tree_.nodes[id];
      if (node.kind == Node::Kind::store) rebound.push_back(node.index);
      if (is_store(node)) assigned.push_back(node.index);
      if (node.kind == Node::Kind::load) scopes_[owner].loads.push_back(id);
      if (node.kind == Node::Kind::call) bind_call(node, scope, owner);
      if (node.kind == Node::Kind::discard) check_call_statement(node);
      if (is_subscript_store(node)) tree_.blocks[block].has_subscript_store = true;
      for (const Index inner : get_child_blocks(tree_, node)) {
        bind_calls(inner, scope, owner);
        if (tree_.blocks[inner].has_subscript_store) tree_.blocks[block].has_subscript_store = true;
        assigned.append_range(tree_.blocks[inner].assigned);
        rebound.append_range(tree_.blocks[inner].rebound);
      }
    }
    for (std::vector<Index>* variables : {&assigned, &rebound}) {
      std::ranges::sort(*variables);
      variables->erase(std::ranges::unique(*variables).begin(), variables->end());
    }
    tree_.blocks[block].rebound = std::move(rebound);
    tree_.blocks[block].assigned = std::move(assigned);
  }

  static bool updates_argument(const Call& call) {
    return call.output != no_index || (call.function->traits & trait::updates_argument) != 0;
  }

  void check_call_statement(const Node& discard) const {
    const Call& call = tree_.calls[discard.index];
    if (call.helper == no_index && !updates_argument(call))
      throw_syntax_error(discard.source_offset, {unused_value_message});
  }

  void bind_call(const Node& node, Index scope, Index owner) {
    Call& call = tree_.calls[node.index];
    if (call.prefix == Prefix::none) call.helper = look_up_name(&ScopeSymbols::helpers, scope, call.name);
    if (call.helper != no_index) {
      scopes_[owner].callees.push_back(call.helper);
      bind_arguments(call, node.source_offset, tree_.scopes[call.helper].parameters);
      for (const Call::Argument& argument : call.arguments) resolve_dtype_argument(argument, scope, true);
      return;
    }
    call.function = find_function(call.prefix, call.name);
    // Python's `abs`, `round` and `divmod` take no `out`, so the name then means NumPy's function.
    if (call.prefix == Prefix::none && std::ranges::contains(call.arguments, "out", &Call::Argument::keyword))
      call.function = find_function(Prefix::numpy, call.name);
    if (call.function == nullptr)
      throw_syntax_error(node.source_offset, {describe_unknown_function(call.prefix, call.name)});
    const bool is_builtin_min_or_max =
        call.prefix == Prefix::none && (call.name == "max" || call.name == "min");
    if (is_builtin_min_or_max && call.arguments.size() > 1 && call.arguments[1].keyword.empty()) {
      throw_syntax_error(node.source_offset, {"Python and NumPy disagree on `", call.name, "(a, b)`; write `",
                                              call.name, "imum(a, b)` to compare two values, or `", call.name,
                                              "(a, axis=...)` to reduce one"});
    }
    const std::vector<Parameter> parameters = parse_parameter_list(*call.function);
    call.is_ufunc = is_ufunc_call(call);
    bind_arguments(call, node.source_offset, parameters);
    if (updates_argument(call)) tree_.has_updates = true;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (parameters[index].name != "dtype" || call.binding[index] == no_index) continue;
      resolve_dtype_argument(call.arguments[call.binding[index]], scope, false);
    }
  }

  /// As a dtype argument, a free name such as `float32` denotes that dtype and is not an input.
  void resolve_dtype_argument(const Call::Argument& argument, Index scope, bool only_by_keyword) {
    if (argument.root == no_index) return;
    Node& node = tree_.nodes[argument.root];
    if (node.kind != Node::Kind::load || (only_by_keyword && argument.keyword != "dtype")) return;
    const std::string_view name = tree_.variables[node.index].name;
    const auto dtype = find_dtype_by_name(name);
    if (!dtype || look_up_name(&ScopeSymbols::variables, scope, name) != no_index) return;
    node = {Node::Kind::constant, static_cast<Index>(tree_.constants.size()), node.source_offset};
    tree_.constants.push_back(Value::from_kind(Value::Kind::dtype, *dtype));
  }

  void bind_arguments(Call& call, ir::SourceOffset source_offset, const std::vector<Parameter>& parameters) {
    bound_parameter_count_ += parameters.size();
    if (bound_parameter_count_ > max_source_bytes || parameters.size() > max_input_count) {
      throw_error_at(tree_, source_offset, Error::Kind::limit,
                     {"a helper has at most 1,024 parameters, and all calls together at most a million"});
    }
    call.binding.assign(parameters.size(), no_index);
    for (Index index = 0; index < call.arguments.size(); ++index) {
      const Call::Argument& argument = call.arguments[index];
      Index* binding = find_output_option(call, index, parameters);
      if (binding == nullptr) binding = &call.binding[find_parameter(call, index, parameters)];
      if (*binding != no_index)
        throw_syntax_error(argument.source_offset, {"`", argument.keyword, "` is given twice"});
      *binding = index;
    }
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (call.binding[index] != no_index || parameters[index].optional) continue;
      throw_syntax_error(source_offset, {"`", call.name, "` needs the argument `", parameters[index].name,
                                         "`", format_signature_hint(call)});
    }
  }

  [[nodiscard]] std::size_t find_parameter(const Call& call, Index index,
                                           const std::vector<Parameter>& parameters) const {
    const Call::Argument& argument = call.arguments[index];
    if (argument.keyword.empty()) {
      if (index < parameters.size() && !parameters[index].keyword_only) return index;
      throw_syntax_error(argument.source_offset,
                         {"`", call.name, "` is given too many arguments", format_signature_hint(call)});
    }
    const auto found = std::ranges::find(parameters, argument.keyword, &Parameter::name);
    if (found != parameters.end()) return static_cast<std::size_t>(found - parameters.begin());
    throw_syntax_error(argument.source_offset, {"`", call.name, "` has no parameter `", argument.keyword, "`",
                                                format_signature_hint(call)});
  }

  static std::string format_signature_hint(const Call& call) {
    if (call.function == nullptr) return "";
    return std::string("; its signature is `")
               .append(call.name)
               .append("(")
               .append(call.function->parameters) +
           ")`";
  }

  /// A name that no enclosing `def` assigns belongs to the outermost scope.
  void bind_loads(Index owner) {
    for (const Index id : scopes_[owner].loads) {
      Node& node = tree_.nodes[id];
      if (node.kind != Node::Kind::load) continue;
      const Variable reference = tree_.variables[node.index];
      if (const Index found = look_up_name(&ScopeSymbols::variables, reference.scope, reference.name);
          found != no_index) {
        node.index = found;
      } else {
        tree_.variables[node.index].scope = outermost_scope;
        scopes_[outermost_scope].variables.emplace(reference.name, node.index);
      }
      Variable& variable = tree_.variables[node.index];
      variable.source_offset = std::min(variable.source_offset, node.source_offset);
      variable.last_load = variable.scope == owner ? std::max(variable.last_load, id) : no_index;
    }
  }

  /// Python evaluates a default at the `def`, and the interpreter at each call. They agree unless a variable
  /// that the default reads is assigned in between.
  void check_defaults() const {
    std::vector<ir::SourceOffset> last_stores(tree_.variables.size());
    for (const Node& node : tree_.nodes) {
      if (is_store(node)) last_stores[node.index] = std::max(last_stores[node.index], node.source_offset);
    }
    for (const Scope& scope : tree_.scopes) {
      std::vector<Index> worklist = scope.defaults;
      std::erase(worklist, no_index);
      while (!worklist.empty()) {
        const Block& block = tree_.blocks[worklist.back()];
        worklist.pop_back();
        for (const Index id : block.nodes) {
          const Node& node = tree_.nodes[id];
          worklist.append_range(get_child_blocks(tree_, node));
          if (node.kind != Node::Kind::load || last_stores[node.index] <= scope.source_offset) continue;
          throw_syntax_error(node.source_offset,
                             {"this default reads `", tree_.variables[node.index].name,
                              "`, which is assigned after the `def`; pass the value as an argument"});
        }
      }
    }
  }

  void find_inputs() {
    std::vector<Index> assigned;
    mark_unassigned_reads(tree_.scopes[outermost_scope].body, assigned);
    mark_helper_free_variables();
    std::vector<Index> free_variables;
    for (Index variable = 0; variable < tree_.variables.size(); ++variable) {
      if (is_input_[variable]) free_variables.push_back(variable);
    }
    std::ranges::stable_sort(free_variables, {},
                             [this](Index variable) { return tree_.variables[variable].source_offset; });

    const Scope& formula = tree_.scopes[tree_.formula];
    std::vector<Index>& inputs = tree_.input_variables;
    inputs = formula.variables;
    inputs.resize(formula.parameters.size());
    inputs.insert(inputs.end(), free_variables.begin(), free_variables.end());
    if (inputs.size() > max_input_count) {
      throw_error_at(tree_, tree_.variables[inputs[max_input_count]].source_offset, Error::Kind::limit,
                     {"a formula has at most 1,024 inputs"});
    }
    for (const Index input : inputs) {
      const Variable& variable = tree_.variables[input];
      if (variable.scope != tree_.formula && scopes_[tree_.formula].variables.contains(variable.name) &&
          std::ranges::find(tree_.input_names, variable.name) != tree_.input_names.end()) {
        throw_syntax_error(
            variable.source_offset,
            {"this `", variable.name, "` is not the formula's parameter; pass it to the helper"});
      }
      tree_.input_names.emplace_back(variable.name);
    }
  }

  /// Marks as inputs the names that some path reads before it assigns them. Appends the definitely assigned
  /// variables to `assigned`, and returns whether any path reaches the end of `block`.
  bool mark_unassigned_reads(Index block, std::vector<Index>& assigned) {
    for (const Index id : tree_.blocks[block].nodes) {
      const Node& node = tree_.nodes[id];
      if (node.kind == Node::Kind::load && !is_assigned_[node.index]) is_input_[node.index] = true;
      if (is_store(node)) mark_assigned(node.index, assigned);
      if (node.kind >= Node::Kind::break_) return false;
      if (node.kind == Node::Kind::branch) {
        if (!mark_unassigned_reads_in_branch(tree_.branches[node.index], assigned)) return false;
        continue;
      }
      // Only type inference can tell whether a loop runs, so a variable that it assigns is not an input after
      // it.
      for (const Index inner : get_child_blocks(tree_, node)) {
        mark_unassigned_reads(inner, assigned);
        for (const Index variable : tree_.blocks[inner].assigned) mark_assigned(variable, assigned);
      }
    }
    return true;
  }

  bool mark_unassigned_reads_in_branch(const Branch& branch, std::vector<Index>& assigned) {
    std::vector<Index> assigned_in_all_arms;
    bool reaches_end = false;
    for (const Branch::Arm& arm : branch.arms) {
      std::vector<Index> assigned_in_arm;
      if (arm.condition != no_index) mark_unassigned_reads(arm.condition, assigned_in_arm);
      if (mark_unassigned_reads(arm.body, assigned_in_arm)) {
        if (!reaches_end) assigned_in_all_arms = assigned_in_arm;
        std::erase_if(assigned_in_all_arms, [this](Index variable) { return !is_assigned_[variable]; });
        reaches_end = true;
      }
      for (const Index variable : assigned_in_arm) is_assigned_[variable] = false;
    }
    for (const Index variable : assigned_in_all_arms) mark_assigned(variable, assigned);
    return reaches_end;
  }

  void mark_assigned(Index variable, std::vector<Index>& assigned) {
    if (!is_assigned_[variable]) assigned.push_back(variable);
    is_assigned_[variable] = true;
  }

  /// Marks as inputs the free names of the helpers that the formula calls.
  void mark_helper_free_variables() {
    std::vector<bool> is_visited(scopes_.size());
    for (std::vector<Index> worklist{outermost_scope, tree_.formula}; !worklist.empty();) {
      const Index scope = worklist.back();
      worklist.pop_back();
      if (is_visited[scope]) continue;
      is_visited[scope] = true;
      worklist.insert(worklist.end(), scopes_[scope].callees.begin(), scopes_[scope].callees.end());
      for (const Index id : scopes_[scope].loads) {
        const Node& node = tree_.nodes[id];
        if (node.kind == Node::Kind::load && !is_local_[node.index]) is_input_[node.index] = true;
      }
    }
  }

  Tree& tree_;
  std::vector<ScopeSymbols> scopes_;
  std::vector<bool> is_local_;  // this vector and the next two are indexed by variable
  std::vector<bool> is_input_;
  std::vector<bool> is_assigned_;
  std::size_t bound_parameter_count_ = 0;
};

}  // namespace

void resolve_names(Tree& tree) { Resolver(tree).resolve_tree(); }

}  // namespace fw::frontend
