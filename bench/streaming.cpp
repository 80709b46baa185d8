#include <immintrin.h>

#include <algorithm>

#include "bench/baselines.hpp"

namespace fw::bench {
namespace {

/// An array, split at cache-line boundaries into `step_count` nearly equal steps.
class Stream {
 public:
  Stream(const Array& array, std::int64_t step_count)
      : vectors_(static_cast<__m256i*>(array.data)),
        lines_per_step_((count_cache_lines(array) << fraction_bits) / step_count) {}

  static std::int64_t count_cache_lines(const Array& array) {
    return array.size() * size_of(array.dtype) / 64;
  }

  /// The address is aligned, because pooled memory is.
  [[nodiscard]] __m256i* get_step_start(std::int64_t step) const {
    return vectors_ + 2 * (lines_per_step_ * step >> fraction_bits);
  }

 private:
  static constexpr int fraction_bits = 32;

  __m256i* vectors_;
  std::int64_t lines_per_step_;
};

}  // namespace

Baseline make_streaming_baseline(const Operands& operands, bool use_nontemporal_stores) {
  // A step covers up to 8 cache lines of each array, so that all streams are in flight at once, as in a fused
  // loop.
  std::int64_t step_count = 1;
  for (const auto& [name, array] : operands.inputs)
    step_count = std::max(step_count, Stream::count_cache_lines(array) / 8);
  for (const Array& array : operands.outputs)
    step_count = std::max(step_count, Stream::count_cache_lines(array) / 8);
  std::vector<Stream> sources;
  std::vector<Stream> targets;
  sources.reserve(operands.inputs.size());
  targets.reserve(operands.outputs.size());
  for (const auto& [name, array] : operands.inputs) sources.emplace_back(array, step_count);
  for (const Array& array : operands.outputs) targets.emplace_back(array, step_count);

  return make_range_baseline(step_count, [sources, targets, use_nontemporal_stores](std::int64_t begin,
                                                                                    std::int64_t end) {
    __m256i checksum = _mm256_setzero_si256();
    for (std::int64_t step = begin; step < end; ++step) {
      for (const Stream& source : sources) {
        for (const __m256i *address = source.get_step_start(step), *stop = source.get_step_start(step + 1);
             address < stop; address += 2) {
          checksum ^= address[0] ^ address[1];
        }
      }
      for (const Stream& target : targets) {
        for (__m256i *address = target.get_step_start(step), *stop = target.get_step_start(step + 1);
             address < stop; address += 2) {
          if (use_nontemporal_stores) {
            _mm256_stream_si256(address, checksum);
            _mm256_stream_si256(address + 1, checksum);
          } else {
            address[0] = address[1] = checksum;
          }
        }
      }
    }
    _mm_sfence();
    asm volatile("" : : "x"(checksum));  // keeps the loads live even if nothing is stored
  });
}

}  // namespace fw::bench
