#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <vector>

#include "fusewise/array.hpp"

namespace fw::abi {

/// The addresses from an array's lowest byte to one past its highest; empty if the array is.
struct AddressRange {
  std::int64_t low = 0;
  std::int64_t high = 0;

  AddressRange(const View& view, const void* data) {
    std::int64_t first = reinterpret_cast<std::int64_t>(data);
    std::int64_t last = first;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      if (view.shape[axis] == 0) return;
      const std::int64_t span = (view.shape[axis] - 1) * view.strides[axis];
      (span < 0 ? first : last) += span;
    }
    low = first;
    high = last + size_of(view.dtype);
  }

  /// Whether they share a byte once `other` is moved by `distance`.
  [[nodiscard]] bool intersects(const AddressRange& other, std::int64_t distance = 0) const {
    return low < high && other.low < other.high && low < other.high + distance && other.low + distance < high;
  }
};

/// Decides whether a sum of `stride * count` terms with bounded counts can be in an interval: a bounded
/// linear Diophantine problem.
class BoundedSumSearch {
 public:
  /// Adds a term whose count runs from `min_count` to `max_count`.
  void add_term(std::int64_t stride, std::int64_t min_count, std::int64_t max_count) {
    base_ += stride * (stride < 0 ? max_count : min_count);
    if (stride != 0 && max_count > min_count) bounds_[std::abs(stride)] += max_count - min_count;
  }

  bool can_reach(std::int64_t low, std::int64_t high) {
    for (const auto& [stride, bound] : bounds_) {
      const Term previous = terms_.empty() ? Term{} : terms_.back();
      terms_.push_back(
          {stride, bound, previous.max_sum + stride * bound, std::gcd(previous.divisor, stride)});
    }
    return search_terms(terms_.size(), low - base_, high - base_);
  }

 private:
  struct Term {
    std::int64_t stride = 0;
    std::int64_t bound = 0;
    // Of this term together with those of smaller stride:
    std::int64_t max_sum = 0;
    std::int64_t divisor = 0;
  };

  bool search_terms(std::size_t count, std::int64_t low, std::int64_t high) {
    if (high < 0) return false;
    if (low <= 0 || --remaining_search_steps_ < 0) return true;
    if (count == 0) return false;
    const Term& term = terms_[count - 1];
    if (low > term.max_sum || high / term.divisor * term.divisor < low) return false;
    const std::int64_t max_remaining_sum = term.max_sum - term.stride * term.bound;
    for (std::int64_t k = std::min(term.bound, high / term.stride);
         k >= 0 && k * term.stride + max_remaining_sum >= low; --k) {
      if (search_terms(count - 1, low - k * term.stride, high - k * term.stride)) return true;
    }
    return false;
  }

  std::map<std::int64_t, std::int64_t> bounds_;
  std::vector<Term> terms_;
  std::int64_t base_ = 0;
  std::int64_t remaining_search_steps_ = 1'000'000;
};

/// Whether two arrays have a byte in common, if `b` starts `distance` bytes after `a`. The problem is
/// NP-complete, so the answer is true if a bounded search does not decide it.
inline bool share_memory(const View& a, const View& b, std::int64_t distance) {
  if (!AddressRange(a, nullptr).intersects(AddressRange(b, nullptr), distance)) return false;
  BoundedSumSearch search;
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis)
    search.add_term(a.strides[axis], 0, a.shape[axis] - 1);
  for (std::size_t axis = 0; axis < b.shape.size(); ++axis)
    search.add_term(-b.strides[axis], 0, b.shape[axis] - 1);
  return search.can_reach(distance - size_of(a.dtype) + 1, distance + size_of(b.dtype) - 1);
}

/// Whether two of an array's elements have a byte in common.
/// Two distinct indices have a first axis along which they differ. Along later axes they may differ by any
/// amount.
inline bool overlaps_itself(const View& view) {
  if (view.size() == 0) return false;
  for (std::size_t first = 0; first < view.shape.size(); ++first) {
    if (view.shape[first] == 1) continue;
    BoundedSumSearch search;
    search.add_term(view.strides[first], 1, view.shape[first] - 1);
    for (std::size_t axis = first + 1; axis < view.shape.size(); ++axis) {
      search.add_term(view.strides[axis], 1 - view.shape[axis], view.shape[axis] - 1);
    }
    if (search.can_reach(1 - size_of(view.dtype), size_of(view.dtype) - 1)) return true;
  }
  return false;
}

/// Whether the elements fill their memory without gaps, and each stride is positive.
inline bool is_dense(const View& view) {
  const AddressRange bounds(view, nullptr);
  return bounds.low == 0 && bounds.high == view.size() * size_of(view.dtype) && !overlaps_itself(view);
}

}  // namespace fw::abi
