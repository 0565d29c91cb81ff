#include "harness/explain/blame.h"

#include <algorithm>
#include <map>
#include <set>

#include "harness/slopes/ladder.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// A stage is at fault if the gradients arriving at its outputs are right and one that leaves it is wrong.
class StageSearch {
 public:
  StageSearch(Point& point, std::vector<Stage> stages, const std::set<std::size_t>& failed)
      : point_(point), stages_(std::move(stages)), checks_left_(point.is_large() ? 200 : 2000) {
    for (std::size_t slot = 0; slot < point.rig.slots().size(); ++slot) {
      if (!is_tap(slot)) wrong_[slot] = failed.contains(slot);
    }
  }

  /// The stage that gets a wrong tensor's gradient wrong by itself, if any. The innermost comes first.
  const Stage* owner_of(std::size_t slot) {
    for (const bool custom : {true, false}) {
      for (const Stage& stage : stages_) {
        if (stage.custom == custom && uses(stage, slot) && outputs_right(stage)) return &stage;
      }
      for (const Stage& stage : stages_) {
        if (custom && uses(stage, slot) && has_one_user(slot) && adds_a_fault(stage, slot)) return &stage;
      }
    }
    return nullptr;
  }

  /// A stage inside `owner` that spoils a gradient on its way to the tensor, if any.
  const Stage* spoiler_inside(const Stage& owner, std::size_t slot) {
    for (const bool custom : {true, false}) {
      for (const Stage& stage : stages_) {
        if (&stage == &owner || checks_left_ <= 0) break;
        if (stage.custom == custom && is_fed_by(stage, slot) && spoils(stage)) return &stage;
      }
    }
    return nullptr;
  }

  /// The nearest stage after a tensor that spoils the gradient of an intermediate result.
  const Stage* spoiler_of(std::size_t slot) {
    if (!spoilers_) find_spoilers();
    for (const Stage* stage : *spoilers_) {
      if (is_fed_by(*stage, slot)) return stage;
    }
    // A cut hides where the tensor leads, so only the order of the forward is left to go by.
    const auto user = std::ranges::find_if(stages_, [&](const Stage& stage) { return uses(stage, slot); });
    const bool from_the_start = user == stages_.end() || point_.rig.slots()[slot].is_input();
    const Range use = from_the_start ? Range{} : reach(*user);
    // After the stage that uses it, or failing that, inside.
    for (const std::int64_t position : {use.end, use.begin}) {
      for (const Stage* stage : *spoilers_) {
        if (reach(*stage).end > position) return stage;
      }
    }
    return nullptr;
  }

 private:
  bool is_tap(std::size_t slot) const { return point_.rig.slots()[slot].role == Role::tap; }
  static bool uses(const Stage& stage, std::size_t slot) {
    return std::ranges::count(stage.inputs, slot) > 0;
  }

  static bool is_fed_by(const Stage& stage, std::size_t slot) {
    return std::ranges::count(stage.fed_by, slot) > 0;
  }

  /// Taps are numbered in the order of the forward, so a stage lies between its first and last.
  Range reach(const Stage& stage) const {
    Range range{std::ssize(point_.rig.slots()), 0};
    for (const auto* slots : {&stage.inputs, &stage.outputs}) {
      for (const std::size_t slot : *slots) {
        if (!is_tap(slot)) continue;
        range = {std::min<std::int64_t>(range.begin, slot), std::max<std::int64_t>(range.end, slot + 1)};
      }
    }
    return range;
  }

  bool wrong(std::size_t slot) {
    if (const auto known = wrong_.find(slot); known != wrong_.end()) return known->second;
    --checks_left_;
    return wrong_[slot] =
               point_.rig.slots()[slot].size() > 0 &&
               spot_check(point_.projector, point_.through({&slot, 1}, 0),
                          point_.predictions.along({&slot, 1}, 0), likely_step(point_.projector.epsilon()))
                   .wrong;
  }

  bool outputs_right(const Stage& stage) {
    return !stage.outputs.empty() &&
           std::ranges::none_of(stage.outputs, [&](auto slot) { return wrong(slot); });
  }

  /// The one number by which backward's gradient of a slot differs from the slope, if there is one.
  std::optional<double> factor_of(std::size_t slot) {
    const auto [entry, fresh] = factors_.try_emplace(slot);
    if (!fresh || point_.rig.slots()[slot].size() == 0) return entry->second;
    --checks_left_;
    const Slopes predicted = point_.predictions.along({&slot, 1}, 0);
    const Slopes measured =
        measure(point_.projector, point_.through({&slot, 1}, 0), likely_step(point_.projector.epsilon()))
            .weighed;
    const double factor = dot(predicted, measured) / dot(measured, measured);
    Slopes rest = predicted;
    add_scaled(rest, -factor, measured);
    if (measured.size() > 1 && norm(rest) < slack * norm(predicted)) entry->second = factor;
    return entry->second;
  }

