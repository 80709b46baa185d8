// Every byte sequence is either rejected, or parsed into an array within its bounds.
#include "cli/npy.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  fw::View array;
  try {
    array = fw::cli::parse_npy({data, size});
  } catch (const fw::Error&) {
    return 0;
  }
  const char* first = static_cast<const char*>(array.data);
  if (first < data || array.size() * fw::size_of(array.dtype) > data + size - first) std::abort();
  return 0;
}
