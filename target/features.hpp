#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace fw::target {

/// The properties of a CPU that the rewrites and the code generator use. The defaults describe x86-64-v3
/// (AVX2).
struct TargetFeatures {
  /// The first component of an LLVM triple. It selects the `jit::TargetLowering`.
  std::string_view llvm_architecture = "x86_64";
  std::string_view llvm_cpu = "x86-64-v3";
  int vector_bytes = 32;
  int vector_registers = 16;

  /// Without mask registers, a mask is a vector of integers.
  bool has_mask_registers = false;
  /// Masked loads and stores of 32- and 64-bit lanes. Without them, a partial vector is copied via the stack.
  bool has_masked_access = true;
  /// Masked loads and stores of 8- and 16-bit lanes.
  bool has_narrow_masked_access = false;
  /// A masked store is faster than a load, a blend and a full store.
  bool has_fast_masked_store = false;
  /// Vector conversions between 64-bit integers and floats.
  bool has_int64_conversion = false;
  bool has_int64_min_max = false;
  /// An instruction that moves the selected 32- or 64-bit lanes to the front. Otherwise a table gives a
  /// permute.
  bool has_compress = false;

  /// Any instruction of `vector_bytes` lowers the core's clock frequency, unlike those of half that width.
  bool full_width_lowers_frequency = false;

  std::int64_t l1_bytes = 32 << 10;
  std::int64_t l2_bytes = 512 << 10;
  std::int64_t l3_bytes = 32 << 20;

  /// A loop that accesses more bytes than this is assumed to read its arrays from main memory.
  [[nodiscard]] double get_cached_bytes() const { return 0.75 * static_cast<double>(l3_bytes); }
};

inline constexpr TargetFeatures avx2{};

inline constexpr TargetFeatures avx512{.llvm_cpu = "x86-64-v4",
                                       .vector_bytes = 64,
                                       .vector_registers = 32,
                                       .has_mask_registers = true,
                                       .has_narrow_masked_access = true,
                                       .has_fast_masked_store = true,
                                       .has_int64_conversion = true,
                                       .has_int64_min_max = true,
                                       .has_compress = true};

/// Every CPU that code is generated for. `llvm_cpu` identifies a preset.
inline constexpr std::array presets{avx2, avx512};

}  // namespace fw::target
