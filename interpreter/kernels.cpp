#include "interpreter/kernels.hpp"

#include <cstring>

#include "ir/scalar.hpp"

// The loops ask for AVX2 one by one. With a flag for the whole file, the linker could pick its copies of
// inline functions for code that runs before the CPU has been checked.
namespace fw::interpreter {
namespace {

using ir::Opcode;

template <class T>
T load(const std::byte* elements, std::int64_t position) {
  if constexpr (std::is_same_v<T, bool>) return elements[position] != std::byte{0};
  T value;
  std::memcpy(&value, elements + position * sizeof value, sizeof value);
  return value;
}

template <class T>
void store(std::byte* elements, std::int64_t position, T value) {
  std::memcpy(elements + position * sizeof value, &value, sizeof value);
}

template <Opcode code, class T>
[[gnu::target("avx2,fma")]] void apply_each(const std::byte* a, const std::byte* b, const std::byte* c,
                                            std::byte* __restrict out, std::int64_t count) {
  constexpr int operands = ir::get_op_info(code).operands;
  for (std::int64_t i = 0; i < count; ++i) {
    store(out, i,
          ir::scalar::apply<code>(load<T>(a, i), operands > 1 ? load<T>(b, i) : T{},
                                  operands > 2 ? load<T>(c, i) : T{}));
  }
}

template <class T>
[[gnu::target("avx2,fma")]] void select_each(const std::byte* condition, const std::byte* a,
                                             const std::byte* b, std::byte* __restrict out,
                                             std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    const T when_true = load<T>(a, i);
    const T when_false = load<T>(b, i);
    store(out, i, load<bool>(condition, i) ? when_true : when_false);
  }
}

template <class From, class To>
[[gnu::target("avx2,fma")]] void cast_each(const std::byte* a, const std::byte* /*unused*/,
                                           const std::byte* /*unused*/, std::byte* __restrict out,
                                           std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) store(out, i, ir::scalar::cast<To>(load<From>(a, i)));
}

/// The dtype that represents all those of its width in operations that only copy bits.
DType get_bits_dtype(DType dtype) {
  return dtype == DType::boolean ? dtype : integer_dtype(size_of(dtype), false);
}

}  // namespace

Loop* get_operation_loop(Opcode code, DType dtype) {
  if (code == Opcode::copy) return get_cast_loop(get_bits_dtype(dtype), get_bits_dtype(dtype));
  if (code == Opcode::where) {
    return ir::scalar::dispatch_dtype<Opcode::bit_and>(get_bits_dtype(dtype),
                                                       []<class T>(T) { return &select_each<T>; });
  }
  if (Loop* loop = find_xsimd_loop(code, dtype)) return loop;
  return ir::scalar::dispatch_operation(code, dtype,
                                        []<Opcode known, class T>() { return &apply_each<known, T>; });
}

Loop* get_cast_loop(DType from, DType to) {
  return ir::scalar::dispatch_dtype(from, [to]<class From>(From) {
    return ir::scalar::dispatch_dtype(to, []<class To>(To) { return &cast_each<From, To>; });
  });
}

}  // namespace fw::interpreter
