#pragma once

#include <filesystem>

#include "cli/files.hpp"

namespace fw::cli {

/// Gives `file` the owner, group, mode and extended attributes of `target`, in preparation for renaming it
/// over `target`. Returns false if it cannot take all of them, or if `target` has other hard links or is a
/// mount point.
bool prepare_replacement(const FileDescriptor& file, const std::filesystem::path& target);

}  // namespace fw::cli
