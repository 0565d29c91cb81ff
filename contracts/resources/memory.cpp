// Kernels write all of their outputs, nothing else, and do not read what a buffer held before.
#include "contracts/resources/resources.h"

namespace gradgate {

Outcome check_memory(const Trials& trials) {
  return over(trials, [](const Trial& trial) {
    Rig rig(trial, Twin::shipped);
    MemoryAudit* audit = rig.subject().memory_audit();
    if (audit == nullptr)
      return Outcome{.vacuous = "only the memory of shaders and C plugins can be guarded"};
    const std::vector<Values> upstream = random_upstream(rig.settle(), trial.key());
    Outcome outcome{.verified = true};
    for (Finding& finding : audit->audit_memory(trial.pass(), upstream)) {
      if (kinds::unsearched == finding.kind) {
        outcome.skip(Reason::budget, "some accesses" + (finding.stage.empty() ? "" : " of " + finding.stage),
                     finding.message);
      } else {
        outcome.findings.push_back(std::move(finding));
      }
    }
    return outcome;
  });
}

}  // namespace gradgate
