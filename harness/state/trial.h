// One setting in which a case is checked: an engine, a seed, an example and a mode.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/case.h"
#include "core/noise.h"

namespace gradgate {

/// Which of a trial's subjects to build.
enum class Instance {
  own,        ///< On the trial's engine, in the layer's own precision.
  reseeded,   ///< The same, but the layer comes from another seed.
  reference,  ///< On the reference engine, in the layer's own precision.
  wide,       ///< On the reference engine, in float64.
};

/// What the trials of one result share.
struct Ledger {
  std::int64_t evaluations = 0;
  /// An untouched `own` subject of the first example, which saves building one.
  std::unique_ptr<Subject> spare;
};

struct Trial {
  const Case* checked = nullptr;
  Ledger* ledger = nullptr;
  std::string engine = host_engine;
  std::uint64_t seed = 0;
  std::size_t example = 0;
  std::optional<Mode> mode;  ///< Empty if the layer has none.
  Declarations declared;
  /// The types of the floating slots as the layer ships. Points are rounded to them, in float64 too, so that
  /// every precision can be put at the same point.
  std::map<std::string, Dtype> shipped_types;
  std::string no_float64;            ///< If set, why float64 is not to be used.
  std::vector<std::string> refused;  ///< Inputs that the layer refuses to differentiate.
  Layout inputs = Layout::contiguous;
  bool flush = true;     ///< Flush caches after every write.
  bool cold = false;     ///< Build a new subject for every forward.
  bool explain = false;  ///< Keep the ladders of tensors that pass.

  std::unique_ptr<Subject> build(Twin twin) const;
  Pass pass(bool autograd = true) const;
  Dtype shipped_type(const Slot& slot) const;
  /// The same on every engine, so that they all see the same points.
  Key key() const { return Key(seed).fork(example); }
  /// The spelling of a declaration in the case's language; see Framework::how_to.
  std::string how_to(const std::string& declaration) const;
};

}  // namespace gradgate
