#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#define FUSEWISE_API __attribute__((visibility("default")))

namespace fw {

/// The type of every exception that fusewise throws. `what()` gives the cause and, if there is a source
/// location, the source line with a caret under that location.
class FUSEWISE_API Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    syntax,    ///< The text is not a formula of the language.
    type,      ///< An operation does not support these dtypes, or the arguments do not match the inputs.
    value,     ///< Shapes that do not broadcast, a negative integer power, a loop that exceeds `max_turns`.
    index,     ///< An index out of range.
    axis,      ///< An axis that the array does not have.
    overflow,  ///< A weak scalar that is out of range for the dtype it is converted to.
    limit,     ///< Input that exceeds a documented limit.
    unsupported,    ///< A CPU or an array that fusewise does not support.
    io,             ///< A file that cannot be read or written.
    memory,         ///< A failed allocation.
    cancelled,      ///< The caller cancelled the call.
    internal,       ///< A bug in fusewise.
    zero_division,  ///< A division of weak scalars by zero.
  };

  Error(Kind kind, const std::string& message, int line = 0, int column = 0)
      : std::runtime_error(message), kind_(kind), line_(line), column_(column) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  /// The 1-based source location in the formula, or 0 if the error has none.
  [[nodiscard]] int line() const noexcept { return line_; }
  [[nodiscard]] int column() const noexcept { return column_; }

 private:
  Kind kind_;
  int line_;
  int column_;
};

}  // namespace fw
