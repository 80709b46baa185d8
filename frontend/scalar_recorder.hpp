#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "frontend/scalar_program.hpp"
#include "frontend/value.hpp"

namespace fw::frontend {

class Emitter;

/// Builds the `ScalarProgram` of a graph during type inference, and maps IR values to its steps.
class ScalarRecorder {
 public:
  explicit ScalarRecorder(Emitter& emitter) : emitter_(emitter) {}

  /// Declares the graph's next input, with its value if it is a number. Extra inputs are numbered after
  /// these.
  void add_argument(ir::ValueId id, const std::optional<Number>& number);

  /// Whether `value` can be computed on the host before the call.
  [[nodiscard]] bool is_host_value(const Value& value) const;
  /// Applies a Python operation to host values. If it raises an error, the graph fails where the operation is
  /// reached.
  Value apply_operation(NumberOperation operation, const Value& a, const Value& b);
  /// Records an operation on host values that cannot fail and that the graph computes itself, as `result`.
  void record_operation(Operator op, const Value& a, const Value& b, const Value& result);
  /// Returns the number that a host value has in this call, and specialises the graph for that number.
  std::optional<Number> pin_value(const Value& value);

  ScalarProgram finish_program();

 private:
  using Step = ScalarProgram::Step;

  std::uint32_t add_step(const Step& step);
  std::uint32_t find_step(const Value& value);
  std::uint32_t add_operation(NumberOperation operation, const Value& a, const Value& b);
  Value emit_failure(ir::CheckReason reason, bool returns_float);

  Emitter& emitter_;
  ScalarProgram program_;
  std::uint32_t input_count_ = 0;
  std::unordered_map<ir::ValueId, std::uint32_t> steps_by_value_;
  std::map<std::tuple<Number::Kind, Integer, std::uint64_t>, std::uint32_t> constant_steps_;
  std::map<std::tuple<NumberOperation, std::uint32_t, std::uint32_t>, std::uint32_t> operation_steps_;
  std::unordered_map<std::uint32_t, std::uint32_t> input_indices_;  // by step
};

}  // namespace fw::frontend
