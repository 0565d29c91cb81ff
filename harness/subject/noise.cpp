#include "harness/subject/noise.h"

#include <algorithm>

#include "harness/subject/noise_tables.h"
#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;

std::uint64_t scramble(std::uint64_t bits) {
  for (const auto& [shift, factor] : noise::rounds) bits = (bits ^ (bits >> shift)) * factor;
  return bits;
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

noise::Run noise::run_at(Key key, std::int64_t position, std::int64_t most) {
  const std::int64_t within = position % run_length;
  const std::uint64_t places = key.fork(position / run_length).bits();
  return {&tables().magnitudes[places % windows + within], &tables().signs[(places >> 32) % windows + within],
          std::min(run_length - within, most)};
}

void draw(Key key, std::int64_t offset, std::span<double> numbers) {
  while (!numbers.empty()) {
    const noise::Run run = noise::run_at(key, offset, std::ssize(numbers));
    vectorised([=] {
      for (std::int64_t i = 0; i < run.length; ++i) numbers[i] = run[i];
    });
    offset += run.length;
    numbers = numbers.subspan(run.length);
  }
}

}  // namespace gradgate
