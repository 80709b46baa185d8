// Every text is either rejected, or parsed into a function that round-trips through the printer and parser.
#include <cstdlib>

#include "ir/text.hpp"
#include "ir/verifier.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  std::string text;
  try {
    const fw::ir::Function function = fw::ir::parse({data, size});
    fw::ir::verify(function, "parse");
    text = fw::ir::print(function);
  } catch (const fw::Error&) {
    return 0;
  }
  if (fw::ir::print(fw::ir::parse(text)) != text) std::abort();
  return 0;
}
