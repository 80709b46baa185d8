#include <gmock/gmock.h>

#include <Eigen/Core>
#include <span>
#include <vector>

#include "fusewise/fusewise.hpp"

namespace {

using testing::ElementsAre;

TEST(Containers, VectorsAndSpansBindWithoutCopying) {
  std::vector<int> values{1, 2, 3, 4};
  const std::span<int> tail = std::span(values).subspan(2);
  EXPECT_EQ(fw::Argument(values).data(), values.data());
  EXPECT_EQ(fw::Argument(tail).data(), &values[2]);
  fw::compile("10 * a").run({std::span<const int>(values).first(2)}, {tail});
  EXPECT_THAT(values, ElementsAre(1, 2, 10, 20));
}

TEST(Containers, ConstDataIsRejectedAsOutput) {
  const std::vector<int> values{1, 2};
  EXPECT_THROW(fw::compile("a + 1").run({values}, {values}), fw::Error);
}

TEST(Containers, EigenBindsWithoutCopyingInEitherStorageOrder) {
  Eigen::ArrayXXd columns(2, 3);
  columns << 1, 2, 3, 4, 5, 6;
  const Eigen::Matrix<double, 2, 3, Eigen::RowMajor> rows = 10 * columns.matrix();
  const Eigen::Array3d offsets(100, 200, 300);
  EXPECT_EQ(fw::Argument(columns).data(), columns.data());
  EXPECT_EQ(fw::Argument(rows).data(), rows.data());
  fw::compile("a + b + c").run({columns, rows, offsets}, {columns});
  EXPECT_THAT(std::span(columns.data(), 6), ElementsAre(111, 144, 222, 255, 333, 366));
}

TEST(Containers, EigenBlocksKeepTheirStrides) {
  Eigen::Matrix3f matrix;
  matrix << 1, 2, 3, 4, 5, 6, 7, 8, 9;
  fw::compile("sum(a, axis=0)").run({matrix.topRows(2)}, {matrix.row(2)});
  EXPECT_THAT(std::span(matrix.data(), 9), ElementsAre(1, 4, 5, 2, 5, 7, 3, 6, 9));
}

}  // namespace
