#pragma once

#include <optional>
#include <vector>

#include "frontend/affine_access.hpp"
#include "frontend/emitter.hpp"

namespace fw::frontend {

/// One step from an array to a view of it.
struct ViewStep {
  enum class Kind : std::uint8_t {
    map,
    reshape,
    broadcast,
    bitcast,
    real_part,
    imaginary_part,
    subscript,  ///< A basic subscript with an integer that is known only at run time.
  };

  Kind kind = Kind::map;
  ir::Type type;        ///< Of the view.
  AffineAccess access;  ///< Only for `Kind::map`.
  Value key;            ///< Only for `Kind::subscript`.
  Value guard;          ///< Where `key` is known to be in range.
};

/// Returns a value equal to `array` that no view is folded into, as the `source` for `trace_view_steps`.
Value make_opaque_copy(Emitter& emitter, const Value& array);
/// Returns the steps from `source` to `view`, or nullopt if `view` is computed in any other way.
std::optional<std::vector<ViewStep>> trace_view_steps(Emitter& emitter, const Value& source,
                                                      const Value& view);

Value apply_view_step(Emitter& emitter, const ViewStep& step, const Value& source);
/// Returns `source` with `contents` in the elements of its view.
Value store_through_view_step(Emitter& emitter, const ViewStep& step, const Value& source,
                              const Value& contents);
/// Returns `where(condition, updated, original)` for a 0-d `condition`. If `updated` replaces a part of
/// `original`, only that part is selected.
Value select_update(Emitter& emitter, const Value& condition, const Value& updated, const Value& original);

}  // namespace fw::frontend
