#include "cli/npy.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <optional>
#include <utility>

namespace fw::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t version_end = magic.size() + 2;

[[noreturn]] void throw_format_error(const std::string& cause) { throw Error(Error::Kind::io, cause); }

char get_kind_code(detail::DTypeKind kind) {
  switch (kind) {
    case detail::DTypeKind::boolean: return 'b';
    case detail::DTypeKind::signed_integer: return 'i';
    case detail::DTypeKind::unsigned_integer: return 'u';
    case detail::DTypeKind::real: return 'f';
    case detail::DTypeKind::brain_float: return 'V';  // as ml_dtypes writes it
    case detail::DTypeKind::complex: return 'c';
    case detail::DTypeKind::datetime: return 'M';
    case detail::DTypeKind::timedelta: return 'm';
  }
  std::unreachable();
}

/// Returns NumPy's type string without the byte order, such as "f8" or "M8[ns]".
std::string format_type_code(DType dtype) {
  const std::string_view name = name_of(dtype);
  return std::format("{}{}{}", get_kind_code(detail::get_dtype_info(dtype).kind), size_of(dtype),
                     name.contains('[') ? name.substr(name.find('[')) : "");
}

/// Reads the header's text, which is a Python dict.
class DictParser {
 public:
  explicit DictParser(std::string_view text) : remaining_text_(text) {}

  NpyHeader parse_header() {
    expect_token("{");
    while (!accept_token("}")) {
      parse_entry();
      if (!accept_token(",") && !is_next_token("}")) throw_syntax_error("',' or '}'");
    }
    skip_space();
    if (!remaining_text_.empty()) throw_syntax_error("the end of the header");
    if (!descr_ || !fortran_order_ || !shape_)
      throw_format_error("the header lacks one of 'descr', 'fortran_order' and 'shape'");
    return make_header();
  }

 private:
  void parse_entry() {
    const std::string_view key = parse_string();
    expect_token(":");
    if (key == "descr") {
      if (is_next_token("["))
        throw Error(Error::Kind::unsupported, "its dtype is structured; save each field on its own");
      descr_ = parse_string();
    } else if (key == "fortran_order") {
      fortran_order_ = accept_token("True");
      if (!*fortran_order_) expect_token("False");
    } else if (key == "shape") {
      parse_shape();
    } else {
      throw_syntax_error("only the keys 'descr', 'fortran_order' and 'shape'");
    }
  }

  std::string_view parse_string() {
    const std::string_view quote = is_next_token("\"") ? "\"" : "'";
    expect_token(quote);
    const std::size_t end = remaining_text_.find(quote);
    if (end == std::string_view::npos) throw_syntax_error("a closing quote");
    const std::string_view text = remaining_text_.substr(0, end);
    remaining_text_.remove_prefix(end + 1);
    return text;
  }

  void parse_shape() {
    shape_.emplace();
    expect_token("(");
    while (!accept_token(")")) {
      std::int64_t extent = 0;
      const auto [end, error] =
          std::from_chars(remaining_text_.data(), remaining_text_.data() + remaining_text_.size(), extent);
      if (error != std::errc() || extent < 0) throw_syntax_error("an extent from 0 to 2**63 - 1");
      remaining_text_.remove_prefix(end - remaining_text_.data());
      accept_token("L");  // Python 2's suffix for long integers.
      shape_->push_back(extent);
      if (!accept_token(",") && !is_next_token(")")) throw_syntax_error("',' or ')'");
    }
  }

  [[nodiscard]] NpyHeader make_header() const {
    std::string_view code = *descr_;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    // NumPy writes raw bytes as "|V2", and only ml_dtypes gives them a byte order.
    for (const detail::DTypeInfo& info : detail::dtype_table) {
      if (code == format_type_code(info.dtype) && *descr_ != "|V2")
        return {info.dtype, descr_->starts_with('>') && info.bytes > 1, *fortran_order_, *shape_};
    }
    throw Error(Error::Kind::unsupported,
                std::format("its dtype is {:?}; fusewise takes bool, integers, floats, complex numbers, "
                            "datetime64 and timedelta64",
                            descr_->substr(0, 20)));
  }

  void skip_space() {
    remaining_text_.remove_prefix(
        std::min(remaining_text_.find_first_not_of(" \t\r\n"), remaining_text_.size()));
  }

