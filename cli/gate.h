// The baseline of a `check` or a `merge`: reading it, judging by it, and accepting changes into it.
#pragma once

#include <optional>

#include "cli/options/settings.h"
#include "reports/gate/baseline.h"

namespace gradgate {

class Gate {
 public:
  /// Reads the baseline, if there is one. Throws if it cannot serve, or --accept could not write it.
  explicit Gate(const Settings& settings);

  /// See Baseline::review.
  void review(Result& result, const Report& run) const;
  /// Compares a complete report whose results have been reviewed. With --accept, first updates the baseline
  /// and prints what changed in it.
  void judge(Report& run);
  /// Prints the command that accepts the changes that may be meant, if the gate is red for any.
  void offer_to_accept(const Report& run) const;

 private:
  void read();
  void compare(Report& run) const;
  void accept_into_baseline(const Report& run);

  const Settings& settings_;
  Report stored_;
  std::optional<Baseline> baseline_;
};

}  // namespace gradgate
