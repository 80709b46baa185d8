#pragma once

#include <cstdint>
#include <memory>

namespace fw::runtime {

inline constexpr std::int64_t page_bytes = 4 << 10;
inline constexpr std::int64_t huge_page_bytes = 2 << 20;
inline constexpr std::int64_t min_pooled_bytes = 64 << 10;

/// At least `bytes` of memory, aligned to a cache line. A large block is page-aligned and comes from a
/// bounded pool, since page faults cost more than most formulas.
std::shared_ptr<void> allocate(std::int64_t bytes);

std::int64_t get_pooled_bytes();
std::int64_t get_pool_limit();
/// Sets the limit, and unmaps the least recently used blocks that exceed it.
void set_pool_limit(std::int64_t bytes);
void release_pool();

}  // namespace fw::runtime
