#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "ir/function.hpp"

// Automatic differentiation, from graph to graph.
namespace fw::rewrites::autodiff {

/// An `input` of a graph, which need not occur in it.
struct Input {
  std::int64_t index = 0;
  ir::Type type;
  Dims strides;
};

/// Thrown for an operation that has no derivative, or for a seed of the wrong type.
struct Refusal {
  Error::Kind kind = Error::Kind::unsupported;
  ir::SourceOffset source_offset = ir::no_source_offset;
  std::string message;
};

/// Forward mode. Returns a graph with the results of `graph`, and then the tangent of each. `tangents` has
/// one input for each of `variables`.
ir::Function build_jvp(const ir::Function& graph, std::span<const Input> variables,
                       std::span<const Input> tangents);

/// Reverse mode. Returns a graph with the results of `graph`, and then the adjoint of each of `variables`.
/// `cotangents` has one input for each result. If it is empty, the first result is a scalar with the
/// cotangent 1.
ir::Function build_vjp(const ir::Function& graph, std::span<const Input> variables,
                       std::span<const Input> cotangents);

/// Throws unless the results of `graph` have no derivative to lose when they become the inputs of another
/// graph.
void require_constant_results(const ir::Function& graph, std::span<const Input> variables);

}  // namespace fw::rewrites::autodiff
