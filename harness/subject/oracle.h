// Another case, in any language, standing in for what the author of a layer meant.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate {

/// What an oracle must look like to stand in for a layer.
struct LayerSignature {
  std::vector<Slot> slots;
  /// What the oracle calls a slot, where its author says. Otherwise slots are matched by name, and inputs
  /// failing that by position.
  std::map<std::string, std::string> oracle_names;
  std::vector<Output> outputs;  ///< Names and shapes, in order.
  Declarations declarations;
};

struct Oracle {
  Case source;
  std::size_t example = 0;
};

/// The example of one of the cases whose tensors have the signature's names and shapes.
/// Throws Unsupported, saying how each differs, if there is none, and std::invalid_argument if two cases fit.
Oracle find_oracle(const LayerSignature& signature, std::span<const Case> candidates);

/// Shows the oracle under the signature's names and roles, holding `values`,
/// of which there is one for each slot.
std::unique_ptr<Subject> stand_in(const Oracle& oracle, const Build& build, LayerSignature signature,
                                  std::span<const SnapshotPtr> values);

}  // namespace gradgate
