// What a declared failure excuses, and what it does not.
#pragma once

#include <gradgate/result.h>

#include <vector>

#include "harness/subject/subject.h"

namespace gradgate {

/// A failure that blames only tensors that its declarations allow becomes `known_failure`. A declaration that
/// outlives its fault would hide the next one, so a pass becomes `fail`.
void apply_known_failures(Result& result, std::vector<KnownFailure> known);

}  // namespace gradgate
