#include "core/noise.h"

#include <algorithm>

#include "core/noise_tables.h"
#include "core/vectorised.h"

namespace gradgate {
namespace {

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;

std::uint64_t scramble(std::uint64_t bits) {
  for (const auto& [shift, factor] : noise::rounds) bits = (bits ^ (bits >> shift)) * factor;
  return bits;
}

void multiply(const float* magnitudes, const float* signs, std::span<double> numbers) {
  vectorised([=] {
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = magnitudes[i] * signs[i];
  });
}

noise::Tables make_tables() {
  noise::Tables made{};
  for (std::size_t i = 0; i < made.signs.size(); ++i) {
    const std::uint64_t bits = scramble((i + 1) * golden_ratio);
    made.magnitudes[i] = 0.5F + static_cast<float>(bits >> 41) * 0x1.FEp-24F;
    // Not quite 1, or the few magnitudes would repeat in a long tensor, and jitter would leave ties.
    made.signs[i] =
        ((bits & 1) != 0 ? 1.0F : -1.0F) * (1 + static_cast<float>(bits >> 1 & 0x3FFF) * 0x1p-23F);
  }
  return made;
}

}  // namespace

std::uint64_t noise::stem(std::uint64_t key) { return scramble(key + golden_ratio); }

const noise::Tables& noise::tables() {
  static const Tables made = make_tables();
  return made;
}

Key Key::fork(std::uint64_t label) const { return Key(scramble(noise::stem(bits_) + label)); }

Key Key::fork(std::string_view label) const {
  Key key = fork(label.size());
  for (const char letter : label) key = key.fork(static_cast<unsigned char>(letter));
  return key;
}

void draw(Key key, std::int64_t offset, std::span<double> numbers) {
  using noise::run_length, noise::windows;
  const noise::Tables& tables = noise::tables();
  for (std::int64_t done = 0; done < std::ssize(numbers);) {
    const std::int64_t within = (offset + done) % run_length;
    const std::int64_t length = std::min(run_length - within, std::ssize(numbers) - done);
    const std::uint64_t places = key.fork((offset + done) / run_length).bits();
    const float* magnitudes = &tables.magnitudes[places % windows + within];
    const float* signs = &tables.signs[(places >> 32) % windows + within];
    multiply(magnitudes, signs, numbers.subspan(done, length));
    done += length;
  }
}

}  // namespace gradgate
