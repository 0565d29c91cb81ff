// Results that are computed and never used.
#include <algorithm>

#include "contracts/gradients/effects/effects.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

/// A layer may skip a branch at random, after it has computed it.
constexpr int further_seeds = 11;

Finding finding_of(const DroppedWork& work) {
  Finding finding{
      .tensor = work.tensors.empty() ? "" : work.tensors.front(),
      .kind = kinds::dropped,
      .message = phrase("in train mode, the result of {} at {} reaches no output and no state",
                        work.operation, work.place),
      .hint = "look for a result that is assigned to the wrong name, overwritten, or not assigned",
      .stage = work.stage};
  if (work.by_wrapper) {
    finding.exemption = exemptions::by_wrapper;
    finding.hint = "a submodule returns it, and its caller uses only another part of that submodule's work";
  }
  return finding;
}

}  // namespace

std::vector<Finding> dropped_work(Rig& rig) try {
  Pass pass = rig.trial().pass();
  pass.mode = Mode::train;
  pass.trace_effects = true;
  std::vector<DroppedWork> dropped = rig.forward(pass).dropped;
  for (int i = 0; i < further_seeds && !dropped.empty(); ++i) {
    pass.seed = rig.trial().key().fork("dropped").fork(i).bits() >> 33;
    const std::vector<DroppedWork> again = rig.forward(pass).dropped;
    std::erase_if(dropped, [&](const DroppedWork& work) {
      return std::ranges::none_of(again, [&](const DroppedWork& other) {
        return other.place == work.place && other.tensors == work.tensors;
      });
    });
  }
  std::vector<Finding> findings(dropped.size());
  std::ranges::transform(dropped, findings.begin(), finding_of);
  return findings;
} catch (const LayerError&) {
  return {};  // The trials in train mode report it.
}

}  // namespace gradgate
