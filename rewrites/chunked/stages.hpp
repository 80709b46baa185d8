#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fusewise/chunked.hpp"
#include "ir/function.hpp"

// Derives the graphs that run on the chunks of a chunked (Dask) array from the fused groups on the whole
// array.
namespace fw::rewrites {

/// The part of a fused-level function that one stage computes.
struct StageSubgraph {
  chunked::StageLayout layout;
  ir::Values operands;  ///< Parallel to `layout.operands`, as `results` is to `layout.results`.
  ir::Values results;
  std::vector<ir::OpId> ops;  ///< In topological order.
};

struct Stages {
  std::vector<StageSubgraph> stages;
  std::vector<chunked::Operand> results;
};

/// Returns the error that refuses the operation at a source offset.
using RefusalFactory = std::function<Error(ir::SourceOffset, std::string_view)>;

/// Creates one stage per group, or several if the group uses the result of a reduction across chunks, and one
/// per `scatter`, `reshape` or chain of `insert`s.
/// `chunked` flags the chunked axes of each input.
Stages split_into_stages(const ir::Function& groups, std::span<const Dims> chunked,
                         const RefusalFactory& make_refusal);

/// The bits of the element that `combine` ignores, if it is commutative and associative. Only then can the
/// chunks of a `scatter` have their own bins.
std::optional<std::uint64_t> find_bin_identity(ir::Opcode combine, DType dtype);

/// The graphs of `chunked::Stage::kernel` and `chunked::Stage::combine`, for the types and strides of
/// `arguments`.
ir::Function build_chunk_graph(const ir::Function& groups, const StageSubgraph& subgraph,
                               std::span<const Argument> arguments);
ir::Function build_combining_graph(const ir::Function& groups, const StageSubgraph& subgraph,
                                   std::span<const Argument> arguments);

}  // namespace fw::rewrites
