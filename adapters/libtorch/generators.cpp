#include "adapters/libtorch/generators.h"

namespace gradgate::libtorch {

LentGenerators::LentGenerators(torch::Device device) {
  generators_.push_back(at::globalContext().defaultGenerator(torch::kCPU));
  // gradgate's own engines draw from the CPU's.
  if (device.is_cuda()) generators_.push_back(at::globalContext().defaultGenerator(device));
  before_ = states();
}

LentGenerators::LentGenerators(torch::Device device, std::uint64_t seed) : LentGenerators(device) {
  // The CPU's generator reads only the low half of its seed.
  for (auto& generator : generators_) generator.set_current_seed(seed ^ (seed >> 32U));
}

LentGenerators::LentGenerators(torch::Device device, const States& states) : LentGenerators(device) {
  restore(states);
}

LentGenerators::~LentGenerators() { restore(before_); }

LentGenerators::States LentGenerators::states() const {
  States states;
  for (const auto& generator : generators_) states.push_back(generator.get_state());
  return states;
}

void LentGenerators::restore(const States& states) {
  for (std::size_t i = 0; i < states.size(); ++i) generators_[i].set_state(states[i]);
}

}  // namespace gradgate::libtorch
