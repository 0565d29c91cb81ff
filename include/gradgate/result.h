// What a check returns. The fields mirror the JSON report (docs/reports.md).
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradgate {

using Shape = std::vector<std::int64_t>;

enum class Status { pass, fail, known_failure, inconclusive, skipped, error };
enum class Severity { failure, warning, note };

/// The name used in reports.
std::string_view to_string(Status status);
std::string_view to_string(Severity severity);

/// One step of the ladder behind a verdict: slopes of the weighted outputs along one direction.
struct Rung {
  double step = 0;                  ///< Relative to each element's scale.
  double analytic = 0;              ///< What backward predicts.
  double numeric = 0;               ///< The central difference.
  std::array<double, 2> bracket{};  ///< The sum of every output's interval of one-sided differences.
  double error = 0;                 ///< Relative disagreement, over all weightings of the outputs.
  double uncertainty = 0;           ///< Relative uncertainty of the measurement at this step.
};

/// Where a tensor is wrong. The tensor is seen as a matrix (leading axes by last axis) cut into blocks.
struct HeatMap {
  std::int64_t rows = 0;      ///< Blocks down.
  std::int64_t columns = 0;   ///< Blocks across.
  std::vector<double> error;  ///< Relative error of each block, row by row.
};

/// What moves what: how far each part of an output (a row) moves when one part of the inputs (a column)
/// changes.
struct Influence {
  std::string axis;  ///< What the parts are, such as "time".
  std::int64_t parts = 0;
  std::vector<double> change;       ///< Relative to the output's size, row by row.
  std::vector<std::int64_t> leaks;  ///< The cells that move and should not.
};

/// What a case computes, in the form that a baseline stores and compares.
struct Fingerprint;

/// One thing that a contract found. Empty strings and optionals do not apply to it.
struct Finding {
  Severity severity = Severity::failure;
  std::string tensor;
  std::string kind;     ///< The pattern, such as "scaled" or "severed".
  std::string message;  ///< What is wrong.
  std::string hint;     ///< The likely cause, and what to do.
  std::string mode;     ///< "train" or "eval".
  std::string stage;    ///< The submodule, autograd node or operator at fault.
  bool follows =
      false;  ///< This tensor only suffers from the fault in `stage`, which an earlier finding names.
  std::optional<Shape> shape;
  std::optional<Shape> index;  ///< A wrong element, which `analytic`, `numeric` and `bracket` describe.
  std::optional<double> analytic;
  std::optional<double> numeric;
  std::optional<std::array<double, 2>> bracket;
  std::vector<Rung> ladder;
  std::optional<HeatMap> heat_map;
  std::optional<double> error;  ///< How wrong the tensor is, relative to its size.
  std::optional<Influence> influence;
  std::optional<std::int64_t> example;  ///< Counted from 1, if the case has several.
  /// The sizes, values or parameters that show it, as --set takes them. Empty for the example as it stands.
  std::map<std::string, std::string> point;
  std::string exemption;  ///< The rule that makes it milder than its kind, such as "reentrant_checkpoint".
  std::shared_ptr<const Fingerprint> fingerprint;  ///< Of this example and point, in a note of that kind.
};

/// Something that a contract set out to measure, and did not.
struct NotMeasured {
  std::string what;    ///< Such as "eval mode" or "up.weight in bfloat16". It is the same in every run.
  std::string reason;  ///< Such as "refused" or "rounding".
  std::string detail;  ///< The cause in words.
};

/// How one point of a sweep went. One that the case refuses is `skipped`.
struct SweepPoint {
  std::map<std::string, std::string> parameters;
  Status status = Status::skipped;
  std::string reason;
};

/// The verdict of one contract on one case, engine and seed.
struct Result {
  std::string case_name;
  std::string engine;
  std::string contract;
  std::uint64_t seed = 0;
  Status status = Status::skipped;
  std::string reason;                ///< Set unless the status is pass or fail.
  std::optional<double> resolution;  ///< The smallest relative error that the run would have caught.
  std::int64_t evaluations = 0;      ///< Forward passes.
  double seconds = 0;
  std::map<std::string, std::int64_t> fallbacks;  ///< Operators that ran on LibTorch, with their calls.
  std::map<std::string, double> measures;         ///< Figures of the contract, such as "allocated_bytes".
  std::string replay;                             ///< A shell command that repeats this result.
  std::vector<Finding> findings;
  std::map<std::string, std::string> parameters;  ///< The case's arguments that were set, as text.
  /// The resolution in each precision that was measured, such as "bfloat16". `resolution` is the coarsest.
  std::map<std::string, double> resolutions;
  std::vector<SweepPoint> sweep;  ///< Every point that was run, in order of size. Empty without a sweep.
  std::vector<NotMeasured> not_measured;
  std::string stopped;  ///< Why a search over sizes, values or parameters ended, such as "budget".
};

}  // namespace gradgate
