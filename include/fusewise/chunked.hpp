#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "fusewise/kernel.hpp"

/// Formulas on arrays that are partitioned into chunks, for a scheduler such as Dask to run.
///
/// A program refers to arrays by index: first the formula's arguments, then the results of each stage in
/// order.
namespace fw::chunked {

/// Adds `step * (the view's index along view_axis)` to the index along the array's axis `array_axis`.
struct IndexTerm {
  std::int64_t array_axis = 0;
  std::int64_t view_axis = 0;
  std::int64_t step = 0;
};

/// A view of an array. Along the array's axis `s`, the index is `start[s] + step[s] * (the view's index
/// along axis[s])`, or just `start[s]` where `axis[s]` is -1, plus its `extra_terms`. In a diagonal, several
/// axes of the array follow one axis of the view.
struct Operand {
  std::size_t array = 0;
  DType dtype = DType::float64;
  Dims shape;
  Dims start;
  Dims step;
  Dims axis;
  /// Whether this is a gather table: it has an additional leading axis, which every chunk needs in full.
  bool table = false;
  std::vector<IndexTerm> extra_terms;  ///< Only windows and split axes have any.
};

struct Result {
  DType dtype = DType::float64;
  Dims shape;
};

enum class StageKind : std::uint8_t {
  compute,  ///< Runs `Stage::kernel` on each chunk.
  /// Broadcasts the first operand to the result, and then assigns each other operand to its view in
  /// `destinations`, in order.
  insert,
  reshape,  ///< The result has the only operand's elements in C order. It merges adjacent axes.
};

/// A computation that runs once for each chunk of an iteration domain. Its operands and results have the
/// domain's axes. Along a partitioned axis, their extent is the domain's or 1.
///
/// A stage of another kind than `compute` only copies elements, which is the scheduler's task. Its domain is
/// its only result, and its operands have any shape.
struct StageLayout {
  Dims shape;
  Dims cut;     ///< 1 for each axis that may be partitioned at any index, otherwise 0.
  Dims across;  ///< 1 for each axis that is both partitioned and reduced.
  std::vector<Operand> operands;
  std::vector<Result> results;
  /// The number of trailing `results` that are partial reductions, to be combined over the `across` axes.
  std::size_t partials = 0;
  StageKind kind = StageKind::compute;
  /// Views of the result. An axis that has `extra_terms` is not partitioned.
  std::vector<Operand> destinations;
};

struct Stage : StageLayout {
  /// Computes one chunk. It takes an array with the chunk's shape, whose elements it does not read; an int64
  /// for each axis, the chunk's start index; and the chunk's slice of each operand. It throws unless
  /// `kind` is `compute`.
  Kernel kernel;
  /// Takes the partial results of one chunk followed by those of another, and returns their combination.
  std::optional<Kernel> combine;
};

struct Program {
  std::vector<Stage> stages;  ///< In topological order.
  std::vector<Operand> results;
};

/// Splits a formula for arguments of these dtypes and shapes, and for the values of those that are numbers.
/// `chunked` has, for each axis of each argument, 1 if the argument is chunked along it, otherwise 0. The
/// split depends on neither the machine nor the strides, so every worker can recompute it. Throws
/// `Error::Kind::unsupported` if a shape depends on the data, or if a task would need all of a large chunked
/// array.
FUSEWISE_API Program split(const Kernel& kernel, std::span<const Argument> arguments,
                           std::span<const Dims> chunked);

/// Calls `function`. The kernels that it runs use only the calling thread.
FUSEWISE_API void on_one_thread(const std::function<void()>& function);

}  // namespace fw::chunked
