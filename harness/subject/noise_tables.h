// The parts from which harness/subject/noise.h draws its numbers, for a device or a loop that draws the same
// ones.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "harness/subject/noise.h"

namespace gradgate::noise {

/// The finaliser of SplitMix64: each round is bits = (bits ^ bits >> first) * second.
inline constexpr std::array<std::pair<int, std::uint64_t>, 3> rounds{
    {{30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}, {31, 1}}};

/// A key's fork is the finaliser of this plus the label.
std::uint64_t stem(std::uint64_t key);

// Hashing each element would cost more than a large layer's forward. Instead each run of elements multiplies
// two windows of fixed tables, and only the windows' places are hashed.
inline constexpr std::int64_t run_length = 256;
inline constexpr std::uint64_t windows = 1 << 14;

struct Tables {
  std::array<float, windows + run_length> magnitudes;
  std::array<float, windows + run_length> signs;
};

const Tables& tables();

/// Up to `run_length` neighbouring numbers of a stream.
struct Run {
  const float* magnitudes;
  const float* signs;
  std::int64_t length;

  double operator[](std::size_t i) const { return magnitudes[i] * signs[i]; }
};

/// The one that begins at `position`, and is no longer than `most`.
Run run_at(Key key, std::int64_t position, std::int64_t most);

}  // namespace gradgate::noise
