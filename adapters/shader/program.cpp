#include "adapters/shader/program.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <ranges>

namespace gradgate::shader {
namespace {

/// Seeded by name, so that adding or moving a tensor leaves the values of the others alone.
Words draw(const Tensor& tensor, std::uint64_t seed) {
  std::vector<std::uint64_t> key{seed, seed >> 32};
  for (const unsigned char letter : tensor.name) key.push_back(letter);
  std::seed_seq sequence(key.begin(), key.end());
  std::mt19937_64 generator(sequence);
  const auto [low, high] = tensor.range;
  Words words(tensor.size());
  for (std::uint32_t& word : words) {
    // The standard's distributions differ between libraries, and a replay line must not.
    const double unit = static_cast<double>(generator() >> 11) * 0x1p-53;
    word = tensor.encode(tensor.element == Element::float32 ? std::lerp(low, high, unit)
                                                            : std::floor(std::lerp(low, high + 1, unit)));
  }
  return words;
}

}  // namespace

std::uint32_t Tensor::encode(double value) const {
  if (element == Element::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return static_cast<std::uint32_t>(std::llrint(value));
}

double Tensor::decode(std::uint32_t word) const {
  if (element == Element::float32) return std::bit_cast<float>(word);
  return element == Element::int32 ? static_cast<double>(static_cast<std::int32_t>(word)) : word;
}

Words Tensor::encode(std::span<const double> numbers) const {
  Words words(numbers.size());
  std::ranges::transform(numbers, words.begin(), [&](double value) { return encode(value); });
  return words;
}

Values Tensor::decode(std::span<const std::uint32_t> words) const {
  Values numbers(words.size());
  std::ranges::transform(words, numbers.begin(), [&](std::uint32_t word) { return decode(word); });
  return numbers;
}

std::optional<BoundTensor> Step::writes(std::size_t tensor) const {
  if (const auto* clear = std::get_if<Clear>(&action)) {
    return clear->tensor == tensor ? std::optional(BoundTensor{tensor, true}) : std::nullopt;
  }
  for (const auto& [location, binding] : std::get<Dispatch>(action).bindings) {
    const auto* bound = std::get_if<BoundTensor>(&binding);
    if (bound != nullptr && bound->tensor == tensor && bound->writable) return *bound;
  }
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

std::vector<Words> Program::initial_values(const Build& build) const {
  std::vector<Words> values;
  for (const std::size_t index : all(Use::slot)) {
    const Tensor& tensor = tensors[index];
    const std::uint64_t seed = tensor.slot().is_input() ? build.seed : build.layer_seed.value_or(build.seed);
    values.push_back(tensor.values.empty() ? draw(tensor, seed) : tensor.encode(tensor.values));
  }
  return values;
}

}  // namespace gradgate::shader
