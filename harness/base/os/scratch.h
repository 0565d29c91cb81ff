// A temporary folder that goes with its owner.
#pragma once

#include <filesystem>

namespace gradgate {

class ScratchFolder {
 public:
  /// Made in the system's temporary folder, for this user alone. Throws if it cannot be.
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  /// Removes all that it holds. Links are not followed.
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gradgate
