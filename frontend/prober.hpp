#pragma once

#include <map>
#include <optional>
#include <vector>

#include "frontend/value.hpp"

namespace fw::frontend {

class Emitter;

/// Stops type inference, which needs the data of `values`.
struct ProbeRequest {
  ir::Values values;
};

/// Gives type inference the data that a shape depends on.
///
/// At the first request that the arguments cannot answer, the graph becomes a *probe*, whose results are the
/// requested values. The driver runs it, appends its results to the arguments, with 0-d ones as numbers, and
/// types the formula again. That run makes the same requests in the same order, and gets those arguments.
class Prober {
 public:
  explicit Prober(Emitter& emitter) : emitter_(emitter) {}

  /// Declares the next argument that an earlier probe computed.
  void add_argument(const Value& argument) { arguments_.push_back(argument); }
  /// Returns the arguments that hold `values`, which are defined for all elements, or throws `ProbeRequest`.
  std::vector<Value> probe_values(const ir::Values& values);

  /// Declares that `result` ends, along its first axis, after as many elements as the probed number `length`.
  void set_result_length(ir::ValueId result, const Value& length);
  /// Returns the index of the argument that holds the length of `result`, if its type does not.
  [[nodiscard]] std::optional<std::size_t> find_length_argument(ir::ValueId result) const;

  /// Cleared while the graph has symbolic values, which no probe could compute.
  bool is_enabled = true;

 private:
  Emitter& emitter_;
  std::vector<Value> arguments_;
  std::size_t used_argument_count_ = 0;
  std::map<ir::Values, std::vector<Value>> answers_;
  std::map<ir::ValueId, std::size_t> length_arguments_;
};

}  // namespace fw::frontend
