#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace fw::cli {

/// The bytes of a file, with the owner of their memory.
struct FileContents {
  std::string_view bytes;
  std::shared_ptr<void> owner;
};

/// Maps a regular file. Any other file, such as a pipe, is read until its end or until `max_bytes` is
/// exceeded.
FileContents read_file(const std::string& path, std::size_t max_bytes = SIZE_MAX);

class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// Maps the first `size` bytes of `file`, shared. Returns null on failure.
std::shared_ptr<void> map_file(const FileDescriptor& file, std::size_t size, int protection);

/// Throws "cannot `action` `path`", with the description of `errno`.
[[noreturn]] void throw_file_error(std::string_view action, std::string_view path);

/// Prints `text` to the standard output and flushes it. Throws if that fails.
void print_text(std::string_view text);

}  // namespace fw::cli
