// Splits a long `stack` into parts that are inserted into the result. A stack is unrolled in one kernel, and
// the compile time of a kernel grows superlinearly. Constants become frame parameters, so that parts share
// their code.
//
//   %y = stack(%x0, ..., %x63)    =>    %a = insert(0, stack(%x0, ..., %x31)) {start=[0]}
//                                       %y = insert(%a, stack(%x32, ..., %x63)) {start=[32]}
#include <algorithm>
#include <span>

#include "ir/rewriter.hpp"
#include "rewrites/box.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

bool is_long_stack(const Op& op) {
  return op.code == Opcode::stack && op.parent == body_region &&
         std::ssize(op.operands) > CodeSize::max_stack_operands;
}

class StackSplitter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (!is_long_stack(op)) return clone(op);
    const auto& [dtype, shape] = old().type(op.result());
    const std::int64_t axis = get_stack_axis(op);
    ValueId result = builder().constant_bits(dtype, 0);
    for (Box part = Box::cover_shape(shape); part.start[axis] < shape[axis];
         part.start[axis] += part.shape[axis]) {
      part.shape[axis] = std::min(CodeSize::max_stack_operands, shape[axis] - part.start[axis]);
      Values operands;
      for (const ValueId operand : std::span(op.operands).subspan(part.start[axis], part.shape[axis]))
        operands.push_back(generalize_constant(operand));
      const ValueId stacked = builder().emit(Opcode::stack, std::move(operands), {dtype, part.shape}, {axis});
      result = builder().insert(result, shape, stacked, part.to_view());
    }
    map(op.result(), result);
  }

  ValueId generalize_constant(ValueId value) {
    const Op* copy = old().get_producer(value, Opcode::copy);
    const Op* constant = old().get_producer(
        get_view_source(old(), copy != nullptr ? copy->operands[0] : value), Opcode::constant);
    return constant == nullptr
               ? get_mapped(value)
               : builder().emit(Opcode::runtime_constant, {}, {old().dtype(value)}, constant->attributes);
  }
};

}  // namespace

int split_stacks(Function& function, const Context& /*context*/) {
  const auto count =
      std::ranges::count_if(function.body().ops, [&](OpId id) { return is_long_stack(function[id]); });
  if (count == 0) return 0;
  function = StackSplitter(function).run();
  remove_dead_code(function);
  return static_cast<int>(count);
}

}  // namespace fw::rewrites
