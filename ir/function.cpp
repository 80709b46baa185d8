#include "ir/function.hpp"

namespace fw::ir {

void throw_internal_error(const std::string& message) {
  throw Error(Error::Kind::internal,
              "internal error in fusewise (please report it, with the formula): " + message);
}

}  // namespace fw::ir
