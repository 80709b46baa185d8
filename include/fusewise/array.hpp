#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <version>

#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif

#include "fusewise/types.hpp"

namespace fw {

namespace detail {
template <class T>
using ElementOf = std::remove_pointer_t<decltype(std::declval<T&>().data())>;

/// Eigen's dense arrays, matrices, maps and blocks, recognised without including Eigen.
template <class T>
concept Strided = Element<ElementOf<T>> && requires(T& matrix) {
  matrix.rowStride();
  matrix.colStride();
  std::remove_cvref_t<T>::IsVectorAtCompileTime;
};

template <class T>
concept Contiguous = Element<ElementOf<T>> && !Strided<T> && requires(T& range) { range.size(); };
}  // namespace detail

/// A non-owning view of an array, with arbitrary strides and alignment.
struct View {
  void* data = nullptr;  ///< The element whose indices are all 0.
  DType dtype = DType::float64;
  bool writable = false;
  bool swapped = false;  ///< The elements have non-native byte order.
  Dims shape;
  Dims strides;  ///< In bytes.

  View() = default;
  View(void* data, DType dtype, const Dims& shape, const Dims& strides)
      : data(data), dtype(dtype), writable(true), shape(shape), strides(strides) {}
  View(const void* data, DType dtype, const Dims& shape, const Dims& strides)
      : data(const_cast<void*>(data)), dtype(dtype), shape(shape), strides(strides) {}

  /// A C-ordered array.
  template <Element T>
  View(T* data, const Dims& shape) : View(data, dtype_of<T>(), shape, c_strides(shape, dtype_of<T>())) {}

  /// A `std::vector`, `std::array`, `std::span` or other contiguous range, as a 1-D array.
  template <detail::Contiguous Range>
  View(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload)
      : View(range.data(), {static_cast<std::int64_t>(range.size())}) {}

  /// An Eigen array or matrix: 1-D for a vector type, otherwise 2-D.
  template <detail::Strided Matrix>
  View(Matrix&& matrix)  // NOLINT(bugprone-forwarding-reference-overload)
      : View(matrix.data(), {matrix.rows(), matrix.cols()}) {
    strides = {matrix.rowStride() * size_of(dtype), matrix.colStride() * size_of(dtype)};
    if constexpr (std::remove_cvref_t<Matrix>::IsVectorAtCompileTime) {
      shape = {matrix.size()};
      strides = {matrix.innerStride() * size_of(dtype)};
    }
  }

#ifdef __cpp_lib_mdspan
  /// A `std::mdspan` with the default accessor and any strided layout.
  template <Element T, class Extents, class Layout>
    requires(Extents::rank() <= Dims::capacity && Layout::template mapping<Extents>::is_always_strided())
  View(const std::mdspan<T, Extents, Layout>& array) : View(array.data_handle(), dtype_of<T>(), {}, {}) {
    if constexpr (Extents::rank() > 0) {
      for (std::size_t axis = 0; axis < Extents::rank(); ++axis) {
        shape.push_back(static_cast<std::int64_t>(array.extent(axis)));
        strides.push_back(static_cast<std::int64_t>(array.stride(axis)) * size_of(dtype));
      }
    }
    // A user-defined layout need not map the first element to offset 0.
    constexpr std::array<typename Extents::index_type, Extents::rank()> first_indices{};
    if (!array.empty()) data = const_cast<std::remove_cv_t<T>*>(&array[first_indices]);
  }
#endif

  /// Whether it is default-constructed. Among the outputs of `Kernel::bind`, such a view is an omitted one.
  [[nodiscard]] bool is_omitted() const { return data == nullptr && !writable && shape.empty(); }

  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return shape.product(); }
};

/// An array with shared ownership of its memory. The elements are contiguous, in the axis order that
/// `strides` gives.
class FUSEWISE_API Array : public View {
 public:
  Array() = default;
  Array(const View& view, std::shared_ptr<void> owner) : View(view), owner_(std::move(owner)) {}
  /// Uninitialised memory from fusewise's pool, C-ordered or with the given dense strides.
  Array(DType dtype, const Dims& shape) : Array(dtype, shape, c_strides(shape, dtype)) {}
  Array(DType dtype, const Dims& shape, const Dims& strides);

  /// The elements in memory order. Throws unless `T` is the array's type.
  template <Element T>
  [[nodiscard]] std::span<T> values() const {
    require_dtype(dtype_of<T>());
    return {static_cast<T*>(data), static_cast<std::size_t>(size())};
  }

  [[nodiscard]] const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  void require_dtype(DType expected) const;

  std::shared_ptr<void> owner_;
};

/// The value of a formula's input: an array, or a number, which is a weak scalar as in NumPy 2.
class Argument {
 public:
  Argument() = default;

  template <class T>
    requires std::is_constructible_v<View, T>
  Argument(T&& array) : view_(std::forward<T>(array)) {}  // NOLINT(bugprone-forwarding-reference-overload)

  template <detail::WeakNumber T>
  Argument(T number) : is_number_(true), is_weak_(true) {
    if constexpr (std::is_same_v<T, bool>) {
      store_number(number);
    } else if constexpr (!std::is_integral_v<T>) {
      store_number(static_cast<double>(number));
    } else if (number > 0 && static_cast<std::uint64_t>(number) > INT64_MAX) {
      store_number(static_cast<std::uint64_t>(number));
    } else {
      store_number(static_cast<std::int64_t>(number));
    }
  }

  /// A weak complex number, like Python's `complex`.
  template <detail::ComplexElement T>
  Argument(const T& number) : is_number_(true), is_weak_(true) {
    const std::array<double, 2> components{number.real(), number.imag()};
    view_.dtype = DType::complex128;
    std::memcpy(bits_.data(), components.data(), sizeof components);
  }

  /// A duration or a time point, which keeps its unit.
  template <detail::TemporalElement T>
  Argument(T time) : is_number_(true) {
    store_number(time);
  }

  /// A scalar with a fixed dtype, like a NumPy scalar. `bytes` is copied.
  static Argument scalar(DType dtype, const void* bytes) {
    Argument argument;
    argument.is_number_ = true;
    argument.view_.dtype = dtype;
    std::memcpy(argument.bits_.data(), bytes, static_cast<std::size_t>(size_of(dtype)));
    return argument;
  }

  /// Allows the call to reuse the memory of `array` for a result or a temporary. Such a result does not own
  /// that memory.
  static Argument donate(const View& array) {
    Argument argument(array);
    argument.is_donated_ = true;
    return argument;
  }

  /// The dtype and layout. For the elements, use `data()`: a number is stored in the argument itself.
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] const void* data() const {
    return is_number_ ? static_cast<const void*>(bits_.data()) : view_.data;
  }
  [[nodiscard]] bool is_number() const { return is_number_; }
  [[nodiscard]] bool weak() const { return is_weak_; }
  [[nodiscard]] bool donated() const { return is_donated_; }

 private:
  template <class T>
  void store_number(T number) {
    view_.dtype = dtype_of<T>();
    std::memcpy(bits_.data(), &number, sizeof number);
  }

  std::array<std::uint64_t, 2> bits_{};
  bool is_number_ = false;
  bool is_weak_ = false;
  bool is_donated_ = false;
  View view_;
};

}  // namespace fw
