// Parameters that cannot leave their initial values, as when both factors of a product start at zero.
#include <algorithm>

#include "contracts/gradients/effects/effects.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"

namespace gradgate {
namespace {

constexpr int seeds = 3;
/// Steps in a row that wake no parameter. Each zero-initialised gate on the way takes one step to open.
constexpr int idle_steps = 6;

using Levels = std::map<std::string, double>;

/// The largest element of each parameter's gradient.
Levels differentiate(Rig& rig, const Forward& forward, Key key) {
  rig.backward(random_upstream(forward, key));
  Levels levels;
  for (const std::size_t slot : rig.differentiable()) {
    if (rig.slots()[slot].role != Role::parameter) continue;
    const Summary summary = rig.gradient(slot)->summarise();
    levels[rig.slots()[slot].name] = std::isfinite(summary.norm) ? summary.largest : INFINITY;
  }
  return levels;
}

/// The parameters are as built. The inputs are jittered, since an example may hold zeros that data does not.
Rig as_built(const Trial& trial) {
  Rig rig = settled_widest(trial);
  jitter(rig, first_point(trial), {.parameters = 0});
  return rig;
}

/// Whether an initialiser set the tensor, as to zeros, ones or an identity, and did not draw it.
bool looks_set(const Snapshot& values, std::int64_t size) {
  const Summary summary = values.summarise();
  return summary.nonzero.count < size || summary.norm >= (1 - 1e-6) * summary.largest * std::sqrt(size);
}

/// Those with no gradient as built, and one that is more than rounding at a jittered point. The values that
/// were set must be the cause: with an expert that no token happens to choose, it is the draw.
std::vector<Slot> suspects_in(const Trial& trial) {
  Rig rig = settled_widest(trial);
  Levels built = differentiate(rig, rig.forward(), trial.key());
  if (std::ranges::none_of(built, [](const auto& entry) { return entry.second == 0; })) return {};
  std::map<std::size_t, SnapshotPtr> set;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (slot.role == Role::parameter && looks_set(*rig.point(i), slot.size())) set[i] = rig.point(i);
  }
  const Levels jittered = differentiate(rig, jitter(rig, first_point(trial)), trial.key());
  for (const auto& [slot, values] : set) rig.assign(slot, values);
  for (const auto& [name, level] : differentiate(rig, rig.forward(), trial.key())) built[name] += level;
  double largest = 0;
  for (const auto& [name, level] : jittered) largest = std::max(largest, level);
  std::vector<Slot> suspects;
  for (const auto& [name, level] : jittered) {
    if (built[name] == 0 && level > std::sqrt(epsilon_of(rig)) * std::max(largest, 1e-3))
      suspects.push_back(rig.slots()[*rig.find(name)]);
  }
  return suspects;
}

/// Removes the suspects that get a gradient while the layer trains.
void train(const Trial& trial, std::vector<Slot>& suspects) {
  Rig rig = as_built(trial);
  std::set<std::string> awake;
  for (int step = 0, idle = 0; idle < idle_steps && !suspects.empty(); ++step, ++idle) {
    const Key key = trial.key().fork("stuck").fork(step);
    Pass pass = trial.pass();
    pass.seed = key.bits() >> 33;
    std::vector<Shift> shifts;
    for (const auto& [name, level] : differentiate(rig, rig.forward(pass), key)) {
      if (level == 0) continue;
      if (awake.insert(name).second) idle = -1;
      const std::size_t slot = *rig.find(name);
      shifts.push_back({slot,
                        {.motion = Motion::add,
                         .direction = rig.direction_in({}, rig.whole(slot)),
                         .reach = -0.1 * rig.typical(slot) / level,
                         .addend = rig.gradient(slot)}});
    }
    std::erase_if(suspects, [&](const Slot& slot) { return awake.contains(slot.name); });
    for (const Shift& shift : shifts) rig.move(shift);
    if (!suspects.empty()) rig.settle(pass);  // A schedule in a buffer may open a branch too.
  }
}

}  // namespace

std::vector<Finding> stuck_parameters(const Trials& trials) try {
  // A layer that computes the same in both modes has trials in only one.
  Trials training = trials;
  std::erase_if(training, [](const Trial& trial) { return trial.mode == Mode::eval; });
  if (training.empty()) training = trials;

  std::vector<Slot> suspects;
  for (const Trial& trial : training) {
    for (const Slot& slot : suspects_in(trial)) {
      if (std::ranges::count(suspects, slot.name, &Slot::name) == 0) suspects.push_back(slot);
    }
  }
  for (int seed = 0; seed < seeds; ++seed) {
    for (Trial trial : training) {
      if (seed > 0) trial.pool = nullptr;
      trial.seed += seed;
      if (!suspects.empty()) train(trial, suspects);
    }
  }
  std::vector<Finding> findings;
  findings.reserve(suspects.size());
  for (const Slot& slot : suspects) {
    findings.push_back(about(
        slot, kinds::stuck,
        phrase(
            "it has a gradient at other weights, but from the initial ones its gradient stays exactly zero "
            "for {} steps, under {} seeds",
            idle_steps, seeds),
        "it will never train; look for two factors that both start at zero, or an initialiser that is not "
        "called"));
  }
  return findings;
} catch (const LayerError&) {
  return {};  // The steps have left the layer's domain, or the other checks report it.
}

}  // namespace gradgate
