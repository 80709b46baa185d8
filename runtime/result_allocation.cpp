#include "runtime/result_allocation.hpp"

#include <bit>

#include "abi/alignment.hpp"
#include "runtime/pool.hpp"

// 4K aliasing: a core matches a load against earlier stores by the offset within the page. An input that is a
// few cache lines before the result, modulo a page, stalls on unrelated stores, and takes up to 1.7 times as
// long.
namespace fw::runtime {

Array allocate_result(const View& layout, std::span<const Argument> arguments) {
  using abi::cache_line_bytes;
  const std::int64_t bytes = Dims{layout.size(), size_of(layout.dtype)}.product();
  // A larger result is bound by the outer caches, and one more page could add a huge page to it.
  if (bytes < min_pooled_bytes || bytes > huge_page_bytes - page_bytes)
    return {layout.dtype, layout.shape, layout.strides};

  static_assert(page_bytes / cache_line_bytes == 64);
  constexpr std::uint64_t aliasing_lines = 0xffe;
  std::uint64_t excluded_lines = 0;  // a bit for each line of a page
  for (const Argument& argument : arguments) {
    const auto line =
        static_cast<int>(reinterpret_cast<std::uintptr_t>(argument.data()) % page_bytes / cache_line_bytes);
    if (argument.view().size() * size_of(argument.view().dtype) >= bytes / 2)
      excluded_lines |= std::rotl(aliasing_lines, line);
  }
  const std::int64_t offset = std::countr_one(excluded_lines) * cache_line_bytes % page_bytes;
  std::shared_ptr<void> owner = allocate(bytes + page_bytes);
  View view = layout;
  view.data = static_cast<char*>(owner.get()) + offset;
  return {view, std::move(owner)};
}

}  // namespace fw::runtime
