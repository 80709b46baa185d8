#include "frontend/affine_shapes.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "frontend/functions.hpp"

namespace fw::frontend {
namespace {

/// The first name of each function that is not elementwise, and yet satisfies `has_affine_shapes`. One that
/// returns an extent as a number, divides it, or chooses a method by it must not be listed.
constexpr auto affine_function_names = std::to_array<std::string_view>(
    {// Reductions and scans.
     "sum", "prod", "mean", "var", "std", "max", "min", "ptp", "argmax", "argmin", "any", "all",
     "count_nonzero", "nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmax", "nanmin", "average",
     "add.reduce", "maximum.reduce", "logical_and.reduce", "linalg.norm", "cumsum", "cumprod",
     // Views and copies.
     "T", "mT", "transpose", "matrix_transpose", "swapaxes", "moveaxis", "expand_dims", "squeeze", "flip",
     "flipud", "fliplr", "ndim", "diff", "roll", "outer", "stack", "concatenate", "hstack", "vstack",
     "column_stack", "copyto", "fill",
     // Arrays of a constant shape, or of another array's.
     "zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "broadcast_to", "arange", "array"});

thread_local PositionTrace* active_position_trace = nullptr;

bool is_affine_call(const Call& call) {
  if (call.function == nullptr || (call.function->traits & trait::shape_dependent) == 0) return true;
  const std::string_view names = call.function->names;
  return std::ranges::contains(affine_function_names, names.substr(0, names.find(' ')));
}

}  // namespace

bool has_affine_shapes(const Tree& tree) {
  return tree.loops.empty() && std::ranges::all_of(tree.calls, is_affine_call);
}

PositionTrace::PositionTrace() : outer_(std::exchange(active_position_trace, this)) {}

PositionTrace::~PositionTrace() { active_position_trace = outer_; }

void PositionTrace::record_position(const Entry& entry) {
  if (active_position_trace != nullptr) active_position_trace->entries_.push_back(entry);
}

}  // namespace fw::frontend
