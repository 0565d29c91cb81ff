// Turning the judgements of a survey into findings, for the contracts that measure slopes.
#pragma once

#include <string>
#include <vector>

#include "contracts/support/contract.h"
#include "harness/slopes/survey.h"

namespace gradgate {

/// More failures than one kernel has tensors are nearly always the wake of one stage.
inline constexpr std::size_t most_tensors_of_a_kernel = 8;

/// Whether the case declares that this tensor's gradient is not meant to be its slope.
bool is_surrogate(const Trial& trial, const Slot& slot);

/// Whether it may also get no gradient at all. A surrogate that names no tensor excuses that of inputs alone.
bool may_be_cut(const Trial& trial, const Slot& slot);

/// The slots that failed, nearest to the outputs first: parameters from last to first, then inputs.
std::vector<std::size_t> failures_in(const Rig& rig, const Judgements& judgements);

/// Records the passes, inert tensors and undecided ones, and diagnoses the failures at the point. Those
/// that a surrogate excuses are listed as not measured. Returns the findings of the others,
/// which are not added to the outcome.
std::vector<Finding> record(Outcome& outcome, Point& point, const Judgements& judgements);

/// Why a point cannot be measured at all, as an outcome; nothing if it can.
std::optional<Outcome> unmeasurable(const Point& point);

/// Lists the outputs that the projector leaves out.
void note_left_out(Outcome& outcome, const Projector& projector);

}  // namespace gradgate
