#include "adapters/libtorch/generators.h"
#include "adapters/libtorch/engines.h"

#include <ATen/Context.h>

namespace gradgate::libtorch {

LentGenerators::LentGenerators(c10::Device device)
    : host_(*at::detail::getDefaultCPUGenerator().get<at::CPUGeneratorImpl>()),
      device_(engine_on(device).has_generator ? at::globalContext().defaultGenerator(device)
                                              : at::Generator()),
      before_(state()) {}

LentGenerators::LentGenerators(c10::Device device, std::uint64_t seed) : LentGenerators(device) {
  // The CPU's generator reads only the low half of its seed.
  host_.set_current_seed(seed ^ (seed >> 32U));
  if (device_.defined()) device_.set_current_seed(seed);
}

LentGenerators::LentGenerators(c10::Device device, const State& state) : LentGenerators(device) {
  restore(state);
}

LentGenerators::~LentGenerators() { restore(before_); }

LentGenerators::State LentGenerators::state() const {
  return {host_.engine(), host_.next_float_normal_sample(), host_.next_double_normal_sample(),
          device_.defined() ? device_.get_state() : at::Tensor()};
}

void LentGenerators::restore(const State& state) {
  host_.set_engine(state.engine);
  host_.set_next_float_normal_sample(state.next_float_normal);
  host_.set_next_double_normal_sample(state.next_double_normal);
  if (device_.defined()) device_.set_state(state.of_device);
}

}  // namespace gradgate::libtorch
