// The gate as a property: over random histories of edits, exit 0 means that nothing got worse.
// The layers are real, and so are the runner, the reports, the merge and the baseline.
#include <boost/test/unit_test.hpp>
#include <map>
#include <random>

#include "../harness/subject/toy.h"
#include "cli/conclusion.h"
#include "reports/console.h"
#include "reports/gate/baseline.h"
#include "reports/gate/merge.h"
#include "reports/json.h"
#include "reports/selection.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

using Generator = std::mt19937;

enum class Fault { none, slight, gross, cut, nan };

const std::array<std::string, 3> tensor_names{"weight", "bias", "x"};

/// The truth about one case, which the gate sees only through its results.
struct Truth {
  std::array<Fault, 3> faults{};
  std::string error;  ///< What the forward throws.
  bool frozen_bias = false;
  bool narrow = false;  ///< It has no float64, and a float32 in which little can be resolved.
  std::vector<KnownFailure> known;
  bool configured = false;  ///< The known failures are in gradgate.json.

  Fault fault(std::size_t tensor) const {
    return tensor == 1 && frozen_bias ? Fault::none : faults.at(tensor);
  }
  bool is_healthy() const {
    return error.empty() && fault(0) == Fault::none && fault(1) == Fault::none && fault(2) == Fault::none;
  }
};

using Project = std::map<std::string, Truth>;

Case case_of(const std::string& name, const Truth& truth) {
  toy::Layer layer = toy::dense(3, 4, [truth](toy::Tensors& gradients) {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      constexpr std::array factors{1.0, 1.001, 3.0, 0.0, std::numeric_limits<double>::quiet_NaN()};
      for (double& value : gradients[i]) value *= factors.at(static_cast<std::size_t>(truth.fault(i)));
      if (truth.fault(i) == Fault::cut) gradients[i].clear();
    }
  });
  if (truth.frozen_bias) layer.slots[1].role = Role::buffer;
  if (!truth.error.empty())
    layer.forward = [truth](toy::Tensors&) -> Values { throw LayerError(truth.error); };
  layer.has_float64 = !truth.narrow;
  if (!truth.configured) layer.declared.known_failures = truth.known;
  Case made = toy::case_of(layer);
  made.name = name;
  return made;
}

/// Through shards and JSON, as in CI.
Report run(const Project& project, const std::vector<std::string>& contracts) {
  std::vector<ShardFile> files;
  for (const std::uint32_t index : {1U, 2U}) {
    Report report{.selection = {.contracts = contracts, .folders = {"."}}, .shard = Shard{index, 2}};
    for (const auto& [name, truth] : project) {
      if (!in_shard(report.shard, name)) continue;
      // A file that is always there, so that only its folder can tell that a case has gone from it.
      report.cases.push_back({name, "."});
      const Case checked = case_of(name, truth);
      RunOptions options{.contracts = contracts};
      if (truth.configured) options.known_failures = truth.known;
      Runner runner;
      for (const std::string& contract : contracts)
        report.results.push_back(runner.run(checked, host_engine, contract, options));
    }
    files.push_back({"shard", report_from_json(to_json(report))});
  }
  return merge_shards(std::move(files), contract_names());
}

void edit(Project& project, Generator& generator) {
  const std::string name(1, static_cast<char>('a' + generator() % 3));
  const bool is_new = !project.contains(name);
  Truth& truth = project[name];
  if (is_new) return;
  const std::size_t tensor = generator() % 3;
  switch (generator() % 12) {
    case 0:
      project.erase(name);
      break;
    case 1:
      truth = {};
      break;
    case 2:
      truth.error = std::array{"", "no such module", "division by zero"}.at(generator() % 3);
      break;
    case 3:
      truth.frozen_bias = !truth.frozen_bias;
      break;
    case 4:
      if (truth.is_healthy()) truth.narrow = true;
      break;
    case 5:
    case 6: {
      const Fault fault = truth.fault(tensor);
      if (fault == Fault::none) break;
      truth.known.push_back({fault == Fault::cut   ? "tape"
                             : fault == Fault::nan ? "finite"
                                                   : "gradient",
                             "why"});
      if (generator() % 2 == 0) truth.known.back().tensors = {tensor_names.at(tensor)};
      truth.configured = generator() % 2 == 0;
      break;
    }
    default:
      truth.faults.at(tensor) = static_cast<Fault>(generator() % 5);
      truth.narrow = false;
  }
}

