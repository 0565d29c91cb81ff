#include "reports/junit.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>
#include <vector>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "reports/console.h"

namespace gradgate {
namespace {

struct Test {
  std::string name;
  std::string outcome;  ///< The element that it holds: "failure", "error", "skipped", or none for a pass.
  std::string message;
  std::string details;
  double seconds = 0;
};

std::string test_name(const auto& result, const Report& report) {
  const std::string name = result.contract + " on " + result.engine;
  return report.seeds > 1 ? phrase("{}, seed {}", name, result.seed) : name;
}

std::string first_failure(const Result& result) {
  const auto finding = std::ranges::find(result.findings, Severity::failure, &Finding::severity);
  if (finding == result.findings.end()) return result.reason;
  return (finding->tensor.empty() ? "" : finding->tensor + ": ") + finding->message;
}

Test test_of(const Result& result, const Report& report) {
  Test test{.name = test_name(result, report), .seconds = result.seconds};
  if (result.status == Status::fail) {
    test.outcome = "failure";
    test.message = first_failure(result);
  } else if (result.status != Status::pass) {
    // JUnit has no word for a known failure or a doubt, and neither is a pass.
    test.outcome = result.status == Status::error ? "error" : "skipped";
    test.message =
        phrase("{}: {}", to_string(result.status), result.reason.substr(0, result.reason.find('\n')));
  }
  if (is_failure(result.status) || !result.findings.empty() || !result.not_measured.empty())
    test.details = format_result(result);
  return test;
}

std::vector<Test> gate_tests(const Report& report) {
  std::vector<Test> tests;
  if (!report.complete) tests.push_back({"the run is complete", "error", "the run was interrupted"});
  const BaselineChanges comparison = report.baseline.value_or(BaselineChanges{});
  for (const ChangeGroup& group : change_groups(comparison)) {
    for (const Change& change : group.changes) {
      if (!change.blocks || (change.now && is_failure(*change.now))) continue;
      tests.push_back({change.case_name + ": " + test_name(change, report), "failure",
                       phrase("{}; {}", group.name,
                              change.detail.empty() ? "it passed in the baseline" : change.detail)});
    }
  }
  if (report.coverage && report.coverage->blocks()) {
    for (const std::string& name : report.coverage->uncovered) {
      tests.push_back({"coverage of " + name, "failure", "no case builds this class"});
    }
  }
  return tests;
}

void set(pugi::xml_node node, const char* attribute, const std::string& text) {
  node.append_attribute(attribute) = printable_line(text).c_str();
}

void set_totals(pugi::xml_node node, const std::vector<Test>& tests) {
  double seconds = 0;
  for (const Test& test : tests) seconds += test.seconds;
  const auto count = [&](const char* outcome) {
    return std::to_string(std::ranges::count(tests, outcome, &Test::outcome));
  };
  set(node, "tests", std::to_string(tests.size()));
  set(node, "failures", count("failure"));
  set(node, "errors", count("error"));
  // Jenkins's schema allows it on a suite only.
  if (std::string_view(node.name()) == "testsuite") set(node, "skipped", count("skipped"));
  set(node, "time", phrase("{:.3f}", seconds));
}

void add_suite(pugi::xml_node root, const std::string& name, const std::vector<Test>& tests) {
  pugi::xml_node suite = root.append_child("testsuite");
  set(suite, "name", name);
  set_totals(suite, tests);
  for (const Test& test : tests) {
    pugi::xml_node node = suite.append_child("testcase");
    set(node, "classname", name);
    set(node, "name", test.name);
    set(node, "time", phrase("{:.3f}", test.seconds));
    if (test.outcome.empty() && test.details.empty()) continue;
    const pugi::xml_node outcome =
        node.append_child(test.outcome.empty() ? "system-out" : test.outcome.c_str());
    if (!test.outcome.empty()) set(outcome, "message", test.message);
    if (!test.details.empty()) outcome.text() = test.details.c_str();
  }
}

}  // namespace

std::string to_junit(const Report& report) {
  std::map<std::string, std::vector<Test>> suites;
  for (const Result& result : report.results) suites[result.case_name].push_back(test_of(result, report));
  for (const Test& test : gate_tests(report)) suites["gradgate"].push_back(test);

  pugi::xml_document document;
  const pugi::xml_node root = document.append_child("testsuites");
  set(root, "name", "gradgate");
  std::vector<Test> all;
  for (const auto& [name, tests] : suites) {
    add_suite(root, name, tests);
    all.insert(all.end(), tests.begin(), tests.end());
  }
  set_totals(root, all);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace gradgate
