#pragma once

#include <gmock/gmock.h>

#include <numeric>
#include <string>
#include <vector>

#include "fusewise/fusewise.hpp"

namespace fw {

/// `first`, `first + 1`, ...
template <class T>
std::vector<T> make_sequence(std::size_t count, T first = 0) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class T>
std::vector<T> to_vector(const Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

inline auto throws_error(Error::Kind kind, const std::string& text) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, kind),
                                               testing::Property(&Error::what, testing::HasSubstr(text))));
}

inline int get_rewrite_count(const Report& report, std::string_view pass) {
  for (const auto& [name, count] : report.rewrites()) {
    if (name == pass) return count;
  }
  ADD_FAILURE() << "no pass " << pass;
  return 0;
}

/// Restores the default thread count and cache limits after each test.
class Settings : public testing::Test {
 protected:
  void TearDown() override {
    set_threads(0);
    set_cache_limits({});
  }
};

}  // namespace fw
