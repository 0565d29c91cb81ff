#include "adapters/libtorch/framework.h"

#include <torch/version.h>

#include "adapters/libtorch/dispatch/assertions.h"
#include "adapters/libtorch/engines.h"

namespace gradgate::libtorch {
namespace {

EngineInfo describe(const std::string& engine) {
  try {
    const engines::Description found = engine_named(engine).describe();
    return {engine, found.unavailable, found.device, found.driver, found.devices};
  } catch (const Unsupported& lack) {
    return {engine, lack.what()};
  }
}

}  // namespace

std::shared_ptr<const Framework> framework() {
  static const auto shared = std::make_shared<const Framework>(Framework{
      .versions = {{"libtorch", TORCH_VERSION}},
      .engines = engine_names(),
      .describe = describe,
      .take_fallbacks = take_fallbacks,
      .how_to = {
          {"constant", "add .constant(INPUTS) to the case"},
          {"domain", "add .domain(INPUTS, low, high) to the case"},
          {"flush", "add .flush([](auto& module) { ... }) to the case"},
          {"surrogate", "add .surrogate(\"reason\", {TENSORS}) to the case"},
          {"tolerance", "add .tolerance(1e-3, \"reason\") to the case"},
          {"fixed_shapes", "add .fixed_shapes() to the case"},
          {"expected_warning", "add .expected_warning(KIND, \"reason\") to the case"},
          {"forward", "give gradgate::layer a forward lambda"},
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
  const TorchEngine& engine = engine_named(build.engine);
  if (build.float64 && !engine.has_float64)
    throw Unsupported(c10::str("engine \"", build.engine, "\" has no float64"));
  watch_device(engine.device);
  return engine.device;
}

}  // namespace gradgate::libtorch
