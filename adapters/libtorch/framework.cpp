#include "adapters/libtorch/framework.h"

#include <torch/cuda.h>
#include <torch/version.h>

#include "engines/bridge/bridge.h"

namespace gradgate::libtorch {
namespace {

constexpr const char* cuda_engine = "cuda";

// As the library loads, because no backend can be added after the process's first backward.
[[maybe_unused]] const bool backend_registered = (bridge::register_backend(), true);

EngineInfo describe_cuda() {
  EngineInfo info{.name = cuda_engine, .driver = "LibTorch " TORCH_VERSION};
  if (!torch::cuda::is_available()) {
    info.unavailable = at::hasCUDA()
                           ? "LibTorch finds no CUDA device; check the driver and CUDA_VISIBLE_DEVICES"
                           : "this LibTorch has no CUDA; build gradgate against one that does";
    return info;
  }
  for (int index = 0; index < torch::cuda::device_count(); ++index)
    info.devices.push_back(c10::str("cuda:", index));
  info.device = info.devices.front();
  return info;
}

EngineInfo describe(const std::string& engine) {
  if (engine == host_engine)
    return {.name = engine, .device = "CPU", .driver = "LibTorch " TORCH_VERSION};
  if (engine == cuda_engine) return describe_cuda();
  const auto device = bridge::device_of(engine);
  if (!device)
    return {.name = engine, .unavailable = "LibTorch cases run on reference, cpu, vulkan and cuda"};
  const auto description = bridge::describe(*device);
  return {engine, description.unavailable, description.device, description.driver, description.devices};
}

}  // namespace

std::shared_ptr<const Framework> framework() {
  static const auto shared = std::make_shared<const Framework>(Framework{
      .versions = {{"libtorch", TORCH_VERSION}},
      .engines = {host_engine, "cpu", "vulkan", cuda_engine},
      .describe = describe,
      .take_fallbacks = bridge::take_fallbacks,
      .how_to = {
          {"constant", "add .constant(N) to the case, with the input's position"},
          {"flush", "add .flush([](auto& module) { ... }) to the case"},
          {"surrogate", "add .surrogate(\"reason\") to the case"},
          {"writes_inputs", "add .writes_inputs() to the case"},
          {"writes_parameters", "add .writes_parameters() to the case"},
          {"clone", "derive the module from torch::nn::Cloneable<T>, and register its state in reset()"},
          {"save",
           "register the state with register_parameter or register_buffer, or override save and load"},
          {"register", "use register_parameter, register_buffer or register_module"},
      }});
  return shared;
}

c10::Device device_for(const Build& build) {
  const EngineInfo info = describe(build.engine);
  if (!info.unavailable.empty())
    throw Unsupported(c10::str("engine \"", build.engine, "\": ", info.unavailable));
  if (build.engine == host_engine) return c10::kCPU;
  if (build.engine == cuda_engine) {
    // TensorFloat-32, which cuDNN uses by default, rounds far more coarsely than the float32 that is checked.
    at::globalContext().setAllowTF32CuDNN(false);
    return {c10::kCUDA, 0};
  }
  if (build.float64) throw Unsupported(c10::str("engine \"", build.engine, "\" has no float64"));
  return *bridge::device_of(build.engine);
}

void flush_engine(c10::Device device) {
  if (device.is_privateuseone()) bridge::flush_caches();
}

}  // namespace gradgate::libtorch
