#include "runner/worker/load.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "harness/base/text.h"
#include "reports/target_name.h"
#include "runner/worker/installation.h"
#include "runner/worker/sanitize.h"
#include "runner/worker/serve.h"

#ifdef GRADGATE_HAS_C
#include "adapters/c/cases.h"
#endif
#ifdef GRADGATE_HAS_STAMP
#include "adapters/libtorch/stamp.h"
#endif
#ifdef GRADGATE_HAS_SHADER
#include "adapters/shader/cases.h"
#endif

namespace gradgate {
namespace {

/// See adapters/libtorch/parts/cases.h.
std::vector<Case> in_parts(void* library, const std::vector<Case>& wholes) {
  const auto add_parts =
      reinterpret_cast<void (*)(const Case&, std::vector<Case>&)>(dlsym(library, "gradgate_add_parts"));
  std::vector<Case> cases;
  for (const Case& whole : wholes) {
    const std::size_t before = cases.size();
    // Finding the parts runs the model.
    if (add_parts != nullptr && std::ranges::count(whole.tags, "disruptive") == 0) add_parts(whole, cases);
    if (cases.size() == before) cases.push_back(whole);
  }
  return cases;
}

std::vector<Case> load_plugin(const std::string& path, [[maybe_unused]] const LoadTarget& load_reference) {
#ifdef GRADGATE_HAS_STAMP
  require_matching_build(path);
#endif
  const std::size_t before = registered_cases().size();
  // Without a slash in the name, dlopen would search the system's folders.
  void* const library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw std::runtime_error("cannot load the plugin " + in_quotes(path) + ": " + dlerror());

  // A library registers its cases only the first time that it is opened.
  static auto* const opened = new std::map<void*, std::vector<Case>>;
  if (opened->contains(library)) return opened->at(library);
  std::vector<Case> cases(registered_cases().begin() + before, registered_cases().end());
  if (std::getenv("GRADGATE_PARTS") != nullptr) cases = in_parts(library, cases);
#ifdef GRADGATE_HAS_C
  // A plugin that names itself as a reference would otherwise load for ever.
  (*opened)[library] = cases;
  for (Case& each : c_plugin_cases(library, path, load_reference)) cases.push_back(std::move(each));
#endif
  return (*opened)[library] = std::move(cases);
}

std::vector<Case> load_manifest(const std::string& path, [[maybe_unused]] const LoadTarget& load_reference) {
#ifdef GRADGATE_HAS_SHADER
  return manifest_cases(path, load_reference);
#else
  throw std::runtime_error("cannot check " + in_quotes(path) + ": this gradgate was built without Vulkan");
#endif
}

}  // namespace

std::vector<Case> load_native(const std::string& target, const LoadTarget& load_python) {
  const auto load_reference = [&](const std::string& reference) {
    if (!TargetName(reference).is_python()) return load_native(reference, load_python);
    if (load_python) return load_python(reference);
    if (std::getenv("GRADGATE_SANITIZE") != nullptr)
      throw std::runtime_error("--sanitize cannot run a Python reference, such as " + in_quotes(reference));
    throw NeedsPython("the reference " + in_quotes(reference) + " needs Python");
  };
  if (is_built_in(target)) return load_plugin(built_in_plugin(target), load_reference);
  if (is_manifest(target)) return load_manifest(target, load_reference);
  require_matching_sanitizer(target);
  return load_plugin(target, load_reference);
}

}  // namespace gradgate
