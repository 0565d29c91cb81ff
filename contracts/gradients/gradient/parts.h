// The parts of the contract gradient.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contracts/support/contract.h"
#include "harness/slopes/survey.h"

namespace gradgate {

/// A survey's judgements, apart from the tensors whose faults other contracts or trials report.
struct Findings {
  Judgements judgements;
  std::vector<std::string> severed;
  std::vector<std::string> not_finite;
  std::vector<Finding> repeated;  ///< Of an earlier trial, for tensors that are about as wrong here.
};

Findings survey_slots(Survey& survey, std::vector<std::size_t> slots);

/// Diagnoses the failures, and blames their stages.
Outcome report(Point& point, const Findings& found);

/// Unless the outcome has already failed.
void add_layouts(Outcome& outcome, Rig& shipped, const Projector& projector);

/// Lists tensors that float64 has verified, and that have no verdict in a narrow type.
void list_unresolved(Outcome& outcome, Dtype dtype, const std::vector<std::string>& names);

/// Judges the named tensors or, given none, all, in the rig's own precision.
Outcome check_alone(Rig& rig, const std::optional<std::vector<std::string>>& names = {});

/// Float64 gives the verdict, and what ships must bear it out.
Outcome check_with_twin(Survey& wide);

}  // namespace gradgate
