// Another case, in any language, standing in for what the author of a layer meant.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate {

/// What an oracle must look like to stand in for a layer.
struct LayerSignature {
  std::vector<Slot> slots;
  std::vector<SnapshotPtr> values;  ///< One for each slot.
  /// What the oracle calls a slot, where its author says. Otherwise slots are matched by name, and inputs
  /// failing that by position.
  std::map<std::string, std::string> oracle_names;
  std::vector<std::string> outputs;  ///< Their names, in order.
  std::optional<Mode> mode;          ///< Without one, the oracle stays in the mode that it was built in.
  Declarations declarations;
};

/// The reference does not have the layer's tensors.
struct Misfit : Unsupported {
  using Unsupported::Unsupported;
};

/// Builds in float64 if that is asked for and can be done, and else in the subject's own precision.
std::unique_ptr<Subject> build_widest(const SubjectFactory& factory, Build build);

/// Shows `inner` under the signature's names and roles, with its shapes and values. Throws Misfit.
std::unique_ptr<Subject> stand_in(LayerSignature signature, std::unique_ptr<Subject> inner);

/// The cases that a layer names as its reference, of which one must fit it.
class Reference {
 public:
  /// They run on `engine`, or if that is empty on their first.
  explicit Reference(std::vector<Case> candidates, std::string engine = "");

  /// An example with the signature's shapes comes first; failing that, one whose inputs can be given them.
  /// The reference gets those of the build's parameters that it has. Throws Misfit, saying how each candidate
  /// differs, if none fits, and std::invalid_argument if two have the very shapes.
  std::unique_ptr<Subject> stand_in(const Build& build, LayerSignature signature);

 private:
  struct Fit {
    Case source;
    std::size_t example = 0;
  };

  Build request_for(const Fit& fit, Build build) const;
  Fit find(const Build& build, const LayerSignature& signature) const;

  std::vector<Case> candidates_;
  std::string engine_;
  std::map<std::string, Fit> fits_;  ///< By the layer's shapes and parameters.
};

}  // namespace gradgate
