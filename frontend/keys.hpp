#pragma once

#include <optional>
#include <span>
#include <vector>

#include "frontend/masked.hpp"

// The key of a subscript, for reading (subscripts.cpp) and for assignment (assignments.cpp).
namespace fw::frontend {

/// The indices that a slice selects along one axis.
struct SliceRange {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

SliceRange resolve_slice(Emitter& emitter, const Value& slice, std::int64_t extent);
/// Converts a constant, possibly negative `index` to the range [0, `extent`).
std::int64_t normalize_index(Emitter& emitter, const Value& index, std::int64_t extent,
                             std::string_view container);

/// A key as a view, followed by indexing along adjacent axes of that view.
struct ResolvedKey {
  /// Its axes are the result's leading axes, an axis for each of `indices`, and the result's trailing axes.
  ir::ViewMap view;
  std::size_t leading_rank = 0;
  /// The indices that are not constants, possibly masked. A bool array contributes its `nonzero`.
  std::vector<Value> indices;
  Dims source_axes;  ///< For each index, the axis that an error message names.
  /// Set if the indices select just the elements of `view` at which this mask is true.
  std::optional<Mask> mask;

  [[nodiscard]] std::size_t get_trailing_rank() const {
    return view.shape.size() - leading_rank - indices.size();
  }
};

/// With `pins_indices`, an index that is known before the call is treated as a constant.
ResolvedKey resolve_key(Emitter& emitter, const ir::Shape& shape, const Value& key, bool pins_indices);

/// Throws if `base` is a DataArray that `key` indexes differently in xarray and in NumPy.
void check_labelled_key(const Emitter& emitter, const Value& base, const ResolvedKey& key);

/// The int64 indices of a key, which broadcast together to `shape`.
struct IndexArrays {
  std::vector<Term> terms;  ///< With an axis of extent 1 for each trailing axis of the key.
  ir::Shape shape;          ///< Without those axes.
  std::optional<Mask> mask;
};

IndexArrays broadcast_indices(Emitter& emitter, const ResolvedKey& key);
/// Checks and wraps each index, and returns the sum of the indices multiplied by `strides`.
Term emit_index_offset(Emitter& emitter, const ResolvedKey& key, const IndexArrays& indices,
                       std::span<const std::int64_t> strides);
/// Indexes `table` along `axis`. `index` has an axis of extent 1 for each later axis of `table`, unless it is
/// 0-d.
Term emit_axis_gather(Emitter& emitter, Term table, std::size_t axis, Term index);

/// A key of a masked value, translated to a key of its full value.
struct FullValueKey {
  Value key;
  /// Set if the key keeps the whole compacted axis, so that the result has this mask.
  std::optional<Mask> mask;
};

/// Returns `nullopt` if `key` needs the compacted value.
std::optional<FullValueKey> translate_masked_key(Emitter& emitter, const Value& masked, const Value& key);

}  // namespace fw::frontend
