#include "harness/slopes/twin.h"

#include <algorithm>

#include "core/magnitude.h"
#include "harness/compare/observation.h"
#include "harness/slopes/thresholds.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

TwinComparison compare_here(Point& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  shipped.adopt(wide.rig);
  const double epsilon = epsilon_of(shipped);
  const Predictions predictions(shipped, wide.projector);
  // The projector's units are each output's response to a step of 1, so this is like a step in the tensors.
  const double scatter = predictions.scatter() / std::sqrt(static_cast<double>(wide.projector.measured()));
  const double own_rounding =
      root_mean_square(wide.projector.rounding()) / wide.projector.epsilon() * epsilon;
  TwinComparison twins{.outputs_agree = scatter <= std::pow(epsilon, 0.5) + margin * own_rounding};

  double largest = 0;
  for (const std::size_t slot : slots) largest = std::max(largest, wide.predictions.size(slot));
  std::optional<Predictions> nudged;
  for (const std::size_t slot : slots) {
    const auto twin = shipped.find(wide.rig.slots()[slot].name);
    if (!twin) continue;
    const double size = wide.predictions.size(slot);
    const double apart = distance(wide.predictions.all(slot), predictions.all(*twin));
    // A gradient of zero, or one that a 16-bit type cannot hold beside the others, has their rounding.
    const bool cancels = size <= std::sqrt(wide.projector.epsilon()) * largest;
    double allowed = std::pow(epsilon, 2.0 / 3) * (cancels ? largest : size);
    if (is_16_bit(epsilon)) allowed += epsilon * largest;
    if (apart > allowed && std::isfinite(apart)) {
      if (!nudged) {
        with_nudge(shipped, epsilon, shipped.trial().key(), [&] { nudged.emplace(shipped, wide.projector); });
      }
      allowed = margin * distance(predictions.all(*twin), nudged->all(*twin));
    }
    const bool agrees = apart <= allowed && std::isfinite(apart);
    (agrees ? twins.agreeing : twins.departing)[slot] = apart == 0 ? 0 : apart / size;
  }
  return twins;
}

/// In its own units a saturated output is mostly the narrow type's rounding, so here none is magnified.
/// `shipped` must be at the wide rig's point.
TwinComparison compare_above_rounding(Rig& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  const double epsilon = epsilon_of(shipped);
  Point point(wide, wide.forward(), first_point(wide.trial()).fork("above rounding"),
              {.balance = false, .units_for = epsilon});
  TwinComparison twins = compare_here(point, shipped, slots);

  double largest = 0;
  for (const std::size_t slot : slots) largest = std::max(largest, point.predictions.size(slot));
  // A backward that starts from rounded outputs knows its slopes no better than they are known. Where they
  // hardly move, it may well give zero.
  const double blur =
      std::fmin(1, norm(point.projector.rounding()) / point.projector.epsilon() * epsilon / largest);
  // A tail's slope has more error than its value. So little would pass the ladder in float32 too.
  const double negligible = std::max(blur, is_16_bit(epsilon) ? 0 : std::sqrt(epsilon));
  std::erase_if(twins.departing, [&](const auto& entry) {
    return entry.second <= negligible && twins.agreeing.insert(entry).second;
  });
  return twins;
}

bool is_clear(const TwinComparison& twins) { return twins.outputs_agree && twins.departing.empty(); }

void take_the_better(TwinComparison& twins, const TwinComparison& again) {
  twins.outputs_agree = twins.outputs_agree || again.outputs_agree;
  for (const auto& [slot, apart] : again.agreeing) {
    twins.departing.erase(slot);
    const auto [known, added] = twins.agreeing.try_emplace(slot, apart);
    known->second = std::min(known->second, apart);
  }
}

}  // namespace

TwinComparison compare_with_twin(Survey& wide, Rig& shipped, const std::vector<std::size_t>& slots) {
  TwinComparison twins = compare_here(wide.point(), shipped, slots);
  const auto blurred = [&](const auto& entry) {
    return entry.second > std::sqrt(epsilon_of(shipped)) && entry.second < 1;
  };
  if (is_clear(twins) && std::ranges::none_of(twins.agreeing, blurred)) return twins;
  wide.move_on();
  take_the_better(twins, compare_here(wide.point(), shipped, slots));
  if (!is_clear(twins)) take_the_better(twins, compare_above_rounding(wide.point().rig, shipped, slots));
  return twins;
}

}  // namespace gradgate
