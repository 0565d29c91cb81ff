// The bridge as a plugin of two engines: for C++ by its entry point, and for Python by torch.ops.gradgate.
#include <torch/library.h>
#include <torch/version.h>

#include "engines/bridge/bridge.h"
#include "engines/torch_engine.h"
#include "harness/subject/case.h"

namespace gradgate::bridge {
namespace {

Usage usage() {
  const Counters now = counters();
  return {.allocated_bytes = now.allocated_bytes,
          .on_device = true,
          .uploads = now.tensors.uploads,
          .uploaded_bytes = now.tensors.uploaded_bytes,
          .downloads = now.tensors.downloads,
          .downloaded_bytes = now.tensors.downloaded_bytes,
          .fallbacks = now.fallbacks};
}

/// Python reads this from the file, since loading it beside another LibTorch could crash.
[[gnu::used]] constexpr char stamp[] = "@(#)gradgate engines built with PyTorch " TORCH_VERSION
                                       ", C++11 ABI " C10_STRINGIZE(_GLIBCXX_USE_CXX11_ABI);

using Description = std::tuple<std::int64_t, std::string, std::string, std::string, std::vector<std::string>>;

/// The index of the engine's device, and then its description.
Description open_engine(const std::string& name) {
  const c10::Device device = device_of(name).value();
  const engines::Description found = describe(device);
  return {device.index(), found.unavailable, found.device, found.driver, found.devices};
}

c10::Dict<std::string, std::int64_t> as_dict(const std::map<std::string, std::int64_t>& counts) {
  c10::Dict<std::string, std::int64_t> dict;
  for (const auto& [name, count] : counts) dict.insert(name, count);
  return dict;
}

/// Bytes to and from the host, in all accounts.
std::int64_t traffic() {
  const Counters now = counters();
  std::int64_t bytes = 0;
  for (const Transfers& account : {now.tensors, now.scalars, now.draws, now.fallback_traffic})
    bytes += account.uploaded_bytes + account.downloaded_bytes;
  return bytes;
}

}  // namespace

TORCH_LIBRARY(gradgate, library) {
  library.def("register_backend", register_backend);
  library.def("open_engine", open_engine);
  library.def("flush_caches", flush_caches);
  library.def("fallbacks", [] { return as_dict(counters().fallbacks); });
  library.def("traffic", traffic);
}

}  // namespace gradgate::bridge

void gradgate_torch_engines(std::vector<gradgate::engines::TorchEngine>& engines) {
  namespace bridge = gradgate::bridge;
  for (const std::string& name : gradgate::bundled_engines) {
    const c10::Device device = bridge::device_of(name).value();
    engines.push_back({.name = name,
                       .device = device,
                       .has_float64 = false,
                       .describe = [device] { return bridge::describe(device); },
                       .flush = bridge::flush_caches,
                       .counters = bridge::usage,
                       .take_fallbacks = bridge::take_fallbacks});
  }
}
