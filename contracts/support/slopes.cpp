#include "contracts/support/slopes.h"

#include <algorithm>

#include "harness/base/phrase.h"
#include "harness/explain/diagnose.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/listener.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// The tensors furthest from the outputs mostly suffer from the first, so they get the least work.
Depth depth_for(std::size_t rank, std::size_t failures, bool large) {
  const bool sparing = large || failures > most_tensors_of_a_kernel;
  if (rank < (sparing ? 1 : 3)) return Depth::extent;
  if (rank < (sparing ? 2 : 6)) return Depth::element;
  return rank < (large ? 6 : 12) ? Depth::pattern : Depth::listed;
}

bool never_moves(const Judgement& judgement) {
  return judgement.flat ||
         (judgement.verdict == Verdict::inconclusive && !judgement.ladder.empty() &&
          std::ranges::all_of(judgement.ladder, [](const Rung& rung) { return rung.numeric == 0; }));
}

/// Without the flush, a stale cache is what the user asked to see. The tensors that never move the outputs
/// are the cached ones, even in float32; the others only meet old weights on their way.
Outcome blame_cache(const Rig& rig, const Judgements& judgements) {
  const bool found_cached =
      std::ranges::any_of(judgements, [](const auto& entry) { return never_moves(entry.second); });
  Outcome outcome;
  for (const auto& [slot, judgement] : judgements) {
    if (judgement.verdict == Verdict::inconclusive) outcome.undecided = {Obstacle::stale};
    if (found_cached ? !never_moves(judgement) : judgement.verdict != Verdict::fail) continue;
    outcome.findings.push_back(
        about(rig.slots()[slot], kinds::flat,
              "stale cache: the forward does not follow its weights, so slopes cannot be measured",
              "the backward is not to blame; run with the flush, and see the contract cache"));
  }
  return outcome;
}

/// Where the surrogate is made of cuts alone, they were held, and the gradient must match what is left.
bool is_excused(const Point& point, std::size_t slot, const Judgement& judgement) {
  const Trial& trial = point.rig.trial();
  const bool held = !trial.traits.straight_through.empty() && trial.traits.automatic_backward &&
                    !trial.cold && point.rig.twin() != Twin::oracle;
  return is_surrogate(trial, point.rig.slots()[slot]) &&
         !(held && judgement.verdict == Verdict::fail && point.predictions.reached(slot));
}

}  // namespace

bool is_surrogate(const Trial& trial, const Slot& slot) {
  return trial.declared.surrogate && slot.is_among(trial.declared.surrogate->tensors);
}

bool may_be_cut(const Trial& trial, const Slot& slot) {
  return is_surrogate(trial, slot) && (slot.is_input() || !trial.declared.surrogate->tensors.empty());
}

std::vector<std::size_t> failures_in(const Rig& rig, const Judgements& judgements) {
  std::vector<std::size_t> failed;
  for (const auto& [slot, judgement] : judgements) {
    if (judgement.verdict == Verdict::fail) failed.push_back(slot);
  }
  std::reverse(failed.begin(),
               std::ranges::find_if(failed, [&](std::size_t slot) { return rig.slots()[slot].is_input(); }));
  return failed;
}

std::vector<Finding> record(Outcome& outcome, Point& point, const Judgements& judgements) {
  const Trial& trial = point.rig.trial();
  if (trial.stale && !trial.flush) {
    outcome.absorb(blame_cache(point.rig, judgements));
    if (outcome.failed() || outcome.undecided) return {};
  }
  double passed = 0;
  for (const auto& [index, judgement] : judgements) {
    const Slot& slot = point.rig.slots()[index];
    if (judgement.verdict == Verdict::pass) {
      outcome.verified = true;
      ++passed;
      outcome.resolve(point.projector.precision(), judgement.resolution);
      if (!trial.explain || judgement.ladder.empty()) continue;
      outcome.findings.push_back(
          about(slot, kinds::ladder, phrase("agrees, at a resolution of {:.1e}", judgement.resolution)));
      outcome.findings.back().ladder = judgement.ladder;
    } else if (judgement.verdict == Verdict::inert) {
      outcome.vacuous = "no tensor moves the outputs, so there is no slope to check";
    } else if (is_excused(point, index, judgement)) {
      outcome.skip(Reason::declared, "the gradient of " + slot.name,
                   "the case declares a surrogate gradient: " + trial.declared.surrogate->reason);
    } else if (judgement.verdict == Verdict::inconclusive) {
      if (!outcome.undecided) outcome.undecided = {judgement.obstacle, slot.name + ": "};
      outcome.findings.push_back(about(slot, kinds::inconclusive, std::string(describe(judgement.obstacle))));
      outcome.findings.back().ladder = judgement.ladder;
    }
  }
  if (passed > 0) outcome.measures["tensors"] = std::max(outcome.measures["tensors"], passed);

  std::vector<std::size_t> failed = failures_in(point.rig, judgements);
  std::erase_if(failed, [&](std::size_t slot) { return is_excused(point, slot, judgements.at(slot)); });
  std::vector<std::string> names(failed.size());
  std::ranges::transform(failed, names.begin(),
                         [&](std::size_t slot) { return point.rig.slots()[slot].name; });
  std::vector<Finding> failures;
  failures.reserve(failed.size());
  for (const std::size_t slot : failed)
    failures.push_back(diagnose(point, slot, judgements.at(slot), Depth::listed));
  for (std::size_t rank = 0; rank < failed.size(); ++rank) {
    const Depth depth = depth_for(rank, failed.size(), point.is_large());
    if (depth == Depth::listed) break;
    // Explaining may take longer than there is time for.
    Listener<std::vector<Finding>>::announce(failures);
    Finding& failure = failures[rank] = diagnose(point, failed[rank], judgements.at(failed[rank]), depth);
    // Nobody means a wrong tail or a transpose.
    if (failure.kind != kinds::localised && failure.kind != kinds::transposed &&
        names.size() <= most_tensors_of_a_kernel && !is_surrogate(trial, point.rig.slots()[failed[rank]]))
      failure.hint += if_meant(trial, "surrogate", names);
  }
  if (!failures.empty()) Listener<std::vector<Finding>>::announce(failures);
  return failures;
}

std::optional<Outcome> unmeasurable(const Point& point) {
  if (point.rig.differentiable().empty())
    return Outcome{.vacuous = "there is no parameter or floating input"};
  if (point.projector.measured() == 0) {
    if (point.projector.all_ordinary())
      return Outcome{.vacuous = "the outputs are empty, or none is floating"};
    return Outcome{.undecided = Undecided{Obstacle::no_finite_output}};
  }
  // Scatter at the level of rounding is noise that the ladder measures.
  if (point.predictions.scatter() > 1e3 * norm(point.projector.rounding()) + coarsest * coarsest) {
    return Outcome{.undecided = Undecided{Obstacle::unrepeatable}};
  }
  return std::nullopt;
}

void note_left_out(Outcome& outcome, const Projector& projector) {
  if (!projector.left_out().empty())
    outcome.skip(Reason::masked, "some outputs", listing(projector.left_out()));
}

}  // namespace gradgate
