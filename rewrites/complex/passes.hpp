#pragma once

#include <functional>
#include <string_view>

#include "rewrites/pass.hpp"

// Complex numbers. The front end applies ordinary operations to complex dtypes, and `expand_complex` replaces
// them by operations on pairs of reals. From then on a complex dtype only describes memory, so that the
// passes up to the kernel level treat an element as a unit. `split_complex` removes what remains.
namespace fw::rewrites {

/// Returns the error for an operation that is not defined on complex numbers.
using ComplexErrorFactory = std::function<Error(ir::SourceOffset source_offset, std::string_view message)>;

/// Converts the front end's graph to the graph level. Does nothing if it has no complex value.
void expand_complex(ir::Function& graph, const ComplexErrorFactory& make_error);

int split_complex(ir::Function& kernel, const Context& context);

}  // namespace fw::rewrites
