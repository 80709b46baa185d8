#include "runtime/pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <limits>
#include <list>
#include <string>

#include "abi/alignment.hpp"
#include "fusewise/settings.hpp"
#include "platform/fork.hpp"
#include "platform/lifetime.hpp"
#include "platform/topology.hpp"

namespace fw::runtime {
namespace {

using abi::cache_line_bytes;
using abi::round_up;

constexpr std::size_t shard_count = 16;
constexpr std::size_t max_blocks_per_shard = 64;

[[noreturn]] void throw_out_of_memory(std::int64_t bytes) {
  throw Error(Error::Kind::memory, "cannot allocate " + std::to_string(bytes) + " bytes");
}

/// Mapped pages.
class Block {
 public:
  Block(std::int64_t bytes, int numa_node) : bytes_(bytes), numa_node_(numa_node) {
    const std::int64_t padding_bytes = bytes >= huge_page_bytes ? huge_page_bytes : 0;
    void* mapped =
        mmap(nullptr, bytes + padding_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return;
    data_ = static_cast<char*>(mapped);
    if (padding_bytes == 0) return;
    const auto address = reinterpret_cast<std::int64_t>(mapped);
    const std::int64_t leading_bytes = round_up(address, huge_page_bytes) - address;
    data_ += leading_bytes;
    if (leading_bytes > 0) munmap(mapped, leading_bytes);
    munmap(data_ + bytes, padding_bytes - leading_bytes);
    madvise(data_, bytes, MADV_HUGEPAGE);
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    if (data_ != nullptr) munmap(data_, bytes_);
  }

  [[nodiscard]] char* data() const { return data_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  /// Linux takes each page from the NUMA node of the thread that first writes it. Many threads write a large
  /// block, so only a small one belongs to the node that mapped it.
  [[nodiscard]] bool can_serve(std::int64_t bytes, int numa_node) const {
    return bytes_ >= bytes && bytes_ <= bytes + bytes / 4 &&
           (numa_node == numa_node_ || bytes_ >= huge_page_bytes);
  }

  std::int64_t release_time = 0;  ///< Of `Pool::clock_`.

 private:
  char* data_ = nullptr;
  std::int64_t bytes_;
  int numa_node_;
};

// Blocks move between lists by splicing, so releasing one cannot fail, and none is unmapped under the lock.
using Blocks = std::list<Block>;

/// Free blocks in shards that each have a lock. A thread uses its own shard, and locks another only if its
/// own has no suitable block or if it must evict. The limit applies to all shards together.
class Pool {
 public:
  Blocks acquire_block(std::int64_t bytes, int numa_node) {
    Blocks acquired;
    const std::size_t own_index = get_own_shard_index();
    for (std::size_t distance = 0; distance < shard_count && acquired.empty(); ++distance) {
      Shard& shard = shards_[(own_index + distance) % shard_count];
      if (shard.oldest_time.load(std::memory_order_relaxed) == Shard::never) continue;
      const std::lock_guard lock(shard.mutex);
      const auto match = std::ranges::find_if(
          shard.blocks, [&](const Block& block) { return block.can_serve(bytes, numa_node); });
      if (match != shard.blocks.end()) remove_block(shard, match, acquired);
    }
    return acquired;
  }

  void release_block(Blocks block) {
    if (block.front().bytes() > limit_) return;
    Shard& shard = shards_[get_own_shard_index()];
    std::unique_lock lock(shard.mutex);
    block.front().release_time = clock_.fetch_add(1, std::memory_order_relaxed);
    byte_count_ += block.front().bytes();
    shard.blocks.splice(shard.blocks.begin(), block);
    shard.publish_oldest_time();
    if (shard.blocks.size() > max_blocks_per_shard) remove_block(shard, std::prev(shard.blocks.end()), block);
    lock.unlock();
    evict_to(limit_);
  }

  void evict_to(std::int64_t bytes) {
    while (byte_count_ > bytes) {
      Blocks evicted;
      Shard& shard = *std::ranges::min_element(
          shards_, {}, [](const Shard& other) { return other.oldest_time.load(std::memory_order_relaxed); });
      const std::lock_guard lock(shard.mutex);
      if (!shard.blocks.empty()) remove_block(shard, std::prev(shard.blocks.end()), evicted);
    }
  }

  void set_limit(std::int64_t bytes) {
    limit_ = bytes;
    evict_to(bytes);
  }

  [[nodiscard]] std::int64_t get_limit() const { return limit_; }
  [[nodiscard]] std::int64_t get_byte_count() const { return byte_count_; }

 private:
  struct alignas(cache_line_bytes) Shard {
    static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

    void publish_oldest_time() {
      oldest_time.store(blocks.empty() ? never : blocks.back().release_time, std::memory_order_relaxed);
    }

    platform::ForkSafeMutex mutex;
    Blocks blocks;                                 // the most recently used first
    std::atomic<std::int64_t> oldest_time{never};  // read without the lock
  };

  std::size_t get_own_shard_index() {
    thread_local const std::size_t index =
        thread_count_.fetch_add(1, std::memory_order_relaxed) % shard_count;
    return index;
  }

  /// The caller holds the lock of `shard`.
  void remove_block(Shard& shard, Blocks::iterator block, Blocks& destination) {
    byte_count_ -= block->bytes();
    destination.splice(destination.end(), shard.blocks, block);
    shard.publish_oldest_time();
  }

  std::array<Shard, shard_count> shards_;
  std::atomic<std::int64_t> byte_count_{0};
  std::atomic<std::int64_t> clock_{0};  // counts the releases
  std::atomic<std::int64_t> limit_{CacheLimits{}.pool_bytes};
  std::atomic<std::size_t> thread_count_{0};
};

Pool& pool = platform::get_leaked_singleton<Pool>();

struct PooledAllocation {
  explicit PooledAllocation(Blocks block) : block(std::move(block)) {}
  PooledAllocation(const PooledAllocation&) = delete;
  PooledAllocation& operator=(const PooledAllocation&) = delete;
  ~PooledAllocation() { pool.release_block(std::move(block)); }

  Blocks block;
};

}  // namespace

std::shared_ptr<void> allocate(std::int64_t bytes) {
  if (bytes > std::int64_t{1} << 56) throw_out_of_memory(bytes);
  if (bytes < min_pooled_bytes) {
    auto memory =
        std::make_shared_for_overwrite<char[]>(bytes + cache_line_bytes);  // NOLINT(*-avoid-c-arrays)
    char* start = memory.get();
    return {std::move(memory), start + (-reinterpret_cast<std::uintptr_t>(start) % cache_line_bytes)};
  }
  // Sizes are rounded so that nearby ones share blocks. Pages that nothing touches cost nothing.
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  const std::int64_t size = round_up(bytes, std::clamp(step, page_bytes, huge_page_bytes));
  const int numa_node = platform::get_current_numa_node();
  Blocks block = pool.acquire_block(size, numa_node);
  if (block.empty() && block.emplace_back(size, numa_node).data() == nullptr) {
    release_pool();
    block.clear();
    if (block.emplace_back(size, numa_node).data() == nullptr) throw_out_of_memory(bytes);
  }
  char* data = block.front().data();
  return {std::make_shared<PooledAllocation>(std::move(block)), data};
}

std::int64_t get_pooled_bytes() { return pool.get_byte_count(); }
std::int64_t get_pool_limit() { return pool.get_limit(); }
void set_pool_limit(std::int64_t bytes) { pool.set_limit(bytes); }
void release_pool() { pool.evict_to(0); }

}  // namespace fw::runtime
