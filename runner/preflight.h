// What all the contracts need to know of one case, on one engine, under one seed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "harness/state/instance_pool.h"
#include "harness/subject/trainer.h"
#include "runner/runner.h"
#include "runner/table.h"

namespace gradgate {

/// Each fact is measured once, for the first contract that needs it, and no fact depends on which that is.
/// What the layer throws here is left for the contracts to report.
class Preflight {
 public:
  /// Reads the declarations, modes and types, and finds the inputs that the layer refuses to differentiate.
  /// The known failures become those of this engine, from the case and the options alike. Throws what
  /// building the case does.
  Preflight(const Case& checked, const std::string& engine, const RunOptions& options);
  Preflight(const Preflight&) = delete;
  Preflight& operator=(const Preflight&) = delete;

  bool is_of(const Case& checked, const std::string& engine, const RunOptions& options) const;
  const Trial& first_trial() const { return trials_.front(); }
  const Trials& trials() const { return trials_; }
  const Declarations& declared() const { return trials_.front().declared; }
  /// Null unless the case is an optimiser or a training loop, to which nothing below applies.
  Trainer* trainer() const { return dynamic_cast<Trainer*>(trainer_.get()); }

  /// The trials that a contract should run, holding the facts that it needs.
  Trials trials_for(const Contract& contract);
  /// Runs a contract, on instances that earlier ones have left where that is safe. Whatever is found on such
  /// an instance is measured again on new ones, as a replay would.
  Outcome check(const Contract& contract, const Trials& trials);
  /// Whether the layer is stale, or throws once it is warm.
  bool misbehaves_when_warm();
  /// Throws if the forward of some example returned no tensor.
  void require_outputs() const;
  /// A way out, if a backward throws and a constant input cures it.
  std::string advice_on(const Thrown& thrown) const;

  /// The results so far, by contract, for those that a fault blocks.
  std::map<std::string, Result> verdicts;

 private:
  /// An instance after one forward and backward.
  Rig warmed(std::size_t example);
  void find_refused_inputs(std::size_t example);
  void advise(const Trial& trial);
  void find_warm_behaviour();
  /// Returns whether both modes compute the same, to the bit.
  bool examine_warm(Rig warm);
  /// If it is sound, the instance that showed this goes to the next contract.
  std::string why_float64_is_unsound(const Trial& trial);

  std::int64_t evaluations_ = 0;
  Trials trials_;
  std::unique_ptr<Subject> trainer_;
  std::vector<KnownFailure> configured_;
  std::optional<std::size_t> example_without_outputs_;
  std::map<std::size_t, std::string> advice_;  ///< For each example.
  std::optional<Rig> first_;  ///< Saves building another. It is dropped before any contract runs.
  std::map<std::size_t, Forward> first_forwards_;  ///< For each example whose backward ran too.
  InstancePool pool_;
  bool lends_;
  bool knows_warm_behaviour_ = false;
  bool stale_ = false;
  bool throws_when_warm_ = false;
  bool ignores_mode_ = false;
  std::map<std::size_t, std::string> no_float64_;
  bool strict_;
};

}  // namespace gradgate