/// Stated from the truth alone. A case that cannot run had nothing to lose but the cause of its error.
bool got_worse(const Truth& before, const Truth& now) {
  if (!now.error.empty()) return now.error != before.error;
  if (!before.error.empty()) return !now.is_healthy() && now.known.empty();
  for (std::size_t i = 0; i < 3; ++i) {
    if (before.fault(i) == Fault::none && now.fault(i) != Fault::none) return true;
    if (before.fault(i) == Fault::slight && now.fault(i) == Fault::gross) return true;
  }
  return before.is_healthy() && ((now.frozen_bias && !before.frozen_bias) || (now.narrow && !before.narrow));
}

bool got_worse(const Project& before, const Project& now) {
  return std::ranges::any_of(before,
                             [&](const auto& entry) {
                               return now.contains(entry.first) ? got_worse(entry.second, now.at(entry.first))
                                                                : entry.second.is_healthy();
                             }) ||
         std::ranges::any_of(now, [&](const auto& entry) {
           return !before.contains(entry.first) && !entry.second.is_healthy() && entry.second.known.empty();
         });
}

bool runs_something(const Project& project) {
  return std::ranges::any_of(project, [](const auto& entry) { return entry.second.error.empty(); });
}

bool has_an_undeclared_fault(const Project& project) {
  return std::ranges::any_of(project, [](const auto& entry) {
    const Truth& truth = entry.second;
    for (std::size_t i = 0; i < 3; ++i) {
      const auto covers = [&](const KnownFailure& known) {
        return known.tensors.empty() || known.tensors.front() == tensor_names.at(i);
      };
      if (truth.fault(i) != Fault::none && std::ranges::none_of(truth.known, covers)) return true;
    }
    return !truth.error.empty();
  });
}

std::string faults_of(const Project& project) {
  std::string text;
  for (const auto& [name, truth] : project) {
    text += " " + name + ":";
    for (std::size_t i = 0; i < 3; ++i)
      text += std::array{" none", " slight", " gross", " cut", " nan"}.at(
          static_cast<std::size_t>(truth.fault(i)));
  }
  return text + "\n";
}

BOOST_AUTO_TEST_CASE(exit_0_means_that_nothing_got_worse) {
  const std::array<std::vector<std::string>, 3> selections{
      {{"gradient"}, {"gradient", "tape"}, {"gradient", "tape", "finite"}}};
  std::size_t green = 0;
  std::size_t worse = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    Generator generator(seed);
    const std::vector<std::string>& contracts = selections.at(seed % selections.size());
    Project accepted{{"a", {}}, {"b", {}}};
    Report baseline = run(accepted, contracts);
    for (int step = 0; step < 20; ++step) {
      Project project = accepted;
      for (unsigned edits = 1 + generator() % 2; edits > 0; --edits) edit(project, generator);
      Report report = run(project, contracts);
      BOOST_TEST_CONTEXT("seed " << seed << ", step " << step << "\nbefore:" << faults_of(accepted)
                                 << format_results(baseline.results) << "now:" << faults_of(project)
                                 << format_results(report.results)) {
        if (has_an_undeclared_fault(project)) BOOST_REQUIRE(exit_code_of(report) != exit_verified);
        // The gate does not cry wolf: a report meets itself.
        report.baseline = Baseline(report, "same.json").compare(report);
        BOOST_REQUIRE((exit_code_of(report) == exit_verified) == runs_something(project));

        report.baseline = Baseline(baseline, "old.json").compare(report);
        const bool is_green = exit_code_of(report) == exit_verified;
        BOOST_REQUIRE(!is_green || !got_worse(accepted, project));
        green += is_green ? 1 : 0;
        worse += got_worse(accepted, project) ? 1 : 0;
      }
      if (generator() % 3 == 0) continue;
      accepted = project;
      baseline = report;
    }
  }
  BOOST_TEST(green > 500U);
  BOOST_TEST(worse > 500U);
}

}  // namespace
}  // namespace gradgate
