#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/hash.hpp"
#include "platform/fork.hpp"

namespace fw::driver {

using Key = std::vector<std::int64_t>;

inline std::size_t hash_key(const Key& key) {
  std::size_t hash = 0;
  for (const std::int64_t word : key) hash = ir::combine_hash(hash, word);
  return hash;
}

/// The base class of the entries of a `Cache`.
struct Cached {
  Cached() = default;
  /// A copy is in no cache, so it takes nothing from the original.
  Cached(const Cached& /*original*/) {}
  Cached& operator=(const Cached& /*original*/) {
    return *this;
  }  // NOLINT(bugprone-unhandled-self-assignment)
  ~Cached() = default;

  Key key;
  /// Each use sets this without a lock, so that the next eviction skips the entry.
  mutable std::atomic<bool> is_referenced{false};

  void mark_referenced() const {
    if (!is_referenced.load(std::memory_order_relaxed)) is_referenced.store(true, std::memory_order_relaxed);
  }
};

/// A bounded map that evicts by the clock algorithm. Its lock is held only to look up and to link: entries
/// are constructed and destroyed outside it, and an evicted one is valid while a pointer to it exists.
template <class Entry>
class Cache {
 public:
  using Pointer = std::shared_ptr<Entry>;

  explicit Cache(std::int64_t limit) : limit_(limit) {}

  Pointer find(const Key& key) {
    const std::size_t hash = hash_key(key);
    const std::lock_guard lock(mutex_);
    return find_locked(key, hash);
  }

  /// The entry that the cache holds for the key afterwards: this one, unless another thread inserted one
  /// first.
  Pointer insert(const Pointer& entry) {
    const std::size_t hash = hash_key(entry->key);
    Ring nodes{{entry, hash}};
    const std::lock_guard lock(mutex_);
    if (Pointer cached = find_locked(entry->key, hash)) return cached;
    index_.emplace(hash, entry.get());
    ring_.splice(ring_.end(), nodes);
    evict_to(limit_, nodes);
    return entry;
  }

  void set_limit(std::int64_t limit) {
    Ring evicted;
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    evict_to(limit, evicted);
  }

  void clear() {
    Ring evicted;
    const std::lock_guard lock(mutex_);
    evicted.swap(ring_);
    index_.clear();
  }

  std::int64_t get_limit() {
    const std::lock_guard lock(mutex_);
    return limit_;
  }

  std::int64_t get_size() {
    const std::lock_guard lock(mutex_);
    return std::ssize(ring_);
  }

 private:
  using Ring = std::list<std::pair<Pointer, std::size_t>>;

  Pointer find_locked(const Key& key, std::size_t hash) {
    for (auto [match, end] = index_.equal_range(hash); match != end; ++match) {
      if (match->second->key != key) continue;
      match->second->mark_referenced();
      return match->second->shared_from_this();
    }
    return nullptr;
  }

  void evict_to(std::int64_t count, Ring& evicted) {
    for (std::size_t second_chance_count = 0; std::ssize(ring_) > count;) {
      const auto& [entry, hash] = ring_.front();
      if (entry->is_referenced.exchange(false) && second_chance_count++ < ring_.size()) {
        ring_.splice(ring_.end(), ring_, ring_.begin());
        continue;
      }
      auto position = index_.equal_range(hash).first;
      while (position->second != entry.get()) ++position;
      index_.erase(position);
      evicted.splice(evicted.end(), ring_, ring_.begin());
    }
  }

  platform::ForkSafeMutex mutex_;
  std::int64_t limit_;
  Ring ring_;  // the next to be considered for eviction first
  std::unordered_multimap<std::size_t, Entry*> index_;
};

}  // namespace fw::driver
