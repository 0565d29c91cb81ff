// After its weights change by any route, a warm instance agrees with a cold one.
#include <algorithm>
#include <map>
#include <utility>

#include "contracts/state/cache/histories.h"
#include "contracts/state/cache/screen.h"
#include "contracts/state/state.h"
#include "contracts/support/cold_twin.h"
#include "harness/base/phrase.h"
#include "harness/state/jitter.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Changes the weights of an instance, to the same values each time.
struct WeightUpdate {
  std::string name;
  Route route = Route::in_place;
  std::function<void(Rig&)> apply;
  bool loads = false;
};

/// Doubles the given weights, and moves them a little,
/// since a layer may normalise them or start them at zero.
WeightUpdate rewrite(const std::vector<std::string>& names, Route route, double factor) {
  return {route == Route::raw ? "a raw write" : "an in-place update", route, [=](Rig& rig) {
            for (const std::string& name : names) {
              const std::size_t slot = *rig.find(name);
              rig.move({slot,
                        {.direction = rig.direction_in(rig.trial().key().fork("cache"), rig.whole(slot)),
                         .reach = 0.05,
                         .factor = factor}},
                       route);
            }
          }};
}

std::optional<WeightUpdate> reload(const Trial& trial) {
  Rig donor = settled(trial, Twin::reseeded);
  displace(donor, trial.key().fork("cache"), {.inputs = 0});
  try {
    Saving* saving = donor.subject().saving();
    if (saving == nullptr) return std::nullopt;
    const std::string checkpoint = saving->save();
    // Into an instance that has run, since a lazy one may have nowhere to put it before.
    Rig taker(trial, Twin::shipped);
    taker.settle();
    taker.subject().saving()->load(checkpoint);
    return WeightUpdate{"a load", Route::in_place,
                        [checkpoint](Rig& rig) {
                          rig.subject().saving()->load(checkpoint);
                          rig.resync();
                        },
                        /*loads=*/true};
  } catch (const LayerError&) {
    return std::nullopt;  // For `serialize` to report.
  }
}

/// One autograd setting of one trial. The warm instance is never flushed behind the contract's back.
class CacheCheck {
 public:
  CacheCheck(Trial trial, bool autograd) : trial_(std::move(trial)), pass_(trial_.pass(autograd)) {
    trial_.flush = false;
  }

  Outcome run(const std::optional<WeightUpdate>& load) {
    Rig sample = warmed();
    std::vector<std::string> names;
    for (const std::size_t slot : weights_of(sample)) names.push_back(sample.slots()[slot].name);
    if (names.empty()) return {.vacuous = "the layer has no weights"};

    Outcome outcome;
    std::vector<WeightUpdate> changes{rewrite(names, Route::in_place, 1), rewrite(names, Route::raw, 1)};
    // A layer that is told of each write may drop a copy only on hearing of some other tensor.
    if (trial_.declared.told_of_writes) {
      for (const std::string& name : names) changes.push_back(rewrite({name}, Route::in_place, 1));
    }
    if (load) changes.push_back(*load);
    for (const WeightUpdate& change : changes) {
      const Staleness found = try_change(sample, change);
      outcome.absorb(found.agreement);
      if (found.comparison.same()) continue;
      if (!try_change(sample, {.apply = [](Rig&) {}}).comparison.same()) {
        return {.blocked = Blocked{Owner::purity,
                                   "a second forward differs from the first with no change of weights"}};
      }
      outcome.findings = blame(sample, names, change, found);
      outcome.verified = true;
      if (outcome.failed()) break;
    }
    return outcome;
  }

 private:
  struct Staleness {
    Outcome agreement;
    Comparison comparison;
    bool cured_by_flush = false;
    bool unmoved = false;  ///< The warm outputs are exactly those from before the change.
  };

  Rig warmed() const {
    Rig rig(trial_, Twin::shipped);
    rig.settle(pass_);
    return rig;
  }

  Staleness try_change(const Rig& sample, const WeightUpdate& change) const {
    // The cold one comes first, because its flush would empty an engine's caches for the warm one too.
    Rig cold = cold_twin(sample);
    cold.adopt(sample);
    change.apply(cold);
    // A lazy layer has had to run, and may have made a copy that a load leaves alone.
    for (const std::size_t slot : sample.initialises_itself() ? weights_of(cold) : std::vector<std::size_t>())
      cold.assign(slot, cold.point(slot));
    cold.subject().flush_caches();
    const auto look = [&] { return outputs_of(cold.forward(pass_)); };
    const Observation expected = look();
    cold.subject().flush_caches();

    Rig warm = warmed();
    const Observation before = outputs_of(warm.forward(pass_));
    change.apply(warm);
    const Observation seen = outputs_of(warm.forward(pass_));
    Staleness found;
    found.comparison = expect_same(found.agreement, expected, seen, nullptr);
    if (found.comparison.same()) return found;
    found.unmoved = same(before, seen);
    if (trial_.declared.flush) {
      warm.subject().flush_caches();
      found.cured_by_flush = same(expected, outputs_of(warm.forward(pass_)));
    }
    return found;
  }

