#include "core/noise.h"

#include <algorithm>
#include <array>

namespace gradgate {
namespace {

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;

/// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Hashing each element would cost more than a large layer's forward. Instead each run of elements multiplies
// two windows of fixed tables, and only the windows' places are hashed.
constexpr std::int64_t run_length = 256;
constexpr std::uint64_t windows = 1 << 14;

struct Tables {
  std::array<float, windows + run_length> magnitudes;
  std::array<float, windows + run_length> signs;
  Tables() {
    for (std::size_t i = 0; i < signs.size(); ++i) {
      const std::uint64_t bits = scramble((i + 1) * golden_ratio);
      magnitudes[i] = 0.5F + static_cast<float>(bits >> 41) * 0x1.FEp-24F;
      // Not quite 1, or the few magnitudes would repeat in a long tensor, and jitter would leave ties.
      signs[i] = ((bits & 1) != 0 ? 1.0F : -1.0F) * (1 + static_cast<float>(bits >> 1 & 0x3FFF) * 0x1p-23F);
    }
  }
};

}  // namespace

Key Key::fork(std::uint64_t label) const { return Key(scramble(scramble(bits_ + golden_ratio) + label)); }

Key Key::fork(std::string_view label) const {
  Key key = fork(label.size());
  for (const char letter : label) key = key.fork(static_cast<unsigned char>(letter));
  return key;
}

void draw(Key key, std::int64_t offset, std::span<double> numbers) {
  static const Tables tables;
  for (std::int64_t done = 0; done < std::ssize(numbers);) {
    const std::int64_t within = (offset + done) % run_length;
    const std::int64_t length = std::min(run_length - within, std::ssize(numbers) - done);
    const std::uint64_t places = key.fork((offset + done) / run_length).bits();
    const float* magnitudes = &tables.magnitudes[places % windows + within];
    const float* signs = &tables.signs[(places >> 32) % windows + within];
    for (std::int64_t i = 0; i < length; ++i) numbers[done + i] = magnitudes[i] * signs[i];
    done += length;
  }
}

}  // namespace gradgate
