#include "ir/levels.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <initializer_list>
#include <utility>

#include "ir/verifier.hpp"

namespace fw::ir {
namespace {

bool is_one_of(const Op& op, std::initializer_list<Opcode> codes) {
  return std::ranges::contains(codes, op.code);
}

/// Whether `op` has the same semantics in a graph, in a group and in a nest.
bool is_computation(const Op& op) {
  return is_elementwise(op.code) || is_reduction(op.code) ||
         is_one_of(op, {Opcode::constant, Opcode::runtime_constant, Opcode::index, Opcode::scan,
                        Opcode::stack, Opcode::if_, Opcode::while_});
}

bool is_memory_access(const Op& op) {
  return is_one_of(op, {Opcode::load, Opcode::store, Opcode::load_tile, Opcode::store_at, Opcode::append,
                        Opcode::fetch, Opcode::stage});
}

// Each of these returns the invariant that `op` violates, or an empty string.

std::string_view check_graph_op(const Function& /*function*/, const Op& op) {
  if (has_flag(op.code, flag::lowered)) return "only expansions at the kernel level may create it";
  if (is_update(op.code)) return op.parent == body_region ? "" : "it is in a region";
  return is_computation(op) || is_one_of(op, {Opcode::input, Opcode::view, Opcode::gather})
             ? ""
             : "a graph has no groups, buffers or machine operations";
}

std::string_view check_fused_op(const Function& function, const Op& op) {
  if (op.parent != body_region) return check_graph_op(function, op);
  return is_update(op.code) || is_one_of(op, {Opcode::input, Opcode::constant, Opcode::view, Opcode::fused})
             ? ""
             : "outside groups there are only inputs, constants, views and updates";
}

std::string_view check_nest_op(const Function& /*function*/, const Op& op) {
  if (op.parent == body_region) {
    return is_one_of(op, {Opcode::constant, Opcode::input, Opcode::output, Opcode::temporary, Opcode::nest})
               ? ""
               : "outside nests there are only constants and buffers";
  }
  if (has_flag(op.code, flag::lowered)) return "only expansions at the kernel level may create it";
  return is_computation(op) || is_memory_access(op) ? "" : "a nest has only computations and accesses";
}

std::string_view check_kernel_op(const Function& /*function*/, const Op& op) {
  if (has_flag(op.code, flag::can_fail) && op.error_site == 0) return "it can fail, and has no error site";
  if (op.parent == body_region) {
    return is_one_of(op, {Opcode::constant, Opcode::input, Opcode::nest})
               ? ""
               : "outside the nest there are only constants and the input that represents memory";
  }
  return is_computation(op) || is_memory_access(op) ||
                 is_one_of(op, {Opcode::shift, Opcode::component, Opcode::parameter})
             ? ""
             : "a kernel has only computations, accesses and frame parameters";
}

std::string_view check_vector_op(const Function& function, const Op& op) {
  if (std::ranges::any_of(op.results, [&](ValueId value) { return function.shape(value).size() > 1; }))
    return "a value is a scalar or one vector";
  if (has_flag(op.code, flag::can_fail)) return "only `fail_if` may fail";
  if (get_op_info(op.code).kind == OpKind::math) return "math functions must be expanded";
  return is_elementwise(op.code) || get_op_info(op.code).kind == OpKind::machine ||
                 is_one_of(op, {Opcode::constant, Opcode::if_, Opcode::while_})
             ? ""
             : "no array operation may remain";
}

struct LevelInfo {
  std::string_view name;
  std::string_view (*check_op)(const Function&, const Op&);
};

constexpr auto level_table = std::to_array<LevelInfo>({{"graph", check_graph_op},
                                                       {"fused", check_fused_op},
                                                       {"nest", check_nest_op},
                                                       {"kernel", check_kernel_op},
                                                       {"vector", check_vector_op}});

}  // namespace

std::string_view get_level_name(Level level) { return level_table[std::to_underlying(level)].name; }

void verify_level(const Function& function, Level level, std::string_view pass) {
  verify(function, pass);
  const auto throw_violation = [&](std::string_view violation) {
    throw_internal_error(std::format("the IR after pass '{}' is not at the {} level: {}", pass,
                                     get_level_name(level), violation));
  };
  int nest_count = 0;
  function.walk(body_region, [&](OpId id) {
    const Op& op = function[id];
    nest_count += op.code == Opcode::nest ? 1 : 0;
    const std::string_view violation = level_table[std::to_underlying(level)].check_op(function, op);
    if (!violation.empty()) throw_violation(std::format("in '{}', {}", get_op_info(op.code).name, violation));
  });
  if (level == Level::kernel && nest_count != 1)
    throw_violation(std::format("it has {} nests, and must have one", nest_count));
}

}  // namespace fw::ir
