#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/iteration_vectorizer.hpp"

namespace fw::frontend {

/// An array that one traced iteration changes by affine stores. It finds the store that each load reads, so
/// that the loop carries those elements and not the array.
class StoredArray {
 public:
  /// Returns nullopt unless `updated` is a chain of stores to `placeholder`, which stands for the array at
  /// the start of an iteration. `original` is the array before the loop.
  static std::optional<StoredArray> match_stores(ir::Builder& builder, ir::ValueId counter,
                                                 ir::ValueId original, ir::ValueId placeholder,
                                                 ir::ValueId updated);

  [[nodiscard]] const std::vector<AffineStore>& get_stores() const { return stores_; }
  /// Returns the value that `load` reads, or `no_value` if it reads another array.
  ir::ValueId resolve_load(const AffineLoad& load, IterationVectorizer& vectorizer);
  /// Returns the array after the loop. `vectorizer` has the values of the stores.
  ir::ValueId emit_result(IterationVectorizer& vectorizer) const;

 private:
  StoredArray(ir::Builder& builder, ir::ValueId counter, ir::ValueId original)
      : builder_(&builder), counter_(counter), original_(original) {}

  [[nodiscard]] std::optional<std::int64_t> find_distance(const AffineAccess& store,
                                                          const AffineAccess& other) const;
  ir::ValueId get_earlier_value(std::size_t store, std::int64_t distance, IterationVectorizer& vectorizer);

  ir::Builder* builder_;
  ir::ValueId counter_;
  ir::ValueId original_;
  std::vector<AffineStore> stores_;  // in program order
  ir::Values versions_;              // the array before each store, and after the last
  std::map<std::pair<std::size_t, std::int64_t>, ir::ValueId> earlier_values_;
};

}  // namespace fw::frontend
