// A case: a named, seeded factory of subjects.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/subject/subject.h"

namespace gradgate {

/// The framework's own kernels on the host, which the other engines are compared with.
inline constexpr const char* host_engine = "reference";
/// gradgate's own engines for LibTorch, which a plugin brings.
inline const std::vector<std::string> bundled_engines{"cpu", "vulkan"};

/// Named arguments of a case, each as it is written on the command line.
using Parameters = std::map<std::string, std::string>;

/// Which instance of a case to make. The same request gives the same values, on every engine.
struct Build {
  std::string engine = host_engine;
  std::uint64_t seed = 0;
  /// Take the layer from a run of the factory under this seed, and only the inputs from `seed`.
  std::optional<std::uint64_t> layer_seed;
  std::size_t example = 0;
  /// Cast floating tensors to float64 after building, and promote the layer's own casts to float32.
  /// The factory throws Unsupported where that cannot be done.
  bool float64 = false;
  Parameters parameters;  ///< Those that are left out keep the case's defaults.
  /// Run the declared reference in place of the layer, with the layer's shapes and values. Only for a case
  /// with Declarations::reference. A reference that has no float64 comes in its own precision.
  bool oracle = false;
};

/// The values that a sweep gives one parameter.
struct Swept {
  std::string name;
  std::vector<std::string> values;  ///< From small to large, if they are numbers.
  std::string usual;                ///< The default, which need not be among them.
};

struct EngineInfo {
  std::string name;
  std::string unavailable;  ///< Why it cannot run, and what to do; empty if it can.
  std::string device;       ///< The one in use.
  std::string driver;
  std::vector<std::string> devices;  ///< Every one that could be chosen.
};

/// What the cases of one adapter share.
struct Framework {
  std::map<std::string, std::string> versions;  ///< Such as {"libtorch", "2.14.1"}.
  std::vector<std::string> engines;             ///< Every name that it knows; the first is the default.
  std::function<EngineInfo(const std::string& engine)> describe;
  /// Returns and resets the count of operators that fell back to the reference. May be empty.
  std::function<std::map<std::string, std::int64_t>()> take_fallbacks;
  std::vector<std::string> extra_contracts;  ///< Run by default for these cases only, such as "memory".
  /// How an author declares something in this language, for hints. The keys are "constant", "flush",
  /// "surrogate", "writes_inputs", "writes_parameters", "clone", "save" and "register". The keys "severed",
  /// "mismatch" and "updated" replace a hint that would speak of another language.
  std::map<std::string, std::string> how_to;
  std::size_t default_engines = 1;    ///< How many of the first engines run when none is named.
  std::vector<std::string> registry;  ///< The operators and layers that should each have a case.
};

using SubjectFactory = std::function<std::unique_ptr<Subject>(const Build&)>;

struct Case {
  std::string name;
  std::vector<std::string> tags;
  std::shared_ptr<const Framework> framework;
  /// Throws Unsupported for an engine that this case cannot run on.
  SubjectFactory build;
  std::vector<std::string> parameters;  ///< The names that Build::parameters may hold.
  std::vector<Swept> sweep;
  /// Why this device may give results that the case was never meant to give; else empty. It is asked when
  /// values are found wrong, and makes that failure inconclusive. May be empty.
  std::function<std::string(const Build&)> device_mismatch;
  /// The names that it counts for in coverage. If there are none, its subject's classes count.
  std::vector<std::string> covers;
  /// In place of `build`, for a reference that is a bare function and has no example: makes the case that
  /// calls the function on tensors like these.
  std::function<Case(const std::vector<Slot>&)> called_on;
};

/// Called by static initialisers, as a plugin loads.
void register_case(Case added);
/// Every case registered so far, in order. A loader finds a plugin's cases by the growth of this list.
const std::vector<Case>& registered_cases();

}  // namespace gradgate
