#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/emitter.hpp"

namespace fw::frontend {

namespace trait {
// The namespaces that contain the function.
inline constexpr unsigned numpy = 1;    // unqualified, or after `np.`
inline constexpr unsigned builtin = 2;  // unqualified; shadows NumPy's function
inline constexpr unsigned math = 4;     // after `math.`
inline constexpr unsigned special = 8;  // after `scipy.special.`
inline constexpr unsigned method = 16;
inline constexpr unsigned attribute = 32;
// Calling convention.
inline constexpr unsigned casts = 64;                 // the last parameter is a dtype to cast the others to
inline constexpr unsigned returns_pair = 128;         // the result is a tuple of two
inline constexpr unsigned aliases_argument = 256;     // NumPy's result shares its first argument's memory
inline constexpr unsigned shape_dependent = 512;      // it is not elementwise, or it reads a shape
inline constexpr unsigned primitive = 1024;           // the variant is the opcode for float operands
inline constexpr unsigned updates_argument = 16384;   // `build` returns the new value of argument 0
inline constexpr unsigned returns_triple = 1U << 24;  // the result is a tuple of three
inline constexpr unsigned accepts_masked = 1U << 20;  // `build` gets masked arguments uncompacted
// Behaviour on pandas and xarray arguments.
inline constexpr unsigned drops_labels = 2048;  // elementwise, but NumPy returns an unlabelled array
inline constexpr unsigned reduction = 4096;     // NumPy calls their method, which skips NaN
// The type of a result of rank 0.
inline constexpr unsigned returns_ndarray = 8192;  // a 0-d array, and not a scalar
}  // namespace trait

/// A call of a table function, none of whose arguments is unknown.
struct Invocation {
  Emitter& emitter;
  std::string_view name;
  std::uint8_t variant;
  std::span<const Value> arguments;  ///< One for each parameter.
  Prefix prefix = Prefix::numpy;
  const Call* call = nullptr;

  const Value& operator[](std::size_t index) const { return arguments[index]; }
  template <class Enum>
  [[nodiscard]] Enum get_variant() const {
    return static_cast<Enum>(variant);
  }

  /// Returns the argument of the parameter `parameter_name`, or `None` if there is no such parameter.
  [[nodiscard]] Value find_argument(std::string_view parameter_name) const;
  /// Distinguishes an omitted argument from an explicit `None`.
  [[nodiscard]] bool is_omitted(std::size_t index) const;
  /// Returns argument `index` as a number or an array. A list is stacked.
  [[nodiscard]] Value get_numeric(std::size_t index) const;
  /// Calls `get_numeric`, and rejects a predicated value, as a reduction or a view requires.
  [[nodiscard]] Value get_unpredicated(std::size_t index) const;
  [[nodiscard]] std::optional<DType> get_dtype_argument(std::size_t index) const;
  [[nodiscard]] std::string_view get_string(std::size_t index, std::string_view default_value) const;
  [[nodiscard]] bool get_flag(std::size_t index) const;
  [[nodiscard]] std::int64_t get_integer(std::size_t index, std::int64_t default_value) const;
  [[noreturn]] void reject_dtype(DType dtype) const;
};

/// A row of the function table.
struct Function {
  /// An opcode or an enumerator that distinguishes the functions that share one `build` callback.
  struct Variant {
    std::uint8_t value = 0;
    constexpr Variant() = default;
    template <class Enum>
    constexpr Variant(Enum code) : value(static_cast<std::uint8_t>(code)) {}
  };

  std::string_view names;       ///< Separated by spaces.
  std::string_view parameters;  ///< In `def` syntax. An omitted argument is passed as `None`.
  unsigned traits;
  Value (*build)(const Invocation&);
  Variant variant;
  std::string_view summary;
};

inline constexpr std::string_view one_operand = "x, *, dtype=None";
inline constexpr std::string_view two_operands = "x1, x2, *, dtype=None";
/// The traits of a function whose parameters are `one_operand` or `two_operands`.
inline constexpr unsigned ufunc = trait::numpy | trait::casts;

struct Section {
  std::string_view title;
  std::span<const Function> functions;
};

// The sections of the function table, defined under functions/.
Section get_arithmetic_section();
Section get_logic_section();
Section get_math_section();
Section get_statistics_section();
Section get_float_section();
Section get_selection_section();
Section get_reduction_section();
Section get_shape_section();
Section get_joining_section();
Section get_padding_section();
Section get_grid_section();
Section get_window_section();
Section get_difference_section();
Section get_vector_section();
Section get_gather_section();
Section get_scan_section();
Section get_scatter_section();
Section get_contraction_section();
Section get_mask_section();
Section get_ufunc_method_section();
Section get_update_section();
Section get_creation_section();
Section get_python_section();
Section get_date_section();
Section get_null_section();

std::vector<Section> get_function_table();
std::vector<std::string_view> get_function_names(const Function& function);
/// Whether `name` is one of `names`, which are separated by spaces.
bool is_name_in(std::string_view name, std::string_view names);
std::vector<Parameter> parse_parameter_list(const Function& function);

const Function* find_function(Prefix prefix, std::string_view name);
/// Returns the error message for a function that is not in the table, with a suggested replacement.
std::string describe_unknown_function(Prefix prefix, std::string_view name);

Value emit_call(Emitter& emitter, const Call& call, std::vector<Value> arguments);

struct KeywordArgument {
  std::string_view name;
  Value value;
};

/// Calls NumPy's function `name`, with `None` for the parameters that get no argument.
Value emit_named_call(Emitter& emitter, std::string_view name, std::vector<Value> arguments,
                      std::span<const KeywordArgument> keywords = {});

}  // namespace fw::frontend
