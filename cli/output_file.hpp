#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "cli/files.hpp"
#include "cli/npy.hpp"
#include "cli/signals.hpp"

namespace fw::cli {

/// The destination of one result. A regular file is built in a temporary file in its directory, and is
/// unchanged until `commit_file`. A stream (a pipe, a device or an inherited descriptor) is written directly
/// by `write_contents`. The member functions are called in the order of their declarations.
class OutputFile {
 public:
  OutputFile(std::string path, const NpyHeader& header, SignalGuard& signals);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// The memory to compute into.
  [[nodiscard]] const Array& get_array() const { return array_; }
  [[nodiscard]] bool is_stream() const { return target_.empty(); }
  /// Whether one of the two outputs would overwrite the other.
  [[nodiscard]] bool conflicts_with(const OutputFile& other) const;

  /// Completes the temporary file, or writes to the stream.
  void write_contents();
  /// Allocates disk space in a target that will be overwritten in place, without changing its contents.
  void reserve_space();
  /// Renames the temporary file over the target. If that would lose a hard link or metadata, it overwrites
  /// the target in place. On failure the temporary file is kept, and the error names it.
  void commit_file();

 private:
  /// Removes the file unless `path` is empty.
  struct TemporaryFile {
    TemporaryFile() = default;
    TemporaryFile(const TemporaryFile&) = delete;
    TemporaryFile& operator=(const TemporaryFile&) = delete;
    ~TemporaryFile();

    std::string path;
  };

  void open_destination(SignalGuard& signals);
  void open_inherited_descriptor(int number);
  void create_temporary_file();
  bool map_temporary_file(const NpyHeader& header);
  void overwrite_target();
  void write_bytes(const FileDescriptor& file, const void* data, std::size_t byte_count) const;
  void check_success(bool succeeded) const;
  [[nodiscard]] off_t get_file_size() const { return static_cast<off_t>(header_.size() + data_bytes_); }

  std::string path_;
  std::string header_;
  std::size_t data_bytes_;
  std::filesystem::path target_;           ///< With symbolic links resolved; empty for a stream.
  std::optional<struct stat> old_status_;  ///< Of the destination, if it exists.
  TemporaryFile temporary_;
  FileDescriptor file_;           ///< The temporary file or the stream.
  FileDescriptor in_place_file_;  ///< The target, if it is to be overwritten in place.
  Array array_;
  bool is_mapped_ = false;
  bool has_unused_reservation_ = false;
};

}  // namespace fw::cli
