#include "cli/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <format>
#include <print>
#include <system_error>

#include "fusewise/error.hpp"

namespace fw::cli {

void throw_file_error(std::string_view action, std::string_view path) {
  throw Error(Error::Kind::io,
              std::format("cannot {} {}: {}", action, path, std::generic_category().message(errno)));
}

std::shared_ptr<void> map_file(const FileDescriptor& file, std::size_t size, int protection) {
  void* address = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return nullptr;
  return {address, [size](void* mapped) { munmap(mapped, size); }};
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

FileContents read_file(const std::string& path, std::size_t max_bytes) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw_file_error("read", path);
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<std::size_t>(status.st_size);
    const std::shared_ptr<void> mapping = map_file(file, size, PROT_READ);
    if (!mapping) throw_file_error("map", path);
    return {{static_cast<const char*>(mapping.get()), size}, mapping};
  }
  const auto text = std::make_shared<std::string>();
  std::array<char, 1 << 16> block;
  while (text->size() <= max_bytes) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count < 0) throw_file_error("read", path);
    if (count == 0) break;
    text->append(block.data(), static_cast<std::size_t>(count));
  }
  return {*text, text};
}

void print_text(std::string_view text) {
  try {
    std::print("{}", text);
    if (std::fflush(stdout) == 0) return;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): reported below, from `errno`
  }
  throw_file_error("write to", "the standard output");
}

}  // namespace fw::cli
