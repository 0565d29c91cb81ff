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

namespace gradgate {
namespace {

std::filesystem::path adapter_path(const std::string& adapter) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&adapter_path), &self);
  return std::filesystem::path(self.dli_fname).replace_filename("libgradgate_" + adapter + ".so");
}

/// Adapters are opened when a target needs them, so a check of Python files runs before they are built.
template <class Function>
Function* entry_point(const std::string& adapter, const char* name) {
  void* const library = dlopen(adapter_path(adapter).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(std::string("cannot load an adapter: ") + dlerror());
  return reinterpret_cast<Function*>(function);
}

void require_shaders(const std::string& file) {
  if (!std::filesystem::exists(adapter_path("shader")))
    throw std::runtime_error("cannot read " + in_quotes(file) + ": this gradgate was built without Vulkan");
}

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

std::vector<Case> load_plugin(const std::string& path, const LoadTarget& load_reference) {
  // A build without LibTorch has no stamp.
  if (std::filesystem::exists(adapter_path("stamp")))
    entry_point<void(const std::string&)>("stamp", "gradgate_require_matching_build")(path);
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
  // A plugin that names itself as a reference would otherwise load for ever.
  (*opened)[library] = cases;
  entry_point<void(void*, const std::string&, const LoadTarget&, std::vector<Case>&)>(
      "c", "gradgate_add_c_cases")(library, path, load_reference, cases);
  return (*opened)[library] = std::move(cases);
}

}  // namespace

std::vector<Case> load_manifest(const std::string& path, const LoadTarget& load_reference) {
  require_shaders(path);
  std::vector<Case> cases;
  entry_point<void(const std::string&, const LoadTarget&, std::vector<Case>&)>(
      "shader", "gradgate_add_manifest_cases")(path, load_reference, cases);
  return cases;
}

std::string manifest_for(const std::vector<std::string>& shaders) {
  require_shaders(shaders.front());
  std::string manifest;
  entry_point<void(const std::vector<std::string>&, std::string&)>("shader", "gradgate_scaffold_manifest")(
      shaders, manifest);
  return manifest;
}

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
