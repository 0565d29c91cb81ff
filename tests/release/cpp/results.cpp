// Every name of the first release's <gradgate/check.h> and <gradgate/result.h>.
#include <gradgate/check.h>

#include <iostream>

int main() {
  using namespace gradgate;
  const CheckOptions options{{"known"}, {"reference"}, {"gradient"}, 2, true};
  const std::vector<Result> results = check(split(options).at(0));
  const Result& result = results.at(0);
  const Finding& finding = result.findings.at(0);
  const Rung& rung = finding.ladder.at(0);
  const HeatMap& map = finding.heat_map.value();
  std::cout << to_string(results) << result.reason << result.seconds << result.replay << finding.message
            << finding.hint << finding.mode << finding.stage << rung.step << rung.analytic << rung.numeric
            << rung.bracket[0] << rung.error << rung.uncertainty << result.resolution.value_or(0)
            << result.fallbacks.size() << result.measures.size();
  const Result positional{"known", "reference", "gradient", 2, Status::known_failure, "doubled"};
  const bool named = result.case_name == positional.case_name && result.engine == positional.engine &&
                     result.contract == positional.contract && result.seed == positional.seed &&
                     to_string(result.status) == "known_failure" && result.evaluations > 0;
  const bool located = finding.severity == Severity::failure && to_string(finding.severity) == "failure" &&
                       finding.tensor == "input0" && finding.kind == "scaled" && !finding.follows &&
                       finding.shape == Shape{4} && finding.index && finding.analytic && finding.numeric &&
                       finding.bracket && map.rows * map.columns == std::ssize(map.error);
  // An engine can be asked for after another has run a backward.
  const bool later = ok(check({.cases = {"views"}, .engines = {"cpu"}, .contracts = {"gradient"}}));
  return named && located && ok(results) && later ? 0 : 1;
}
