#pragma once

#include <deque>
#include <span>
#include <vector>

#include "frontend/emitter.hpp"

namespace fw::frontend {

inline bool is_series(const Value& value) {
  return value.labels != nullptr && value.labels->library == ArrayLibrary::pandas;
}

/// Infers which values are a Series or a DataArray in Python, and detects where a formula differs from the
/// semantics of pandas or xarray.
class LabelPropagator {
 public:
  explicit LabelPropagator(Emitter& emitter) : emitter_(emitter) {}

  Value label_input(const Value& value, const Labels& labels, std::size_t input);
  /// Returns the labels of an elementwise result of `operands`, or null if no operand has labels.
  const Labels* merge_labels(std::span<const Value> operands);
  Value label_elementwise(std::span<const Value> operands, const Value& result);
  /// Returns `value` with the name and the attributes of `source`, unless `source` is null.
  Value copy_metadata(const Labels* source, const Value& value);
  /// Rejects a subscript on a Series, which selects by label.
  void check_subscript(const Value& base) const;
  /// Like `check_subscript`, but accepts a mask.
  void check_subscript_store(const Value& base, const Value& key, const Value& value);
  /// Records a store to `target`. pandas and xarray have their own rules for its dtype and its aliases.
  void record_update(const Value& target);
  Value label_subscript(const Value& base, const Value& key, const Value& result);
  /// Calls `emit_call` with the axis numbering and the result labels of the arguments' library.
  Value invoke_function(const Call& call, std::vector<Value> arguments);

  [[nodiscard]] LabelTrace get_trace(std::span<const Value> results) const;

 private:
  /// Rejects a `dimension` that `labels` has at another axis, or an `axis` at which it has another dimension.
  void check_alignment(const Labels& labels, std::int64_t axis, std::int64_t dimension) const;
  Value invoke_reduction(const Call& call, std::vector<Value> arguments);
  Value label_by_position(const Labels& source, const Value& result);

  Emitter& emitter_;
  std::deque<Labels> labels_;
  LabelTrace trace_;
};

}  // namespace fw::frontend
