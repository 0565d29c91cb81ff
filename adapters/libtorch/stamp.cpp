#include "adapters/libtorch/stamp.h"

#include <gradgate/version.h>

#include <fstream>
#include <stdexcept>

namespace gradgate {
namespace {

constexpr std::string_view prefix = GRADGATE_BUILD_STAMP_PREFIX;
constexpr std::string_view own_stamp = GRADGATE_BUILD_STAMP;

}  // namespace

void require_matching_stamp(std::string_view stamp, const std::string& owner) {
  if (stamp == own_stamp) return;
  throw std::runtime_error(owner + " was built with " + std::string(stamp.substr(prefix.size())) +
                           ", but this is " + std::string(own_stamp.substr(prefix.size())) +
                           ". Rebuild it against this installation, or build gradgate against its LibTorch.");
}

void require_matching_build(const std::filesystem::path& plugin) {
  std::ifstream file(plugin, std::ios::binary);
  // Each source file of the plugin may bring a stamp of its own.
  for (std::string text; std::getline(file, text, '\0');) {
    const auto start = text.find(prefix);
    if (start == std::string::npos || text.ends_with(prefix)) continue;
    require_matching_stamp(text.substr(start), '"' + plugin.string() + '"');
  }
}

}  // namespace gradgate

/// What runner/worker/load.cpp looks up by name, before it opens a plugin.
extern "C" void gradgate_require_matching_build(const std::string& plugin) {
  gradgate::require_matching_build(plugin);
}
