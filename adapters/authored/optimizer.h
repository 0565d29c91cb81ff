// What the optimisers of C plugins and of shader manifests share.
#pragma once

#include <memory>
#include <string>

#include "harness/subject/candidates.h"
#include "harness/subject/trainer.h"

namespace gradgate {

/// Throws BadValue for a declaration that only a layer can make.
void require_optimizer_declarations(const Declarations& declared);

/// The weights of a run, for an engine that has one group of dense float32 parameters. Throws Unsupported for
/// any other run.
std::vector<Weight> plain_weights(const Setup& setup, bool honours_strides = false);

/// `settings` with the options of the run in their place. A switch becomes 1 or 0.
Parameters with_options(Parameters settings, const Setup& setup);

/// An optimiser in any language, which another names as its reference.
class OptimizerReference {
 public:
  /// Throws std::invalid_argument unless the target has exactly one optimiser.
  OptimizerReference(const ReferenceTarget& named, const LoadTarget& load);

  /// It gets those of the settings and options that its case or its constructor takes.
  std::unique_ptr<TrainingRun> start(Setup setup, const Parameters& settings) const;

 private:
  std::string engine_of(const Case& candidate) const;

  std::string engine_;
  Case source_;
};

}  // namespace gradgate
