#include "fusewise/typing.hpp"

#include <algorithm>

#include "driver/binding.hpp"
#include "driver/typed_graph.hpp"
#include "ir/analysis.hpp"
#include "platform/x86/float_mode.hpp"

namespace fw {

CallTypes infer_types(const Kernel& kernel, std::span<const Argument> arguments) {
  const platform::DefaultFloatMode mode;
  driver::check_call(kernel.formula(), arguments, {});
  const ir::Function graph = driver::build_graph(kernel.formula(), arguments);
  CallTypes types;
  for (const ir::ValueId result : graph.body().yields)
    types.results.push_back({graph.dtype(result), graph.shape(result)});
  types.can_fail =
      std::ranges::any_of(graph.body().ops, [&](ir::OpId id) { return ir::can_fail(graph, graph[id]); });
  return types;
}

}  // namespace fw
