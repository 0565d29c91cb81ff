#include "harness/twin.h"

#include <algorithm>

#include "harness/jitter.h"
#include "harness/magnitude.h"
#include "harness/observation.h"
#include "harness/thresholds.h"

namespace gradgate {
namespace {

Kinship compare_here(Point& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  shipped.adopt(wide.rig);
  const double epsilon = epsilon_of(shipped);
  const Claims claims(shipped, wide.gauge);
  // The gauge's units are each output's response to a step of 1, so this is like a step in the tensors.
  const double scatter = claims.scatter() / std::sqrt(static_cast<double>(wide.gauge.measured()));
  const double own_rounding = root_mean_square(wide.gauge.rounding()) / wide.gauge.epsilon() * epsilon;
  Kinship kinship{.outputs_agree = scatter <= std::pow(epsilon, 0.5) + margin * own_rounding};

  double largest = 0;
  for (const std::size_t slot : slots) largest = std::max(largest, wide.claims.size(slot));
  std::optional<Claims> nudged;
  for (const std::size_t slot : slots) {
    const auto twin = shipped.find(wide.rig.slots()[slot].name);
    if (!twin) continue;
    const double size = wide.claims.size(slot);
    const double apart = distance(wide.claims.all(slot), claims.all(*twin));
    // A gradient of zero, or one that a 16-bit type cannot hold beside the others, has their rounding.
    const bool cancels = size <= std::sqrt(wide.gauge.epsilon()) * largest;
    double allowed = std::pow(epsilon, 2.0 / 3) * (cancels ? largest : size);
    if (is_16_bit(epsilon)) allowed += epsilon * largest;
    if (apart > allowed && std::isfinite(apart)) {
      if (!nudged) {
        with_nudge(shipped, epsilon, shipped.trial().key(), [&] { nudged.emplace(shipped, wide.gauge); });
      }
      allowed = margin * distance(claims.all(*twin), nudged->all(*twin));
    }
    const bool agrees = apart <= allowed && std::isfinite(apart);
    (agrees ? kinship.agreeing : kinship.departing)[slot] = apart == 0 ? 0 : apart / size;
  }
  return kinship;
}

}  // namespace

Kinship compare_with_twin(Survey& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  Kinship kinship = compare_here(wide.point(), shipped, slots);
  const auto blurred = [&](const auto& entry) {
    return entry.second > std::sqrt(epsilon_of(shipped)) && entry.second < 1;
  };
  if (kinship.outputs_agree && kinship.departing.empty() && std::ranges::none_of(kinship.agreeing, blurred)) {
    return kinship;
  }
  wide.move_on();
  const Kinship again = compare_here(wide.point(), shipped, slots);
  kinship.outputs_agree = kinship.outputs_agree || again.outputs_agree;
  for (const auto& [slot, apart] : again.agreeing) {
    kinship.departing.erase(slot);
    const auto [known, added] = kinship.agreeing.try_emplace(slot, apart);
    known->second = std::min(known->second, apart);
  }
  return kinship;
}

}  // namespace gradgate
