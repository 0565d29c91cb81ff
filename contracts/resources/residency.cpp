// A forward and backward on a device move nothing to or from the host.

#include "contracts/resources/resources.h"
#include "contracts/support/usage.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

Outcome check_trial(const Trial& trial) {
  if (trial.engine == host_engine) return {.vacuous = "the reference engine keeps its tensors on the host"};
  const std::optional<Usage> metered = steady_usage(trial);
  if (!metered) return {.vacuous = cannot_meter};
  const Usage& usage = *metered;
  if (!usage.on_device) return {.vacuous = "this engine keeps its tensors on the host"};
  Outcome outcome{.verified = true,
                  .measures = {{"uploads", usage.uploads},
                               {"uploaded_bytes", usage.uploaded_bytes},
                               {"downloads", usage.downloads},
                               {"downloaded_bytes", usage.downloaded_bytes}}};
  if (usage.uploads + usage.downloads > 0) {
    outcome.findings.push_back(
        {.kind = kinds::transfer,
         .message = phrase("one forward and backward download {} bytes in {} transfers and upload {} in {}",
                           usage.downloaded_bytes, usage.downloads, usage.uploaded_bytes, usage.uploads),
         .hint =
             "look for a copy to the host and back, or a constant that is built on the host in each call"});
  }
  for (const auto& [name, calls] : usage.fallbacks) {
    outcome.findings.push_back(
        {.kind = kinds::fallback,
         .message = phrase("{} has no kernel on this engine, and ran on the host", name),
         .stage = name});
  }
  return outcome;
}

}  // namespace

Outcome check_residency(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
