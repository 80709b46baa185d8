// Columns from and to the structures of Arrow's C data interface.
#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <string_view>
#include <utility>

#include "api/arrow/bitmaps.hpp"
#include "api/arrow/formats.hpp"
#include "fusewise/arrow.hpp"

namespace fw::arrow {
namespace {

struct ArrowFormat {
  const char* text;
  DType dtype;
};

/// A result gets the first row of its dtype.
constexpr auto arrow_formats = std::to_array<ArrowFormat>({
    {"b", DType::boolean},
    {"c", DType::int8},
    {"s", DType::int16},
    {"i", DType::int32},
    {"l", DType::int64},
    {"C", DType::uint8},
    {"S", DType::uint16},
    {"I", DType::uint32},
    {"L", DType::uint64},
    {"e", DType::float16},
    {"f", DType::float32},
    {"g", DType::float64},
    {"tss:", DType::datetime64_s},
    {"tsm:", DType::datetime64_ms},
    {"tsu:", DType::datetime64_us},
    {"tsn:", DType::datetime64_ns},
    {"tdD", DType::datetime64_D},
    {"tdm", DType::datetime64_ms},
    {"tDs", DType::timedelta64_s},
    {"tDm", DType::timedelta64_ms},
    {"tDu", DType::timedelta64_us},
    {"tDn", DType::timedelta64_ns},
});

/// `metadata` is null, or a count of pairs followed by their keys and values, each after its length.
bool is_extension_type(const char* metadata) {
  const auto read_length = [&] {
    std::int32_t length = 0;
    std::memcpy(&length, std::exchange(metadata, metadata + sizeof length), sizeof length);
    return length;
  };
  for (std::int32_t pair_count = metadata != nullptr ? read_length() : 0; pair_count > 0; --pair_count) {
    const std::int32_t key_length = read_length();
    if (std::string_view(std::exchange(metadata, metadata + key_length), key_length) ==
        "ARROW:extension:name")
      return true;
    const std::int32_t value_length = read_length();
    metadata += value_length;
  }
  return false;
}

DType convert_schema(const ArrowSchema& schema) {
  if (schema.release == nullptr || schema.format == nullptr)
    throw Error(Error::Kind::value, "an ArrowSchema is released");
  const std::string_view text = schema.format;
  const auto* format = std::ranges::find(arrow_formats, text, &ArrowFormat::text);
  const bool is_extension = is_extension_type(schema.metadata);
  if (format != arrow_formats.end() && schema.dictionary == nullptr && !is_extension) return format->dtype;
  throw Error(Error::Kind::type,
              std::format("the Arrow {}format {:?} is not supported; fusewise takes bool, integers, floats, "
                          "dates, durations and timestamps without a time zone",
                          is_extension                   ? "extension type with the "
                          : schema.dictionary != nullptr ? "dictionary with the index "
                                                         : "",
                          text.substr(0, 60)));
}

/// Owns a structure of the C data interface.
template <class Structure>
struct ReleasedOnExit : Structure {
  ReleasedOnExit() : Structure{} {}
  ReleasedOnExit(const ReleasedOnExit&) = delete;
  ReleasedOnExit& operator=(const ReleasedOnExit&) = delete;
  ~ReleasedOnExit() {
    if (this->release != nullptr) this->release(this);
  }
};

void append_chunk(Column& column, ArrowArray& array) {
  if (array.release == nullptr || array.n_buffers != 2 || array.buffers == nullptr || array.length < 0 ||
      array.offset < 0 || (array.length > 0 && array.buffers[1] == nullptr) ||
      (array.null_count > 0 && array.buffers[0] == nullptr)) {
    throw Error(Error::Kind::value, "an ArrowArray is released, or lacks the layout of a primitive type");
  }
  const auto* validity = static_cast<const std::uint8_t*>(array.buffers[0]);
  // A negative count is unknown.
  const bool has_nulls = array.null_count > 0 || (array.null_count < 0 && validity != nullptr &&
                                                  has_zero_bit(validity, array.offset, array.length));
  const auto owner = std::make_shared<ReleasedOnExit<ArrowArray>>();
  column.chunks.push_back(
      {array.buffers[1], has_nulls ? validity : nullptr, array.offset, array.length, owner});
  static_cast<ArrowArray&>(*owner) = array;
  array.release = nullptr;
}

struct ExportedChunk {
  std::array<const void*, 2> buffers;
  std::shared_ptr<const void> owner;
};

}  // namespace

const char* find_format(DType dtype) {
  const auto* format = std::ranges::find(arrow_formats, dtype, &ArrowFormat::dtype);
  return format != arrow_formats.end() ? format->text : nullptr;
}

Column import_column(const ArrowSchema& schema, ArrowArray& array) {
  Column column{convert_schema(schema)};
  append_chunk(column, array);
  return column;
}

Column import_column(ArrowArrayStream& stream) {
  if (stream.release == nullptr) throw Error(Error::Kind::value, "an ArrowArrayStream is released");
  const auto check_status = [&](int status) {
    if (status == 0) return;
    const char* message = stream.get_last_error(&stream);
    throw Error(Error::Kind::io, std::format("an Arrow stream failed with error {}: {}", status,
                                             message != nullptr ? message : ""));
  };
  ReleasedOnExit<ArrowSchema> schema;
  check_status(stream.get_schema(&stream, &schema));
  Column column{convert_schema(schema)};
  while (true) {
    ReleasedOnExit<ArrowArray> array;
    check_status(stream.get_next(&stream, &array));
    if (array.release == nullptr) return column;
    append_chunk(column, array);
  }
}

void export_column(const Column& column, ArrowSchema& schema, ArrowArray& array) {
  const char* format = find_format(column.dtype);
  if (format == nullptr || column.chunks.size() != 1)
    throw Error(Error::Kind::value, "export_column needs a column with one chunk and a dtype that Arrow has");
  const Chunk& chunk = column.chunks.front();
  auto* exported = new ExportedChunk{{chunk.validity, chunk.values}, chunk.owner};
  schema = {.format = format, .name = "", .flags = ARROW_FLAG_NULLABLE, .release = [](ArrowSchema* released) {
              released->release = nullptr;
            }};
  const auto release_array = [](ArrowArray* released) {
    delete static_cast<ExportedChunk*>(released->private_data);
    released->release = nullptr;
  };
  array = {.length = chunk.length,
           .null_count = chunk.validity != nullptr ? -1 : 0,
           .offset = chunk.offset,
           .n_buffers = 2,
           .buffers = exported->buffers.data(),
           .release = release_array,
           .private_data = exported};
}

}  // namespace fw::arrow
