// The bytes that one forward and backward allocate stay within the declared budget.

#include "contracts/resources/resources.h"
#include "contracts/support/usage.h"
#include "harness/base/phrase.h"

namespace gradgate {

Outcome check_allocation(const Trials& trials) {
  return over(trials, [](const Trial& trial) {
    const std::optional<Usage> usage = steady_usage(trial);
    if (!usage) return Outcome{.vacuous = cannot_meter};
    const std::int64_t bytes = usage->allocated_bytes;
    Outcome outcome{.verified = true, .measures = {{"allocated_bytes", bytes}}};
    if (const auto budget = trial.declared.allocation_budget; budget && bytes > *budget) {
      outcome.findings.push_back(
          {.kind = kinds::budget,
           .message =
               phrase("one forward and backward allocate {} bytes, and the budget is {}", bytes, *budget),
           .hint = "look for a tensor that is rebuilt inside a loop, or a broadcast that is made in full"});
    }
    return outcome;
  });
}

}  // namespace gradgate
