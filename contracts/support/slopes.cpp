#include "contracts/support/slopes.h"

#include <algorithm>

#include "harness/explain/diagnose.h"
#include "core/magnitude.h"
#include "core/phrase.h"
#include "harness/slopes/thresholds.h"

namespace gradgate {
namespace {

/// The tensors furthest from the outputs mostly suffer from the first, so they get the least work.
Depth depth_for(std::size_t rank, bool large) {
  if (rank < (large ? 1 : 3)) return Depth::extent;
  return rank < (large ? 2 : 12) ? Depth::element : Depth::pattern;
}

}  // namespace

bool is_surrogate(const Trial& trial, const Slot& slot) {
  if (!trial.declared.surrogate) return false;
  const std::vector<std::string>& names = trial.declared.surrogate->tensors;
  return names.empty() || std::ranges::any_of(names, [&](const std::string& name) {
           return name == slot.name || std::ranges::count(slot.aliases, name) > 0;
         });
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
  std::vector<std::string> inert;
  std::vector<std::string> excused;
  for (const auto& [index, judgement] : judgements) {
    const Slot& slot = point.rig.slots()[index];
    if (judgement.verdict == Verdict::pass) {
      outcome.verified = true;
      outcome.resolve(judgement.resolution);
      if (!trial.explain || judgement.ladder.empty()) continue;
      outcome.findings.push_back(about(slot, Severity::note, "ladder",
                                       phrase("agrees, at a resolution of {:.1e}", judgement.resolution)));
      outcome.findings.back().ladder = judgement.ladder;
    } else if (judgement.verdict == Verdict::inert) {
      inert.push_back(slot.name);
    } else if (is_surrogate(trial, slot)) {
      excused.push_back(slot.name);
    } else if (judgement.verdict == Verdict::inconclusive) {
      if (outcome.undecided.empty()) outcome.undecided = slot.name + ": " + judgement.why;
      outcome.findings.push_back(about(slot, Severity::note, "inconclusive", judgement.why));
      outcome.findings.back().ladder = judgement.ladder;
    }
  }
  if (!inert.empty()) {
    outcome.vacuous = "no tensor moves the outputs, so there is no slope to check";
    outcome.findings.push_back(
        {.severity = Severity::note,
         .kind = "inert",
         .message = "not verified, as the outputs do not depend on it: " + listing(inert)});
  }
  if (!excused.empty()) {
    outcome.vacuous = "the case declares a surrogate gradient: " + trial.declared.surrogate->reason;
    outcome.findings.push_back({.severity = Severity::note,
                                .kind = "surrogate",
                                .message = phrase("not verified, as declared ({}): {}",
                                                  trial.declared.surrogate->reason, listing(excused))});
  }

  std::vector<Finding> failures;
  for (const std::size_t slot : failures_in(point.rig, judgements)) {
    if (is_surrogate(trial, point.rig.slots()[slot])) continue;
    failures.push_back(
        diagnose(point, slot, judgements.at(slot), depth_for(failures.size(), is_large(point))));
    Finding& failure = failures.back();
    if (failure.kind != "localised" && failure.kind != "transposed")
      failure.hint += if_meant(trial, "surrogate");
  }
  return failures;
}

std::optional<Outcome> unmeasurable(const Point& point) {
  if (point.rig.differentiable().empty())
    return Outcome{.vacuous = "there is no parameter or floating input"};
  if (point.projector.measured() == 0) {
    if (point.projector.all_ordinary()) return Outcome{.vacuous = "the outputs are empty, or none is floating"};
    return Outcome{.undecided = "no output is finite; give inputs inside the layer's domain"};
  }
  // Scatter at the level of rounding is noise that the ladder measures.
  if (point.predictions.scatter() > 1e3 * norm(point.projector.rounding()) + coarsest * coarsest) {
    return Outcome{.undecided =
                       "the forward does not repeat under one seed, so no slope can be measured; look for a "
                       "random generator of the layer's own, or for state that outlives an instance"};
  }
  return std::nullopt;
}

void note_left_out(Outcome& outcome, const Projector& projector) {
  if (projector.left_out().empty()) return;
  outcome.findings.push_back({.severity = Severity::note,
                              .kind = "left_out",
                              .message = "not measured: " + listing(projector.left_out())});
}

}  // namespace gradgate
