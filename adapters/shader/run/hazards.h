// Races and faults of shared memory, in the words of the shader's author.
#pragma once

#include <gradgate/result.h>

#include <vector>

#include "adapters/shader/run/isolated_run.h"

namespace gradgate::shader {

struct Hazard {
  enum class Kind {
    race,
    stray,      ///< An index into shared memory is out of bounds.
    unwritten,  ///< Shared memory is read before any write. The value may yet be dropped.
    unseen,     ///< Some accesses were not searched.
  };
  Kind kind = Kind::race;
  const Step* step = nullptr;
  Id variable = 0;  ///< If it is in shared memory.
  /// Of a race: it is between work groups, or in shared memory between invocations that no common size of
  /// subgroup would join.
  bool across_subgroups = false;
  Finding finding;
};

/// Traces every dispatch. Gives at most one hazard of each kind for each step and memory.
std::vector<Hazard> find_hazards(const Program& program, IsolatedRun& isolated);

}  // namespace gradgate::shader
