#include "cli/npy.hpp"

#include <gmock/gmock.h>

#include <random>
#include <string>

namespace fw::cli {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string make_npy_file(const std::string& dict, std::size_t data_bytes = 48) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dict.size()) + '\0' + dict +
         std::string(data_bytes, 'x');
}

std::string make_npy_file(const std::string& descr, const std::string& shape) {
  return make_npy_file("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}");
}

TEST(Npy, ParsesHeadersFromOtherWriters) {
  const std::string file = make_npy_file(R"({"shape":(2L,3L,),"fortran_order":True ,"descr":">f8"})");
  const View array = parse_npy(file);
  EXPECT_EQ(array.dtype, DType::float64);
  EXPECT_TRUE(array.swapped);
  EXPECT_EQ(array.shape, (Dims{2, 3}));
  EXPECT_EQ(array.strides, (Dims{8, 16}));
  EXPECT_EQ(array.data, file.data() + file.size() - 48);
}

TEST(Npy, ErrorsDescribeTheDefect) {
  const std::pair<std::string, std::string> cases[] = {
      {"1,2,3\n4,5,6\n", "not a .npy file"},
      {"PK\3\4", ".npz"},
      {std::string("\x93NUMPY\4\0", 8), "version 4.0"},
      {make_npy_file("{'descr': '<f8', 'shape': ()}"), "lacks"},
      {make_npy_file("'<c32'", "()"), "<c32"},
      {make_npy_file("'|V2'", "()"), "V2"},
      {make_npy_file("'|O'", "()"), "|O"},
      {make_npy_file("[('a', '<f8')]", "()"), "structured"},
      {make_npy_file("'<f8'", "(-1,)"), "extent"},
      {make_npy_file("'<f8'", "(99999999999999999999,)"), "extent"},
      {make_npy_file("'<f8'", "(2 3)"), "damaged"},
      {make_npy_file("'<f8'", "(7,)"), "truncated"},
      {make_npy_file("'<f8'", "(4294967296, 4294967296)"), "2**63"},
      {make_npy_file("'<f8'", "(2305843009213693952,)"), "2**63"},
  };
  for (const auto& test_case : cases) {
    EXPECT_THAT([&] { parse_npy(test_case.first); }, ThrowsMessage<Error>(HasSubstr(test_case.second)));
  }
}

TEST(Npy, EveryPrefixIsReportedAsTruncated) {
  const std::string file = format_npy_header({DType::int16, false, false, {3}}) + "abcdef";
  EXPECT_EQ(parse_npy(file).shape, Dims{3});
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_THAT([&] { parse_npy(file.substr(0, size)); }, ThrowsMessage<Error>(HasSubstr("truncated")));
  }
}

TEST(Npy, CorruptFileIsRejectedOrParsedWithinBounds) {
  std::mt19937 random(1);
  const std::string valid_file = make_npy_file("'<i2'", "(4, 6)");
  int accepted_count = 0;
  for (int iteration = 0; iteration < 20'000; ++iteration) {
    std::string file = valid_file;
    file[random() % (file.size() - 48)] = static_cast<char>(random() % 128);
    try {
      const View array = parse_npy(file);
      ASSERT_LE(static_cast<const char*>(array.data) + array.size() * size_of(array.dtype),
                file.data() + file.size());
      ++accepted_count;
    } catch (const Error& error) {
      ASSERT_NE(error.kind(), Error::Kind::internal);
    }
  }
  EXPECT_GT(accepted_count, 0);
}

}  // namespace
}  // namespace fw::cli
