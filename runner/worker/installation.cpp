#include "runner/worker/installation.h"

#include <stdexcept>

#include "harness/base/os/self.h"

namespace gradgate {
namespace {

std::filesystem::path program_folder() { return own_program().parent_path(); }

std::filesystem::path plugin_path(const std::string& built_in) {
  return program_folder().parent_path() / "lib" / ("libgradgate_" + built_in + ".so");
}

}  // namespace

std::filesystem::path native_worker() { return program_folder() / "gradgate-worker"; }

std::filesystem::path python_folder() { return program_folder().parent_path() / "python"; }

bool is_installed(const std::string& built_in) { return std::filesystem::exists(plugin_path(built_in)); }

std::filesystem::path built_in_plugin(const std::string& built_in) {
  if (!is_installed(built_in)) {
    throw std::runtime_error("this installation has no '" + built_in +
                             "': the Python wheel, and a build without LibTorch, leave out the built-in "
                             "layers and the engines 'cpu' and 'vulkan'. Name a target of your own, as in "
                             "`gradgate check layers.py`, or build gradgate from source");
  }
  return plugin_path(built_in);
}

}  // namespace gradgate
