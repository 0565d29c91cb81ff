// One setting in which a case is checked: an engine, a seed, an example and a mode.
#pragma once

#include <gradgate/result.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/result.h"
#include "harness/search/point.h"
#include "harness/subject/case.h"
#include "harness/subject/noise.h"

namespace gradgate {

/// Which of a trial's subjects to build.
enum class Twin {
  shipped,        ///< On the trial's engine, in the layer's own precision.
  reseeded,       ///< The same, but the layer comes from another seed.
  host,           ///< On the host engine, in the layer's own precision.
  float64,        ///< The layer's own code on the host engine, in float64.
  oracle,         ///< What its author meant, in float64 if it has that.
  narrow_oracle,  ///< The same in its own precision.
};

/// Values in the place of an input's example.
struct OtherInput {
  std::string name;
  Shape shape;
  SnapshotPtr values;
};

class InstancePool;

struct Trial {
  const Case* checked = nullptr;
  std::int64_t* evaluations = nullptr;  ///< Counts the forwards of all trials of one result.
  InstancePool* pool = nullptr;         ///< Where `settled` may borrow an instance.
  std::string engine = host_engine;
  std::uint64_t seed = 0;
  Parameters parameters;
  std::size_t example = 0;
  std::optional<Mode> mode;  ///< Empty if the layer has none.
  Declarations declared;
  /// The types of the floating slots as the layer ships. Points are rounded to them, in float64 too, so that
  /// every precision can be put at the same point.
  std::map<std::string, Dtype> shipped_types;
  std::vector<OtherInput> other_inputs;  ///< Given to every twin that is built.
  Layout inputs = Layout::contiguous;
  bool flush = true;     ///< Flush caches after every write.
  bool explain = false;  ///< Keep the ladders of tensors that pass.

  /// The contract was named, by a flag or a tag, and not only called for by the case.
  bool asked_for = false;
  SearchOptions search;
  /// The contracts that this one follows have found nothing, so what is amiss at the example is noise.
  bool vouched = false;
  bool keeps_forms = false;  ///< Symmetric and triangular inputs move only within their form.
  /// The wrong slopes that earlier trials of this result have reported.
  const std::vector<Finding>* reported = nullptr;

  // What the preflight found.
  Traits traits;                     ///< Of this example, in the mode as built.
  std::vector<std::string> refused;  ///< Inputs that the layer refuses to differentiate.
  std::string no_float64;            ///< If set, why float64 is not to be used.
  bool stale = false;                ///< A warm instance differs from a cold one.
  bool throws_when_warm = false;     ///< A second forward and backward throw, and the first do not.
  bool cold = false;                 ///< For either cause, a new subject is built for every forward.

  std::unique_ptr<Subject> build(Twin twin) const;
  /// Whether there is a Twin::oracle. Its slots have the layer's names, but it may lack those that it does
  /// not read. Its outputs come in the layer's order, and claim no gradient if it has no backward.
  bool has_oracle() const { return declared.reference; }
  Pass pass(bool autograd = true) const;
  Dtype shipped_type(const Slot& slot) const;
  /// Whether what ships is already float64 on the host, and so has no wider twin.
  bool ships_wide() const;
  /// The relative error that the case accepts in this slot's gradient; 0 if it declares none.
  double tolerance_of(const Slot& slot) const;
  /// The same on every engine, so that they all see the same points.
  Key key() const { return Key(seed).fork(example); }
  /// The spelling of a declaration in the case's language; see Framework::how_to.
  std::string how_to(const std::string& declaration, const std::string& otherwise = "") const;
};

}  // namespace gradgate
