// The bridge as a plugin of two engines.
#include "core/case.h"
#include "engines/bridge/bridge.h"
#include "engines/torch_engine.h"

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

}  // namespace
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
