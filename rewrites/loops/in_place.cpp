// Buffer reuse. Assigns the memory of a dead temporary or of a donated input to a later temporary or a
// result.
//
//   %t = temporary
//   nest { store %t, ... }                =>    nest { store %y, ... }
//   nest { store %y, (exp (load %t)) }          nest { store %y, (exp (load %y)) }
#include <algorithm>
#include <ranges>

#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/buffer_uses.hpp"
#include "rewrites/loops/passes.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// Memory that several buffers use in sequence.
struct Allocation {
  ValueId memory;  // the buffer that provides it
  Values buffers;  // the buffers assigned to it, in order of use
};

class BufferAssignment {
 public:
  BufferAssignment(Function& program, const Context& context)
      : program_(program), context_(context), buffer_uses_(program) {}

  int run() {
    std::vector<std::pair<BufferUse, ValueId>> stores;
    for (const OpId id : program_.body().ops) {
      const Op& op = program_[id];
      if (op.code == Opcode::input && std::ranges::count(context_.donated, get_buffer_index(op)) > 0) {
        allocations_.push_back({op.result(), {op.result()}});
      }
      // A caller-provided output may have gaps, and must keep its contents if the call fails.
      const bool is_reusable =
          op.code == Opcode::temporary ||
          (op.code == Opcode::output && !context_.find_output_strides(get_buffer_index(op)));
      if (is_reusable && !buffer_uses_.get_uses(op.result()).empty())
        stores.emplace_back(buffer_uses_.get_uses(op.result())[0], op.result());
    }
    std::ranges::stable_sort(stores, {}, [](const auto& store) { return store.first.nest; });
    int reuse_count = 0;
    for (const auto& [store, buffer] : stores)
      reuse_count += static_cast<int>(assign_allocation(store, buffer));
    if (reuse_count > 0) redirect_uses();
    return reuse_count;
  }

 private:
  [[nodiscard]] Opcode get_kind(ValueId buffer) const { return program_.get_producer(buffer)->code; }
  [[nodiscard]] std::int64_t get_size_bytes(ValueId buffer) const {
    return get_byte_count(program_.type(buffer));
  }

  [[nodiscard]] bool can_reuse(const Allocation& allocation, const BufferUse& store, ValueId buffer) const {
    const bool is_result = get_kind(buffer) == Opcode::output;
    if (get_kind(allocation.memory) == Opcode::input) {
      const auto get_strides = [&](ValueId declared) {
        return get_access(*program_.get_producer(declared)).strides;
      };
      const bool same_layout = is_result && program_.type(buffer) == program_.type(allocation.memory) &&
                               get_strides(buffer) == get_strides(allocation.memory);
      if (!(is_result ? same_layout : get_size_bytes(buffer) <= get_size_bytes(allocation.memory)) ||
          buffer_uses_.may_fail_after(store.nest))
        return false;
    } else {
      // Reuse must not enlarge a result, nor extend the lifetime of a large temporary for a small one.
      if (is_result ? get_size_bytes(allocation.memory) > get_size_bytes(buffer)
                    : get_size_bytes(allocation.memory) != get_size_bytes(buffer))
        return false;
    }
    return std::ranges::all_of(buffer_uses_.get_uses(buffer), [&](const BufferUse& use) {
      const Opcode code = program_[use.op].code;
      // The result of an `append` may be smaller than its type.
      return code != Opcode::append &&
             (!writes_buffer(code) || buffer_uses_.may_overwrite(use, allocation.buffers.back()));
    });
  }

  /// Returns whether `buffer` reuses an existing allocation.
  bool assign_allocation(const BufferUse& store, ValueId buffer) {
    // The most recent allocations are the most likely to be in cache.
    Allocation* best = nullptr;
    for (Allocation& allocation :
         std::views::reverse(allocations_) | std::views::take(CostModel::max_reuse_candidates)) {
      // A result can replace only one allocation, so it replaces the largest.
      if (best != nullptr && (get_kind(buffer) != Opcode::output ||
                              get_size_bytes(allocation.memory) <= get_size_bytes(best->memory)))
        continue;
      if (get_kind(allocation.buffers.back()) != Opcode::output && can_reuse(allocation, store, buffer) &&
          preserves_peak_memory(allocation, store, buffer))
        best = &allocation;
    }
    if (best == nullptr) {
      if (get_kind(buffer) == Opcode::temporary) allocations_.push_back({buffer, {buffer}});
      return false;
    }
    best->buffers.push_back(buffer);
    if (get_kind(buffer) == Opcode::output && get_kind(best->memory) != Opcode::input) best->memory = buffer;
    return true;
  }

  /// A temporary is freed after its last use, so holding it across other nests for a later temporary could
  /// raise peak memory. Results and inputs exist for the entire call.
  [[nodiscard]] bool preserves_peak_memory(const Allocation& allocation, const BufferUse& store,
                                           ValueId buffer) const {
    return get_kind(buffer) == Opcode::output || get_kind(allocation.memory) == Opcode::input ||
           buffer_uses_.get_uses(allocation.buffers.back()).back().nest + 1 >= store.nest;
  }

  void redirect_uses() {
    for (const Allocation& allocation : allocations_) {
      for (const ValueId buffer : allocation.buffers) {
        for (const BufferUse& use : buffer_uses_.get_uses(buffer))
          program_[use.op].operands[0] = allocation.memory;
      }
      if (get_kind(allocation.buffers.back()) == Opcode::output) {
        std::ranges::replace(program_[body_region].yields, allocation.buffers.back(), allocation.memory);
      }
    }
    // A buffer may now be used before its declaration.
    std::ranges::stable_partition(program_[body_region].ops,
                                  [&](OpId id) { return program_[id].code != Opcode::nest; });
    remove_dead_code(program_);
  }

  Function& program_;
  const Context& context_;
  BufferUseAnalysis buffer_uses_;
  std::vector<Allocation> allocations_;
};

}  // namespace

int in_place(Function& function, const Context& context) {
  const auto is_temporary = [&](OpId id) { return function[id].code == Opcode::temporary; };
  if (context.donated.empty() && std::ranges::none_of(function.body().ops, is_temporary)) return 0;
  return BufferAssignment(function, context).run();
}

}  // namespace fw::rewrites
