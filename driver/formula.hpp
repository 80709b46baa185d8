#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "frontend/frontend.hpp"
#include "fusewise/derivatives.hpp"
#include "rewrites/pipeline.hpp"

namespace fw::driver {

/// The implementation of a `Kernel`.
struct Formula : std::enable_shared_from_this<Formula> {
  using GraphBuilder = std::function<ir::Function(std::span<const Argument>)>;

  /// No `results` means all of them, with all of the inputs.
  Formula(std::shared_ptr<const frontend::Tree> parsed, Options requested_options,
          std::vector<std::size_t> results);
  /// `unlabelled` on labelled inputs.
  Formula(const Formula& unlabelled, std::vector<Labels> input_labels);
  /// A part of `whole`, such as one stage of it for chunked arrays.
  Formula(const Formula& whole, GraphBuilder builder, std::vector<std::string> names, std::size_t results);

  [[nodiscard]] rewrites::PipelineOptions get_pipeline_options() const;
  /// The error for an operation that failed on its data.
  [[nodiscard]] Error make_error(const ir::Failure& failure) const;

  std::shared_ptr<const frontend::Tree> tree;
  /// If set, it builds the graphs, and the tree only gives errors their source locations.
  GraphBuilder graph;
  /// If set, `selection` indexes the results of this derivative, and the inputs end with its seeds.
  std::optional<Derivative> derivative;
  Options options;
  target::TargetFeatures features;
  std::vector<std::size_t> selection;
  std::vector<std::size_t> inputs;  ///< Indices among the tree's inputs.
  std::vector<std::string> input_names;
  std::vector<Labels> labels;  ///< Empty, or one for each input.
  std::int64_t id;             ///< Unique within the process.
  /// Whether it treats every shape as a flat list of elements.
  bool is_shape_independent;
};

}  // namespace fw::driver
