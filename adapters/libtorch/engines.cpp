#include "adapters/libtorch/engines.h"

#include <dlfcn.h>
#include <torch/cuda.h>
#include <torch/version.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "core/case.h"
#include "core/text.h"

namespace gradgate::libtorch {
namespace {

engines::Description describe_cuda() {
  engines::Description found{.driver = "LibTorch " TORCH_VERSION};
  if (!torch::cuda::is_available()) {
    found.unavailable = at::hasCUDA()
                            ? "LibTorch finds no CUDA device; check the driver and CUDA_VISIBLE_DEVICES"
                            : "this LibTorch has no CUDA; build gradgate against one that does";
    return found;
  }
  // TensorFloat-32, which cuDNN uses by default, rounds far more coarsely than the float32 that is checked.
  at::globalContext().setAllowTF32CuDNN(false);
  for (int index = 0; index < torch::cuda::device_count(); ++index)
    found.devices.push_back(c10::str("cuda:", index));
  found.device = found.devices.front();
  return found;
}

std::deque<TorchEngine>& registered() {
  // Never destroyed: a plugin's code may be gone by then.
  static auto* const all = new std::deque<TorchEngine>{
      {.name = host_engine,
       .describe = [] { return engines::Description{.device = "CPU", .driver = "LibTorch " TORCH_VERSION}; }},
      {.name = "cuda", .device = {c10::kCUDA, 0}, .has_generator = true, .describe = describe_cuda}};
  return *all;
}

void load_plugin(const std::filesystem::path& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library == nullptr ? nullptr : dlsym(library, "gradgate_torch_engines");
  if (entry == nullptr) throw Unsupported(c10::str("cannot load the engines' plugin: ", dlerror()));
  std::vector<TorchEngine> added;
  reinterpret_cast<decltype(&gradgate_torch_engines)>(entry)(added);
  std::ranges::move(added, std::back_inserter(registered()));
}

std::filesystem::path bundled_plugin() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&bundled_plugin), &self);
  return std::filesystem::path(self.dli_fname).replace_filename("libgradgate_bridge.so");
}

const TorchEngine* find(const std::string& name) {
  const auto found = std::ranges::find(registered(), name, &TorchEngine::name);
  return found == registered().end() ? nullptr : &*found;
}

}  // namespace

std::vector<std::string> engine_names() {
  std::vector<std::string> names = bundled_engines;
  names.insert(names.begin(), host_engine);
  for (const TorchEngine& engine : registered()) {
    if (std::ranges::count(names, engine.name) == 0) names.push_back(engine.name);
  }
  return names;
}

const TorchEngine& engine_named(const std::string& name) {
  if (find(name) == nullptr && std::ranges::count(bundled_engines, name) > 0) {
    if (c10::is_privateuse1_backend_registered() && c10::get_privateuse1_backend() != "gradgate") {
      throw Unsupported("this process already has the PrivateUse1 backend " +
                        in_quotes(c10::get_privateuse1_backend()));
    }
    load_plugin(bundled_plugin());
  }
  if (const TorchEngine* engine = find(name)) return *engine;
  throw Unsupported("LibTorch cases run on " + listed(engine_names()));
}

const TorchEngine& engine_on(c10::Device device) {
  return *std::ranges::find(registered(), device, &TorchEngine::device);
}

std::map<std::string, std::int64_t> take_fallbacks() {
  std::map<std::string, std::int64_t> all;
  for (const TorchEngine& engine : registered()) {
    if (engine.take_fallbacks) all.merge(engine.take_fallbacks());
  }
  return all;
}

}  // namespace gradgate::libtorch
