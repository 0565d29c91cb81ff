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

/// In its own units a saturated output is mostly the narrow type's rounding, so here none is magnified.
/// `shipped` must be at the wide rig's point.
Kinship compare_above_rounding(Rig& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  const double epsilon = epsilon_of(shipped);
  Point point(wide, wide.forward(), first_point(wide.trial()).fork("above rounding"),
              {.balance = false, .units_for = epsilon});
  Kinship kinship = compare_here(point, shipped, slots);

  double largest = 0;
  for (const std::size_t slot : slots) largest = std::max(largest, point.claims.size(slot));
  // A backward that starts from rounded outputs knows its slopes no better than they are known. Where they
  // hardly move, it may well give zero.
  const double blur = std::fmin(1, norm(point.gauge.rounding()) / point.gauge.epsilon() * epsilon / largest);
  // A tail's slope has more error than its value. So little would pass the ladder in float32 too.
  const double negligible = std::max(blur, is_16_bit(epsilon) ? 0 : std::sqrt(epsilon));
  std::erase_if(kinship.departing, [&](const auto& entry) {
    return entry.second <= negligible && kinship.agreeing.insert(entry).second;
  });
  return kinship;
}

bool is_clear(const Kinship& kinship) { return kinship.outputs_agree && kinship.departing.empty(); }

void take_the_better(Kinship& kinship, const Kinship& again) {
  kinship.outputs_agree = kinship.outputs_agree || again.outputs_agree;
  for (const auto& [slot, apart] : again.agreeing) {
    kinship.departing.erase(slot);
    const auto [known, added] = kinship.agreeing.try_emplace(slot, apart);
    known->second = std::min(known->second, apart);
  }
}

}  // namespace

Kinship compare_with_twin(Survey& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  Kinship kinship = compare_here(wide.point(), shipped, slots);
  const auto blurred = [&](const auto& entry) {
    return entry.second > std::sqrt(epsilon_of(shipped)) && entry.second < 1;
  };
  if (is_clear(kinship) && std::ranges::none_of(kinship.agreeing, blurred)) return kinship;
  wide.move_on();
  take_the_better(kinship, compare_here(wide.point(), shipped, slots));
  if (!is_clear(kinship)) take_the_better(kinship, compare_above_rounding(wide.point().rig, shipped, slots));
  return kinship;
}

}  // namespace gradgate
