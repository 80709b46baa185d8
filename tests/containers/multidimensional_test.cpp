// std::mdspan as an operand, and subscripts with several keys on fw::Expr.
#include <gmock/gmock.h>

#include <array>
#include <mdspan>
#include <vector>

#include "fusewise/fusewise.hpp"

namespace {

using testing::ElementsAre;
using Extents = std::dextents<int, 2>;

/// Row-major, starting at the second element.
template <bool is_strided>
struct OffsetLayout {
  template <class E>
  struct mapping : std::layout_right::mapping<E> {  // NOLINT(readability-identifier-naming)
    using Base = std::layout_right::mapping<E>;
    using Base::Base;
    using layout_type = OffsetLayout;
    int operator()(int row, int column) const { return Base::operator()(row, column) + 1; }
    [[nodiscard]] int required_span_size() const { return Base::required_span_size() + 1; }
    static constexpr bool is_always_strided() { return is_strided; }
  };
};

struct NegatingAccessor : std::default_accessor<int> {
  using reference = int;
  static int access(const int* data, std::size_t offset) { return -data[offset]; }
};

static_assert(!std::is_constructible_v<fw::View, std::mdspan<int, Extents, OffsetLayout<false>>>);
static_assert(
    !std::is_constructible_v<fw::View, std::mdspan<int, Extents, std::layout_right, NegatingAccessor>>);

TEST(Mdspan, BindsWithoutCopyingInEitherLayout) {
  const std::array input{1, 2, 3, 4, 5, 6};
  std::array<int, 6> output{};
  const std::mdspan rows(input.data(), 2, 3);
  const std::mdspan<int, std::extents<int, 2, 3>, std::layout_left> columns(output.data());
  EXPECT_EQ(fw::Argument(rows).data(), input.data());
  fw::compile("10 * a").run({rows}, {columns});
  EXPECT_THAT(output, ElementsAre(10, 40, 20, 50, 30, 60));
  EXPECT_THROW(fw::compile("10 * a").run({columns}, {rows}), fw::Error);
}

TEST(Mdspan, KeepsItsStrides) {
  std::array values{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const std::mdspan corners(values.data(), std::layout_stride::mapping(Extents(2, 2), std::array{6, 2}));
  fw::compile("-a.T").run({corners}, {corners});
  EXPECT_THAT(values, ElementsAre(-1, 2, -7, 4, 5, 6, -3, 8, -9));
}

TEST(Mdspan, StartsAtTheOffsetOfItsLayout) {
  const std::array values{100, 1, 2, 3, 4};
  const std::mdspan<const int, Extents, OffsetLayout<true>> matrix(values.data(), 2, 2);
  EXPECT_THAT(fw::compile("a + 0")(matrix).front().values<int>(), ElementsAre(1, 2, 3, 4));
}

TEST(Mdspan, SupportsRankZeroAndEmptyExtents) {
  double total = 7;
  const std::mdspan<double, std::extents<int>> scalar(&total);
  const std::mdspan<double, Extents> empty(nullptr, 0, 3);
  fw::compile("sum(a) + b + 1").run({empty, scalar}, {scalar});
  EXPECT_EQ(total, 8);
}

TEST(ExprSubscript, TakesOneKeyForEachAxis) {
  const std::array values{1, 2, 3, 4, 5, 6};
  const fw::Expr x = fw::input("x");
  const std::vector<fw::Array> results =
      fw::compile({x[1, 2], x[fw::slice(), 1], x(fw::slice(), 1), x[fw::newaxis, fw::ellipsis(), 0], x[1]})(
          std::mdspan(values.data(), 2, 3));
  EXPECT_THAT(results[0].values<int>(), ElementsAre(6));
  EXPECT_THAT(results[1].values<int>(), ElementsAre(2, 5));
  EXPECT_THAT(results[2].values<int>(), ElementsAre(2, 5));
  EXPECT_THAT(results[3].shape, ElementsAre(1, 2));
  EXPECT_THAT(results[3].values<int>(), ElementsAre(1, 4));
  EXPECT_THAT(results[4].values<int>(), ElementsAre(4, 5, 6));
}

}  // namespace