  Finding describe(const WeightUpdate& change, const Staleness& found) const {
    Finding finding =
        about(found.comparison.differences.front(), kinds::stale,
              phrase("stale cache: after {}, with autograd {}, a warm instance {}", change.name,
                     pass_.autograd ? "on" : "off",
                     found.unmoved ? "gives its old outputs" : "differs from a cold one"),
              trial_.declared.flush ? "the declared flush does not drop this copy of the weights"
                                    : "a copy of the weights is keyed on something that this write leaves "
                                      "alone, such as an address, a version counter or the mode" +
                                          if_meant(trial_, "flush"));
    if (found.cured_by_flush) {
      finding.exemption = exemptions::declared_flush;
      finding.hint = "the declared flush cures it, so call it after every change of the weights";
    }
    // The layer was told of this change, so it is not enough that the flush cures it.
    if (trial_.declared.told_of_writes && !change.loads) {
      finding.exemption.clear();
      finding.hint = trial_.how_to("updated");
    }
    return finding;
  }

  /// Changes one tensor at a time to find those that are cached.
  std::vector<Finding> blame(const Rig& sample, const std::vector<std::string>& names,
                             const WeightUpdate& change, const Staleness& whole) const {
    std::vector<Finding> findings;
    for (const std::string& name : names) {
      const Staleness found = try_change(sample, rewrite({name}, change.route, 2));
      if (found.comparison.same()) continue;
      Finding& finding = findings.emplace_back(describe(change, found));
      finding.tensor = name;
      finding.shape = sample.slots()[*sample.find(name)].shape;
      finding.index.reset();
    }
    if (findings.empty()) findings.push_back(describe(change, whole));
    return findings;
  }

  Trial trial_;
  Pass pass_;
};

/// The doubling test. Weights baked into a compiled kernel are as stale in a cold instance as in a warm one,
/// so here the witness is backward: a weight with a gradient must move the outputs. `tested` holds the
/// outputs of the example's other mode, if that has been through the test.
std::vector<Finding> baked_weights(Trial trial, Observation& tested) {
  trial.flush = trial.declared.flush;
  Rig rig = settled(trial, Twin::shipped);
  // As built, a factor of zero can keep a weight from moving the outputs, though a wrong backward says it
  // does.
  const Forward start = jitter(rig, trial.key().fork("baked"));
  // A weight that only one mode had baked in would have kept its value as built there, and shown.
  const Observation earlier = std::exchange(tested, outputs_of(start));
  if (identical(earlier, tested)) return {};
  const std::vector<Values> upstream = random_upstream(start, trial.key());
  rig.backward(upstream);
  double level = 0;
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    for (std::size_t j = 0; j < upstream[i].size(); ++j) {
      if (upstream[i][j] != 0) level += std::abs(start.outputs[i].values[j]);
    }
  }
  std::vector<std::size_t> influential;
  for (const std::size_t slot : weights_of(rig)) {
    const double effect =
        rig.slots()[slot].differentiable() ? rig.gradient(slot)->summarise().norm * rig.typical(slot) : 0;
    if (effect > 16 * rounding_allowance(epsilon_of(rig)) * level && effect > 0) influential.push_back(slot);
  }
  std::vector<Finding> findings;
  for (const std::size_t slot : influential) {
    const SnapshotPtr kept = rig.point(slot);
    // A sign or a normalisation hides doubling, but not negation too.
    const bool moved = std::ranges::any_of(std::array{2.0, -1.0}, [&](double factor) {
      rewrite({rig.slots()[slot].name}, Route::in_place, factor).apply(rig);
      try {
        return !std::ranges::equal(start.outputs, rig.forward().outputs, {}, &Output::values,
                                   &Output::values);
      } catch (const LayerError&) {
        return true;
      }
    });
    rig.assign(slot, kept);
    if (moved) continue;
    findings.push_back(
        about(rig.slots()[slot], kinds::baked,
              "stale cache: it has a gradient, but doubling it gives an output ratio of exactly 1",
              "its values were baked in when a kernel or graph was built; pass them as an argument"));
  }
  return findings;
}

Outcome examine(const Trial& trial) {
  const std::optional<WeightUpdate> load = reload(trial);
  Outcome outcome;
  for (const bool autograd : {true, false}) {
    if (!outcome.failed()) outcome.absorb(CacheCheck(trial, autograd).run(load));
  }
  return outcome;
}

Outcome check_trial(const Trial& trial, const std::optional<Outcome>& screened, Observation& tested) {
  Outcome outcome = screened ? *screened : examine(trial);
  if (outcome.verified && !outcome.failed() && !trial.declared.surrogate &&
      trial.traits.straight_through.empty()) {
    outcome.absorb({.findings = baked_weights(trial, tested)});
  }
  if (outcome.failed() || outcome.blocked || trial.throws_when_warm) return outcome;
  outcome.absorb(check_histories(trial, outcome.findings.empty()));
  return outcome;
}

}  // namespace

Outcome check_cache(const Trials& trials) {
  std::map<std::size_t, std::optional<Outcome>> screened;
  std::map<std::size_t, Observation> tested;
  return over(trials, [&](const Trial& trial) {
    if (!screened.contains(trial.example)) screened[trial.example] = screen_for_caches(trial, trials);
    return check_trial(trial, screened[trial.example], tested[trial.example]);
  });
}

}  // namespace gradgate
