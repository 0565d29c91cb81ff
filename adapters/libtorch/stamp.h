// Recognises a plugin that was built against other versions. Needs no LibTorch,
// so it can come before loading.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gradgate {

/// Throws std::runtime_error, naming the file and both builds, if the file holds cases that were built
/// against another gradgate, LibTorch or C++ library. A file that holds no such cases,
/// or cannot be read, passes.
void require_matching_build(const std::filesystem::path& plugin);

/// The same for one GRADGATE_BUILD_STAMP, which belongs to what `owner` names.
void require_matching_stamp(std::string_view stamp, const std::string& owner);

}  // namespace gradgate
