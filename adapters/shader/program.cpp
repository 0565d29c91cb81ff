#include "adapters/shader/program.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

namespace gradgate::shader {
namespace {

/// Seeded by name, so that adding or moving a tensor leaves the values of the others alone.
Values draw(const Tensor& tensor, std::uint64_t seed) {
  std::vector<std::uint64_t> key{seed, seed >> 32};
  for (const unsigned char letter : tensor.name) key.push_back(letter);
  std::seed_seq sequence(key.begin(), key.end());
  std::mt19937_64 generator(sequence);
  const auto [low, high] = tensor.range;
  Values values(tensor.size());
  for (double& value : values) {
    // The standard's distributions differ between libraries, and a replay line must not.
    const double unit = static_cast<double>(generator() >> 11) * 0x1p-53;
    value =
        tensor.element.is_float() ? std::lerp(low, high, unit) : std::floor(std::lerp(low, high + 1, unit));
  }
  return values;
}

}  // namespace

std::set<std::size_t> Dispatch::addressed() const {
  std::set<std::size_t> tensors;
  const auto add = [&](const Block& block) {
    for (const auto& [offset, tensor] : block.addresses) tensors.insert(tensor);
  };
  add(push_constants);
  for (const auto& [location, binding] : bindings) {
    if (const auto* block = std::get_if<Block>(&binding)) add(*block);
  }
  return tensors;
}

std::optional<BoundTensor> Step::writes(std::size_t tensor) const {
  if (const auto* clear = std::get_if<Clear>(&action)) {
    return clear->tensor == tensor ? std::optional(BoundTensor{tensor, true}) : std::nullopt;
  }
  for (const auto& [location, binding] : std::get<Dispatch>(action).bindings) {
    const auto* bound = std::get_if<BoundTensor>(&binding);
    if (bound != nullptr && bound->tensor == tensor && bound->writable) return *bound;
  }
  if (std::get<Dispatch>(action).addressed().contains(tensor)) return BoundTensor{tensor, true};
  return std::nullopt;
}

const Step* last_writer(std::span<const Step> steps, std::size_t tensor) {
  for (const Step& step : std::views::reverse(steps)) {
    if (step.writes(tensor)) return &step;
  }
  return nullptr;
}

std::vector<std::size_t> Program::all(Use use) const {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (tensors[index].use == use) indices.push_back(index);
  }
  return indices;
}

std::vector<Bytes> Program::initial_values(const Build& build) const {
  std::vector<Bytes> values;
  for (const std::size_t index : all(Use::slot)) {
    const Tensor& tensor = tensors[index];
    const std::uint64_t seed = tensor.slot().is_input() ? build.seed : build.layer_seed.value_or(build.seed);
    values.push_back(tensor.element.encode(tensor.values.empty() ? draw(tensor, seed) : tensor.values));
  }
  return values;
}

std::vector<Values> Program::any_upstream() const {
  std::vector<Values> upstream;
  for (const std::size_t index : all(Use::output)) upstream.push_back(draw(tensors[index], 0));
  return upstream;
}

bool Program::works_in_place(std::size_t tensor) const {
  if (tensors[tensor].use == Use::upstream ? writes_upstream : declarations.writes_inputs) return true;
  return std::ranges::any_of(tensors, [&](const Tensor& other) { return other.alias == tensor; });
}

bool Program::gives(std::size_t gradient) const {
  return tensors[gradient].alias || last_writer(backward, gradient) != nullptr;
}

std::vector<const Step*> Program::dispatches() const {
  std::vector<const Step*> found;
  for (const auto* pass : {&forward, &backward}) {
    for (const Step& step : *pass) {
      if (std::holds_alternative<Dispatch>(step.action)) found.push_back(&step);
    }
  }
  return found;
}

}  // namespace gradgate::shader
