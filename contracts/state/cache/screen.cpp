#include "contracts/state/cache/screen.h"

#include <algorithm>

#include "harness/state/jitter.h"

namespace gradgate {
namespace {

class WarmAgainstCold {
 public:
  WarmAgainstCold(Rig warm, std::vector<Pass> passes) : warm_(std::move(warm)), passes_(std::move(passes)) {
    for (std::size_t i = 0; i < warm_.slots().size(); ++i) own_.push_back(warm_.point(i));
  }

  std::optional<Outcome> run() {
    if (!consult_cold()) return std::nullopt;
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      if (!follows_write(pass, Route::in_place) || !follows_write(pass, Route::raw)) return std::nullopt;
    }
    for (std::size_t pass = 0; checkpoint_ && pass < passes_.size(); ++pass) {
      if (!follows_load(pass)) return std::nullopt;
    }
    return outcome_;
  }

 private:
  /// It comes first, because its flush would empty an engine's caches for the warm one too.
  bool consult_cold() {
    Rig cold(warm_.trial(), Twin::reseeded);
    const auto parts = [](const Slot& slot) { return std::tie(slot.name, slot.shape); };
    if (!std::ranges::equal(warm_.slots(), cold.slots(), {}, parts, parts)) return false;
    displace(cold, cold.trial().key().fork("cache"), {.inputs = 0, .frozen = true});
    for (std::size_t i = 0; i < cold.slots().size(); ++i) other_.push_back(cold.point(i));
    if (Saving* saving = cold.subject().saving()) checkpoint_ = saving->save();
    for (const Pass& pass : passes_) {
      cold.subject().flush_caches();
      expected_.push_back(outputs_of(cold.forward(pass)));
    }
    cold.subject().flush_caches();
    return true;
  }

  void put(const std::vector<SnapshotPtr>& values, std::size_t slot, Route route = Route::in_place) {
    if (warm_.point(slot) != values[slot]) warm_.assign(slot, values[slot], route);
  }

  /// Only the weights change after the instance is warm, so that no other write can refresh a cache.
  bool follows_write(std::size_t pass, Route route) {
    const std::vector<std::size_t> weights = weights_of(warm_);
    for (std::size_t i = 0; i < own_.size(); ++i)
      put(std::ranges::binary_search(weights, i) ? own_ : other_, i);
    return follows(pass, [&] {
      for (const std::size_t slot : weights) put(other_, slot, route);
    });
  }

  bool follows_load(std::size_t pass) {
    for (std::size_t i = 0; i < own_.size(); ++i) put(own_, i);
    return follows(pass, [&] {
      warm_.subject().saving()->load(*checkpoint_);
      warm_.resync();
    });
  }

  bool follows(std::size_t pass, const std::function<void()>& change) {
    warm_.forward(passes_[pass]);
    // Outputs that are already the expected ones would prove nothing.
    if (same(expected_[pass], outputs_of(warm_.forward(passes_[pass])))) return false;
    change();
    const Observation seen = outputs_of(warm_.forward(passes_[pass]));
    return expect_same(outcome_, expected_[pass], seen, nullptr).same() && !outcome_.blocked &&
           warm_.slots().size() == own_.size();
  }

  Rig warm_;
  std::vector<Pass> passes_;
  std::vector<SnapshotPtr> own_;
  std::vector<SnapshotPtr> other_;  ///< The cold instance's point.
  std::optional<std::string> checkpoint_;
  std::vector<Observation> expected_;  ///< For each pass.
  Outcome outcome_;
};

}  // namespace

std::vector<std::size_t> weights_of(const Rig& rig) {
  std::vector<std::size_t> weights;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if (slot.is_weight() && slot.dtype != Dtype::integer && slot.size() > 0) weights.push_back(i);
  }
  return weights;
}

std::optional<Outcome> screen_for_caches(const Trial& trial, const Trials& trials) {
  // A layer that is told of each write needs its weights changed one at a time.
  if (trial.stale || trial.throws_when_warm || trial.declared.told_of_writes) return std::nullopt;
  std::vector<Pass> passes;
  for (const Trial& each : trials) {
    if (each.example == trial.example) passes.insert(passes.end(), {each.pass(true), each.pass(false)});
  }
  Trial unflushed = trial;
  unflushed.flush = false;
  try {
    Rig warm = settled(unflushed, Twin::shipped);
    if (warm.initialises_itself()) return std::nullopt;
    if (weights_of(warm).empty()) return Outcome{.vacuous = "the layer has no weights"};
    return WarmAgainstCold(std::move(warm), std::move(passes)).run();
  } catch (const LayerError&) {
    return std::nullopt;
  }
}

}  // namespace gradgate
