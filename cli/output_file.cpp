#include "cli/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <format>
#include <random>
#include <utility>

#include "cli/metadata.hpp"

namespace fw::cli {
namespace {

namespace fs = std::filesystem;

/// N, if `path` is entry N of this process's descriptor directory.
std::optional<int> parse_descriptor_path(const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  const auto is_parent = [&](const char* directory) {
    std::error_code ignored;
    return path.parent_path() == directory || fs::equivalent(path.parent_path(), directory, ignored);
  };
  constexpr std::array directories{"/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"};
  return std::ranges::any_of(directories, is_parent) ? std::optional(number) : std::nullopt;
}

/// Follows symbolic links in the last component, also to a file that does not exist yet. It stops at a
/// descriptor's entry, such as /proc/self/fd/1 for /dev/stdout. `path` must not contain a link cycle.
fs::path follow_links(fs::path path) {
  while (!parse_descriptor_path(path) && fs::is_symlink(path))
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

}  // namespace

OutputFile::TemporaryFile::~TemporaryFile() {
  if (!path.empty()) unlink(path.c_str());
}

OutputFile::OutputFile(std::string path, const NpyHeader& header, SignalGuard& signals)
    : path_(std::move(path)), header_(format_npy_header(header)), data_bytes_(header.get_data_bytes()) {
  open_destination(signals);
  is_mapped_ = !is_stream() && map_temporary_file(header);
  if (!is_mapped_) array_ = Array(header.dtype, header.shape, header.make_view(nullptr).strides);
}

OutputFile::~OutputFile() {
  if (!has_unused_reservation_) return;
  // Truncating to the current size frees the reserved blocks. Reserving them changed the modification time.
  const std::array times{old_status_->st_atim, old_status_->st_mtim};
  if (ftruncate(in_place_file_.get(), old_status_->st_size) == 0)
    futimens(in_place_file_.get(), times.data());
}

void OutputFile::open_destination(SignalGuard& signals) {
  if (struct stat status{}; stat(path_.c_str(), &status) == 0) old_status_ = status;
  check_success(old_status_ || (errno == ENOENT && !path_.empty()));
  const fs::path resolved_path = follow_links(path_);
  if (const std::optional<int> number = parse_descriptor_path(resolved_path)) {
    open_inherited_descriptor(*number);
  } else if (old_status_ && !S_ISREG(old_status_->st_mode)) {
    file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    check_success(file_.get() >= 0);
  } else {
    // Renaming would bypass the file's own permissions.
    check_success(!old_status_ || access(path_.c_str(), W_OK) == 0);
    target_ = fs::weakly_canonical(fs::absolute(resolved_path));
    signals.register_temporary_file([&] {
      create_temporary_file();
      return temporary_.path;
    });
  }
}

// A duplicate shares the offset and the append mode, which opening the path again would not.
void OutputFile::open_inherited_descriptor(int number) {
  // The command's own descriptors have FD_CLOEXEC, and an inherited one cannot.
  const bool is_inherited = fcntl(number, F_GETFD) == 0;
  const bool is_writable = (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY;
  errno = EBADF;
  check_success(is_inherited && is_writable);
  file_ = FileDescriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
  check_success(file_.get() >= 0);
}

void OutputFile::create_temporary_file() {
  // A new file gets the umask or the directory's default ACL. A replacement is private until it is complete.
  const mode_t mode = old_status_ ? 0600 : 0666;
  for (std::random_device generate_random; temporary_.path.empty();) {
    std::string path = target_.parent_path() / std::format(".fusewise-{:08x}", generate_random());
    const int number = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (number < 0 && errno == EEXIST) continue;
    check_success(number >= 0);
    file_ = FileDescriptor(number);
    temporary_.path = std::move(path);
  }
}

// A store to a mapped page that has no disk space raises SIGBUS, so only reserved space is mapped.
bool OutputFile::map_temporary_file(const NpyHeader& header) {
  if (fallocate(file_.get(), 0, 0, get_file_size()) != 0) {
    check_success(errno == EOPNOTSUPP);
    return false;
  }
  const std::shared_ptr<void> mapping = map_file(file_, get_file_size(), PROT_READ | PROT_WRITE);
  if (!mapping) return false;
  array_ = Array(header.make_view(static_cast<char*>(mapping.get()) + header_.size()), mapping);
  array_.writable = true;
  return true;
}

bool OutputFile::conflicts_with(const OutputFile& other) const {
  if (is_stream() && other.is_stream()) return false;
  if (!old_status_ || !other.old_status_) return target_ == other.target_;
  return old_status_->st_dev == other.old_status_->st_dev && old_status_->st_ino == other.old_status_->st_ino;
}

void OutputFile::write_contents() {
  write_bytes(file_, header_.data(), header_.size());
  if (!is_mapped_) write_bytes(file_, array_.data, data_bytes_);
  if (!is_stream() && old_status_) {
    if (!prepare_replacement(file_, target_)) {
      in_place_file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
      check_success(in_place_file_.get() >= 0);
    }
    // The old contents are discarded only after the new ones have reached the disk.
    check_success(fsync(file_.get()) == 0);
  }
  check_success(close(file_.release()) == 0);
}

void OutputFile::reserve_space() {
  if (in_place_file_.get() < 0) return;
  check_success(fstat(in_place_file_.get(), &*old_status_) == 0);
  has_unused_reservation_ = true;
  check_success(fallocate(in_place_file_.get(), FALLOC_FL_KEEP_SIZE, 0, get_file_size()) == 0 ||
                errno == EOPNOTSUPP);
}

void OutputFile::commit_file() {
  if (is_stream()) return;
  try {
    if (in_place_file_.get() >= 0) {
      overwrite_target();
    } else {
      check_success(rename(temporary_.path.c_str(), target_.c_str()) == 0);
      temporary_.path.clear();
    }
  } catch (const Error& error) {
    throw Error(error.kind(), std::format("{}; the complete result is in {}", error.what(),
                                          std::exchange(temporary_.path, "")));
  }
}

void OutputFile::overwrite_target() {
  has_unused_reservation_ = false;
  write_bytes(in_place_file_, header_.data(), header_.size());
  write_bytes(in_place_file_, array_.data, data_bytes_);
  check_success(ftruncate(in_place_file_.get(), get_file_size()) == 0);
  // Writing clears these bits. Only the owner can set them again.
  if ((old_status_->st_mode & (S_ISUID | S_ISGID)) != 0)
    fchmod(in_place_file_.get(), old_status_->st_mode & ALLPERMS);
  check_success(fsync(in_place_file_.get()) == 0);
  check_success(close(in_place_file_.release()) == 0);
}

void OutputFile::write_bytes(const FileDescriptor& file, const void* data, std::size_t byte_count) const {
  for (std::size_t offset = 0; offset < byte_count;) {
    const ssize_t written_count =
        write(file.get(), static_cast<const char*>(data) + offset, byte_count - offset);
    if (written_count >= 0) {
      offset += static_cast<std::size_t>(written_count);
    } else {
      check_success(errno == EAGAIN);  // an inherited descriptor may be non-blocking
      pollfd request{file.get(), POLLOUT, 0};
      poll(&request, 1, -1);
    }
  }
}

void OutputFile::check_success(bool succeeded) const {
  if (!succeeded) throw_file_error("write", path_);
}

}  // namespace fw::cli
