// Seeded random numbers that can be drawn again at any position, so that none has to be stored.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gradgate {

/// Names a stream of random numbers.
class Key {
 public:
  explicit Key(std::uint64_t seed) : bits_(seed) {}
  /// An independent stream for each label.
  Key fork(std::uint64_t label) const;
  Key fork(std::string_view label) const;
  std::uint64_t bits() const { return bits_; }

 private:
  std::uint64_t bits_;
};

/// The stream's numbers from `offset` on. Each has a random sign and a magnitude in [0.5, 1.5], so a
/// projection on them skips no element. A device can draw the same ones, in float32:
///
///     mix(z)      the finaliser of SplitMix64
///     fork(k, n)  mix(mix(k + G) + n), with G = 0x9e3779b97f4a7c15
///     B(j)        mix((j + 1) * G)
///     P           fork(key, i / 256)
///     number[i]   (0.5 + (B(P % 2^14 + i % 256) >> 41) * 0x1.FEp-24)
///                 * (b & 1 ? 1 : -1) * (1 + (b >> 1 & 0x3FFF) * 2^-23), with b = B((P >> 32) % 2^14 + i %
///                 256)
void draw(Key key, std::int64_t offset, std::span<double> numbers);

}  // namespace gradgate
