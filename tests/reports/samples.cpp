#include "samples.h"

#include <limits>

namespace gradgate::testing {

Result sample_failure(const std::string& engine) {
  Result result{"blocks:case", engine, "gradient", 0, Status::fail};
  result.replay = "gradgate check blocks.py:case --engine " + engine + " --contract gradient --seed 0";
  for (const std::string mode : {"train", "eval"}) {
    result.findings.push_back({.tensor = "up.weight",
                               .kind = "scaled",
                               .message = "backward is 0.5 times the measured slope",
                               .hint = "look for a missing factor",
                               .mode = mode,
                               .stage = "up",
                               .shape = Shape{64, 16},
                               .index = Shape{3, 1},
                               .analytic = 0.21,
                               .numeric = 0.42,
                               .bracket = {{0.41, 0.43}},
                               .ladder = {{1e-3, 0.21, 0.42, {0.41, 0.43}, 0.5, 1e-7}},
                               .heat_map = HeatMap{1, 2, {0.5, 0}}});
    for (const std::string tensor : {"embed.weight", "input0"}) {
      result.findings.push_back(
          {.tensor = tensor, .kind = "mismatch", .mode = mode, .stage = "up", .follows = true});
    }
  }
  return result;
}

Report sample_report() {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Finding inert{
      .severity = Severity::warning, .tensor = "gate", .kind = "inert", .message = "moves nothing"};
  const Finding overflow{.kind = "nan",
                         .message = "not finite",
                         .analytic = std::numeric_limits<double>::quiet_NaN(),
                         .bracket = {{-infinity, infinity}}};
  Report report{
      .versions = {{"gradgate", "0.1.0"}},
      .engines = {{"vulkan", "llvmpipe", "Mesa"}},
      .selection = {.targets = {"blocks.py"}, .filters = {"*"}},
      .shard = Shard{},
      .plan = "digest",
      .cases = {{"blocks:case", "blocks.py", {"heavy"}}},
      .baseline = BaselineChanges{.missing = {{"gone", "cpu", "tape", 0, Status::pass, std::nullopt, true}}},
      .coverage = Coverage{2, {"ours.Forgotten"}, true}};
  report.results = {sample_failure("reference"),
                    sample_failure("cpu"),
                    {"dense",
                     "cpu",
                     "allocation",
                     0,
                     Status::pass,
                     "",
                     1e-8,
                     4,
                     0.25,
                     {{"aten::erf", 2}},
                     {{"allocated_bytes", 64}}},
                    {.case_name = "dense",
                     .engine = "cpu",
                     .contract = "tape",
                     .status = Status::pass,
                     .findings = {inert}},
                    {.case_name = "dense",
                     .engine = "cpu",
                     .contract = "finite",
                     .status = Status::fail,
                     .findings = {overflow}},
                    {"dense", "cpu", "clone", 0, Status::skipped, "it has no clone"},
                    {"noisy", "cpu", "gradient", 0, Status::inconclusive, "forward does not repeat"},
                    {"ctc", "cpu", "gradient", 0, Status::known_failure, "right only through a softmax"},
                    {"<a href=\"x\">&\x1b", "cpu", "tape", 0, Status::error, "it threw ]]>\n</failure>\x07"}};
  report.planned = report.results.size();
  return report;
}

}  // namespace gradgate::testing
