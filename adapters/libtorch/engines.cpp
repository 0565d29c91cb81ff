#include "adapters/libtorch/engines.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>
#include <torch/version.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <sstream>

#include "harness/base/text.h"
#include "harness/subject/case.h"

namespace gradgate::libtorch {
namespace {

std::vector<std::string> listed_in(const char* variable) {
  std::vector<std::string> names;
  const char* const text = std::getenv(variable);
  std::istringstream stream(text == nullptr ? "" : text);
  for (std::string name; std::getline(stream, name, ',');) names.push_back(name);
  return names;
}

/// Empty unless `name` is a device of LibTorch's, other than the host and gradgate's own.
std::optional<c10::Device> parse_device(const std::string& name) {
  try {
    const c10::Device device(name);
    if (!device.is_cpu() && !device.is_meta() && !name.starts_with("gradgate")) return device;
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): it is the name of something else.
  }
  return std::nullopt;
}

engines::Description describe(c10::Device device, bool chosen_by_flag) {
  engines::Description found{.device = device.str(), .driver = "LibTorch " TORCH_VERSION};
  const std::string kind = c10::DeviceTypeName(device.type());
  if (!c10::impl::hasDeviceGuardImpl(device.type())) {
    found.unavailable = "this LibTorch has no " + kind + "; build gradgate against one that does";
    return found;
  }
  const int count = static_cast<unsigned char>(c10::impl::getDeviceGuardImpl(device.type())->deviceCount());
  for (int index = 0; chosen_by_flag && index < count; ++index)
    found.devices.push_back(c10::Device(device.type(), index).str());
  if (count == 0) {
    found.unavailable =
        "LibTorch finds no " + kind + " device; check the driver and which devices are visible";
  } else if (device.index() < 0) {
    found.unavailable = "for LibTorch's own devices, --device takes an index";
  } else if (device.index() >= count) {
    found.unavailable = c10::str("there is no ", device, "; LibTorch finds ", count);
  }
  return found;
}

/// What `--device` gives, or else torchrun; -1 if that is no index.
c10::DeviceIndex chosen_index() {
  std::vector<std::string> given = listed_in("GRADGATE_DEVICE");
  if (given.empty()) given = listed_in("LOCAL_RANK");
  if (given.empty()) return 0;
  c10::DeviceIndex index = -1;
  const char* const end = given[0].data() + given[0].size();
  return std::from_chars(given[0].data(), end, index).ptr == end && index >= 0 ? index : -1;
}

TorchEngine device_engine(const std::string& name, c10::Device asked) {
  const c10::Device device(asked.type(), asked.has_index() ? asked.index() : chosen_index());
  return {.name = name,
          .device = device,
          .has_float64 = !device.is_mps(),
          // Another backend need not have one, and draws are made on the host in any case.
          .has_generator = !device.is_privateuseone(),
          .describe = [=] { return describe(device, !asked.has_index()); }};
}

/// A plugin adds engines of its own. Any other library may register a backend as it loads.
void load_library(const std::filesystem::path& path, std::deque<TorchEngine>& engines) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Unsupported(c10::str("cannot load a library of engines: ", dlerror()));
  std::vector<TorchEngine> added;
  if (void* const entry = dlsym(library, "gradgate_torch_engines"))
    reinterpret_cast<decltype(&gradgate_torch_engines)>(entry)(added);
  std::ranges::move(added, std::back_inserter(engines));
}

/// The host, CUDA, and what `--load` and `--engine` name. This runs as a plugin loads, so it must not throw.
std::deque<TorchEngine> first_engines() {
  std::deque<TorchEngine> all{
      {.name = host_engine,
       .describe = [] { return engines::Description{.device = "CPU", .driver = "LibTorch " TORCH_VERSION}; }},
      device_engine("cuda", c10::kCUDA)};
  std::string unloadable;
  for (const std::string& name : listed_in("GRADGATE_LOAD")) {
    try {
      // The others are modules, for Python targets.
      if (name.ends_with(".so") || name.find(".so.") != std::string::npos)
        load_library(std::filesystem::absolute(name), all);
    } catch (const Unsupported& error) {
      unloadable = error.what();
    }
  }
  for (const std::string& name : listed_in("GRADGATE_ENGINES")) {
    if (std::ranges::count(all, name, &TorchEngine::name) + std::ranges::count(bundled_engines, name) > 0)
      continue;
    if (const auto device = parse_device(name)) {
      all.push_back(device_engine(name, *device));
    } else if (!unloadable.empty()) {
      all.push_back(
          {.name = name, .describe = [=] { return engines::Description{.unavailable = unloadable}; }});
    }
  }
  return all;
}

std::deque<TorchEngine>& registered() {
  // Never destroyed: a plugin's code may be gone by then.
  static auto* const all = new std::deque<TorchEngine>(first_engines());
  return *all;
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
    load_library(bundled_plugin(), registered());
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
