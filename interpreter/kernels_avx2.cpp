#include <cstring>
#include <xsimd/xsimd.hpp>

#include "interpreter/kernels.hpp"

// This file alone is built with -mavx2 -mfma, so it must call no inline function that another file may use:
// the linker could pick this copy for code that runs before the CPU has been checked.
namespace fw::interpreter {
namespace {

using ir::Opcode;

template <class T>
using Batch = xsimd::batch<T, xsimd::fma3<xsimd::avx2>>;

template <Opcode code, class T>
Batch<T> apply(const Batch<T>& a, [[maybe_unused]] const Batch<T>& b) {
  if constexpr (code == Opcode::add) return a + b;
  if constexpr (code == Opcode::sub) return a - b;
  if constexpr (code == Opcode::mul) return a * b;
  if constexpr (code == Opcode::div) return a / b;
  if constexpr (code == Opcode::neg) return -a;
  if constexpr (code == Opcode::abs) return xsimd::abs(a);
  if constexpr (code == Opcode::sqrt) return xsimd::sqrt(a);
  if constexpr (code == Opcode::floor) return xsimd::floor(a);
  if constexpr (code == Opcode::ceil) return xsimd::ceil(a);
  if constexpr (code == Opcode::trunc) return xsimd::trunc(a);
  if constexpr (code == Opcode::rint) return xsimd::nearbyint(a);
}

template <Opcode code, class T>
void apply_each(const std::byte* a, const std::byte* b, const std::byte* /*unused*/, std::byte* out,
                std::int64_t count) {
  if (b == nullptr) b = a;
  const std::size_t bytes = count * sizeof(T);
  std::size_t offset = 0;
  for (; offset + sizeof(Batch<T>) <= bytes; offset += sizeof(Batch<T>)) {
    apply<code>(Batch<T>::load_unaligned(reinterpret_cast<const T*>(a + offset)),
                Batch<T>::load_unaligned(reinterpret_cast<const T*>(b + offset)))
        .store_unaligned(reinterpret_cast<T*>(out + offset));
  }
  if (offset == bytes) return;
  Batch<T> x(T{1});
  Batch<T> y(T{1});
  std::memcpy(&x.data, a + offset, bytes - offset);
  std::memcpy(&y.data, b + offset, bytes - offset);
  const Batch<T> tail = apply<code>(x, y);
  std::memcpy(out + offset, &tail.data, bytes - offset);
}

template <class T>
Loop* find_real_loop(Opcode code) {
  switch (code) {
    case Opcode::add: return apply_each<Opcode::add, T>;
    case Opcode::sub: return apply_each<Opcode::sub, T>;
    case Opcode::mul: return apply_each<Opcode::mul, T>;
    case Opcode::div: return apply_each<Opcode::div, T>;
    case Opcode::neg: return apply_each<Opcode::neg, T>;
    case Opcode::abs: return apply_each<Opcode::abs, T>;
    case Opcode::sqrt: return apply_each<Opcode::sqrt, T>;
    case Opcode::floor: return apply_each<Opcode::floor, T>;
    case Opcode::ceil: return apply_each<Opcode::ceil, T>;
    case Opcode::trunc: return apply_each<Opcode::trunc, T>;
    case Opcode::rint: return apply_each<Opcode::rint, T>;
    default: return nullptr;
  }
}

}  // namespace

Loop* find_xsimd_loop(Opcode code, DType dtype) {
  if (dtype == DType::float32) return find_real_loop<float>(code);
  return dtype == DType::float64 ? find_real_loop<double>(code) : nullptr;
}

}  // namespace fw::interpreter
