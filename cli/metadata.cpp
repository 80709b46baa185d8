#include "cli/metadata.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <optional>
#include <ranges>
#include <string>

namespace fw::cli {
namespace {

using ExtendedAttributes = std::map<std::string, std::string>;

/// Empty if an attribute is unreadable. `list_names` and `get_value` are `listxattr` and `getxattr`, or their
/// variants for a descriptor.
std::optional<ExtendedAttributes> read_attributes(auto file, auto list_names, auto get_value) {
  ExtendedAttributes attributes;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t list_size = list_names(file, names.data(), names.size());
  if (list_size < 0) return errno == ENOTSUP ? std::optional(attributes) : std::nullopt;
  names.resize(static_cast<std::size_t>(list_size));
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const auto characters : std::views::split(names, '\0')) {
    const std::string name(std::from_range, characters);
    if (name.empty()) continue;
    const ssize_t value_size = get_value(file, name.c_str(), value.data(), value.size());
    if (value_size < 0) return std::nullopt;
    attributes.emplace(name, value.substr(0, static_cast<std::size_t>(value_size)));
  }
  return attributes;
}

bool copy_attributes(const std::filesystem::path& source, const FileDescriptor& file) {
  const auto required = read_attributes(source.c_str(), listxattr, getxattr);
  const auto current = read_attributes(file.get(), flistxattr, fgetxattr);
  if (!required || !current) return false;
  // A new file may have inherited an access control list from its directory.
  for (const std::string& name : std::views::keys(*current)) {
    if (!required->contains(name) && fremovexattr(file.get(), name.c_str()) != 0) return false;
  }
  for (const auto& [name, value] : *required) {
    // A security label is usually equal already, and setting one needs a privilege.
    if (current->contains(name) && current->at(name) == value) continue;
    if (fsetxattr(file.get(), name.c_str(), value.data(), value.size(), 0) != 0) return false;
  }
  return true;
}

}  // namespace

bool prepare_replacement(const FileDescriptor& file, const std::filesystem::path& target) {
  struct statx required{};
  if (statx(AT_FDCWD, target.c_str(), 0, STATX_BASIC_STATS, &required) != 0) return false;
  if (required.stx_nlink != 1 || (required.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return false;

  struct stat current{};
  const auto has_owner = [&] {
    return fstat(file.get(), &current) == 0 && current.st_uid == required.stx_uid &&
           current.st_gid == required.stx_gid;
  };
  // The owner comes first, as changing it clears the set-user-ID and set-group-ID bits.
  if (!has_owner() && fchown(file.get(), required.stx_uid, required.stx_gid) != 0) return false;
  if (!copy_attributes(target, file)) return false;
  // The result is checked instead of the status: `fchmod` can drop bits silently, and can fail on a file
  // system that gives all files the same mode.
  fchmod(file.get(), required.stx_mode & ALLPERMS);
  return has_owner() && current.st_mode == required.stx_mode;
}

}  // namespace fw::cli