  bool is_next_token(std::string_view token) {
    skip_space();
    return remaining_text_.starts_with(token);
  }

  bool accept_token(std::string_view token) {
    if (!is_next_token(token)) return false;
    remaining_text_.remove_prefix(token.size());
    return true;
  }

  void expect_token(std::string_view token) {
    if (!accept_token(token)) throw_syntax_error(std::string(token));
  }

  [[noreturn]] static void throw_syntax_error(const std::string& expected) {
    throw_format_error("the header is damaged: expected " + expected);
  }

  std::string_view remaining_text_;
  std::optional<std::string_view> descr_;
  std::optional<bool> fortran_order_;
  std::optional<Dims> shape_;
};

void require_bytes(std::string_view file, std::size_t required_bytes, std::string_view part) {
  if (file.size() < required_bytes) {
    throw_format_error(std::format("the file is truncated: it has {} bytes, and its {} needs {}", file.size(),
                                   part, required_bytes));
  }
}

/// Whether `array` is contiguous in Fortran order, if `fortran_order` is set, or otherwise in C order.
bool is_contiguous(const View& array, bool fortran_order) {
  const Dims dense = NpyHeader{array.dtype, false, fortran_order, array.shape}.make_view(nullptr).strides;
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (array.shape[axis] > 1 && array.strides[axis] != dense[axis]) return array.size() == 0;
  }
  return true;
}

}  // namespace

std::size_t NpyHeader::get_data_bytes() const {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(shape.product(), size_of(dtype), &bytes)) {
    throw Error(Error::Kind::limit, "an array has fewer than 2**63 bytes");
  }
  return static_cast<std::size_t>(bytes);
}

View NpyHeader::make_view(const void* data) const {
  Dims extents = shape;
  if (fortran_order) std::ranges::reverse(extents);
  View array(data, dtype, shape, c_strides(extents, dtype));
  if (fortran_order) std::ranges::reverse(array.strides);
  array.swapped = swapped;
  return array;
}

View parse_npy(std::string_view file) {
  if (file.starts_with("PK"))
    throw_format_error("it is a zip archive such as .npz, not a .npy file; unzip it first");
  if (!magic.starts_with(file.substr(0, magic.size()))) throw_format_error("it is not a .npy file");
  require_bytes(file, version_end, "header");
  const int major = static_cast<unsigned char>(file[magic.size()]);
  const int minor = static_cast<unsigned char>(file[magic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0)
    throw_format_error(std::format("version {}.{} of .npy is unknown", major, minor));

  const std::size_t length_bytes = major == 1 ? 2 : 4;
  const std::size_t text_begin = version_end + length_bytes;
  require_bytes(file, text_begin, "header");
  std::uint32_t length = 0;  // Little-endian, like the machine.
  std::memcpy(&length, file.data() + version_end, length_bytes);
  const std::size_t data_begin = text_begin + length;
  require_bytes(file, data_begin, "header");

  const NpyHeader header = DictParser(file.substr(text_begin, length)).parse_header();
  require_bytes(file, data_begin + header.get_data_bytes(), "array");
  return header.make_view(file.data() + data_begin);
}

NpyHeader make_npy_header(const View& array) {
  return {array.dtype, false, !is_contiguous(array, false) && is_contiguous(array, true), array.shape};
}

std::string format_npy_header(const NpyHeader& header) {
  const Dims& shape = header.shape;
  std::string extents;
  for (const std::int64_t extent : shape) extents += std::format("{}{}", extents.empty() ? "" : ", ", extent);
  const char order = size_of(header.dtype) == 1 ? '|' : header.swapped ? '>' : '<';
  std::string text = std::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", order,
                                 format_type_code(header.dtype), header.fortran_order ? "True" : "False",
                                 extents, shape.size() == 1 ? "," : "");
  // NumPy pads the header so that the outermost extent can grow in place.
  constexpr std::size_t max_extent_digits = 21;
  if (!shape.empty())
    text.append(max_extent_digits - std::to_string(header.fortran_order ? shape.back() : shape[0]).size(),
                ' ');
  constexpr std::size_t alignment = 64;
  text.append(alignment - (version_end + 2 + text.size() + 1) % alignment, ' ');
  text += '\n';
  // 32 axes always fit version 1, whose length has 16 bits.
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() & 0xff) +
         static_cast<char>(text.size() >> 8) + text;
}

}  // namespace fw::cli
