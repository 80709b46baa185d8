#pragma once

#include <vector>

#include "frontend/emitter.hpp"
#include "frontend/frontend.hpp"

namespace fw::frontend {

/// The null masks among the inputs and the results of a request. If any input is one, the second half of the
/// results are the null masks of the first half. See <fusewise/nullable.hpp>.
class NullMaskArguments {
 public:
  NullMaskArguments(Emitter& emitter, const Request& request) : emitter_(emitter), request_(request) {}

  /// Returns the column `values` with the input `mask` as its null mask.
  Value attach_mask(const Value& values, const Value& mask);
  /// Returns what result `index` of the request holds of `value`: its values, or its null mask.
  Value select_result(const Value& value, std::size_t index);
  /// `graph` has no dead code.
  void complete_trace(const ir::Function& graph, LabelTrace& trace);

 private:
  /// Returns the union of the masks in `mask` that are not deferred, and appends the others to `deferred`.
  Value remove_deferred_masks(ir::ValueId mask, std::vector<std::size_t>& deferred);

  Emitter& emitter_;
  const Request& request_;
  bool has_masks_ = false;
  std::vector<std::vector<std::size_t>> deferred_masks_;
};

}  // namespace fw::frontend