  /// A right stage hands on a factor that spoils all of its outputs. One that does not has a fault of its
  /// own, which would otherwise hide behind the first.
  bool adds_a_fault(const Stage& stage, std::size_t input) {
    if (!stage.custom || stage.outputs.empty() || checks_left_ <= 0) return false;
    if (!is_float64(point_.projector.epsilon()) || point_.rig.slots()[input].size() == 0) return false;
    const std::optional<double> factor = factor_of(stage.outputs.front());
    const auto shares_it = [&](std::size_t slot) {
      return factor_of(slot) && std::abs(*factor_of(slot) - *factor) < 100 * slack * std::abs(*factor);
    };
    if (!factor || !std::ranges::all_of(stage.outputs, shares_it) || !point_.predictions.reached(input))
      return false;
    Slopes unscaled(point_.projector.rows());
    add_scaled(unscaled, 1 / *factor, point_.predictions.along({&input, 1}, 0));
    const SpotCheck seen = spot_check(point_.projector, point_.through({&input, 1}, 0), unscaled,
                                      likely_step(point_.projector.epsilon()));
    return seen.wrong && seen.error > coarsest * seen.size;
  }

  /// The gradient of a tensor that is used twice mixes the factors of two paths.
  bool has_one_user(std::size_t slot) const {
    const auto uses_it = [&](const Stage& stage) { return stage.custom && uses(stage, slot); };
    return point_.rig.slots()[slot].is_weight() && point_.rig.slots()[slot].aliases.empty() &&
           std::ranges::count_if(stages_, uses_it) == 1;
  }

  bool spoils(const Stage& stage) {
    const auto is_wrong_tap = [&](std::size_t slot) { return is_tap(slot) && wrong(slot); };
    if (std::ranges::none_of(stage.inputs, is_wrong_tap)) return false;
    return outputs_right(stage) || std::ranges::any_of(stage.inputs, [&](std::size_t slot) {
             return is_wrong_tap(slot) && adds_a_fault(stage, slot);
           });
  }

  void find_spoilers() {
    spoilers_.emplace();
    for (const bool custom : {true, false}) {
      for (const Stage& stage : stages_) {
        if (stage.custom != custom || checks_left_ <= 0) continue;
        const bool holds_one = std::ranges::any_of(*spoilers_, [&](const Stage* inner) {
          return reach(stage).begin <= reach(*inner).begin && reach(*inner).end <= reach(stage).end;
        });
        // Before a known spoiler most gradients are wrong, so one look at the outputs clears a stage.
        const bool in_its_wake = !custom && std::ranges::any_of(*spoilers_, [&](const Stage* later) {
          return reach(stage).end <= reach(*later).begin;
        });
        if (holds_one || (in_its_wake && !outputs_right(stage))) continue;
        if (spoils(stage)) spoilers_->push_back(&stage);
      }
      if (!spoilers_->empty() && point_.is_large()) break;
    }
    std::ranges::stable_sort(*spoilers_, {}, [&](const Stage* stage) { return reach(*stage).end; });
  }

  Point& point_;
  std::vector<Stage> stages_;
  std::map<std::size_t, bool> wrong_;
  std::map<std::size_t, std::optional<double>> factors_;
  std::optional<std::vector<const Stage*>> spoilers_;
  int checks_left_;
};

struct Attribution {
  const Stage* stage = nullptr;
  bool direct = false;
};

Attribution attribute(StageSearch& search, const Slot& tensor, std::size_t slot) {
  const Stage* owner = search.owner_of(slot);
  if (owner != nullptr && owner->custom) return {owner, true};
  // That a submodule's own parameter is wrong says nothing of it, if a stage inside it is at fault.
  if (owner != nullptr && !tensor.is_input()) {
    const Stage* inner = search.spoiler_inside(*owner, slot);
    return inner != nullptr ? Attribution{inner, false} : Attribution{owner, true};
  }
  const Stage* spoiler = search.spoiler_of(slot);
  return spoiler != nullptr ? Attribution{spoiler, false} : Attribution{owner, true};
}

/// Groups findings by stage. In each group the direct ones come first, and one always leads.
void fold(std::vector<Finding>& findings) {
  std::map<std::string, std::size_t> rank;
  for (const Finding& finding : findings) rank.try_emplace(finding.stage, rank.size());
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return std::tuple(finding.stage.empty(), rank[finding.stage], finding.follows);
  });
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (i == 0 || findings[i].stage != findings[i - 1].stage) findings[i].follows = false;
  }
}

}  // namespace

bool blame_stages(Point& point, std::vector<Finding>& findings) {
  Rig& rig = point.rig;
  if (findings.empty() || rig.subject().stages() == nullptr) return false;
  std::set<std::size_t> failed;
  for (const Finding& finding : findings) failed.insert(*rig.find(finding.tensor));

  const auto stages = std::make_shared<std::vector<Stage>>();
  try {
    rig.alter([stages, pass = rig.trial().pass()](Subject& subject) {
      *stages = subject.stages()->open_stages(pass);
    });
    std::vector<std::size_t> taps = rig.differentiable();
    std::erase_if(taps, [&](std::size_t slot) { return rig.slots()[slot].role != Role::tap; });
    point.predictions = Predictions(rig, point.projector, taps);
  } catch (const LayerError&) {
    // Taps can upset a layer that inspects its intermediate results. The verdict stands without them.
    return false;
  }
  StageSearch search(point, *stages, failed);
  bool custom = false;
  for (Finding& finding : findings) {
    const std::size_t slot = *rig.find(finding.tensor);
    const auto [stage, direct] = attribute(search, rig.slots()[slot], slot);
    if (stage == nullptr) continue;
    finding.stage = stage->name;
    finding.follows = !direct;
    custom = custom || stage->custom;
  }
  fold(findings);
  return custom;
}

}  // namespace gradgate
