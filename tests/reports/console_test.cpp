#include "reports/console.h"

#include <boost/test/unit_test.hpp>

#include "harness/base/phrase.h"
#include "samples.h"

namespace gradgate {
namespace {

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

BOOST_AUTO_TEST_CASE(the_console_tells_each_story_once_and_the_gravest_last) {
  BOOST_TEST(format_results(testing::sample_report().results) == R"(warning: dense: tape on cpu
  warning (inert): gate: moves nothing

known_failure: ctc: gradient on cpu
  right only through a softmax

inconclusive: noisy: gradient on cpu
  forward does not repeat

error: <a href="x">&\x1b: tape on cpu
  it threw ]]>
  </failure>\x07

fail: blocks:case: gradient on reference, cpu
  failure (scaled): up.weight [64, 16]: backward is 0.5 times the measured slope
    where:    stage up, train and eval mode
    evidence: element [3, 1], got 0.21, expected 0.42, bracket [0.41, 0.43]
    also affects: embed.weight, input0
    hint:     look for a missing factor
  replay: gradgate check blocks.py:case --engine reference --contract gradient --seed 0

fail: dense: finite on cpu
  failure (nan): not finite
    evidence: got nan, bracket [-inf, inf]

on cpu, 1 operator fell back to the host, where PyTorch is compared with itself: aten::erf

9 results: 2 pass, 3 fail, 1 known_failure, 1 inconclusive, 1 skipped, 1 error; 1 with warnings
)");
}

BOOST_AUTO_TEST_CASE(a_skip_is_shown_on_request_or_if_it_is_all_there_is) {
  const Result passed{.status = Status::pass};
  const Result skipped{.reason = "it has no clone; add one"};
  BOOST_TEST(!has(format_results(std::array{passed, skipped}), skipped.reason));
  BOOST_TEST(has(format_results(std::array{passed, skipped}, {.explain = true}), skipped.reason));
  BOOST_TEST(has(format_results(std::array{skipped}), skipped.reason));
}

/// The same result under two contracts.
std::vector<Result> twice(Result result) {
  result.case_name = "block";
  result.engine = "cpu";
  std::vector results(2, result);
  results[0].contract = "gradient";
  results[1].contract = "tape";
  return results;
}

BOOST_AUTO_TEST_CASE(one_cause_in_several_contracts_is_printed_once) {
  const std::vector errors = twice({.status = Status::error, .reason = "eval mode throws"});
  const std::string once = "error: block: gradient, tape on cpu\n  eval mode throws\n\n2 results: 2 error\n";
  BOOST_TEST(format_results(errors) == once);
  BOOST_TEST(format_results(errors, {.explain = true}) == once);

  std::vector warnings =
      twice({.status = Status::pass, .findings = {{.severity = Severity::warning, .message = "odd"}}});
  BOOST_TEST(has(format_results(warnings), "warning: block: gradient, tape on cpu\n"));
  warnings[1].findings[0].message = "odder";
  BOOST_TEST(has(format_results(warnings), "warning: block: tape on cpu\n"));
}

BOOST_AUTO_TEST_CASE(what_was_not_measured_is_counted_and_listed_on_request) {
  std::vector results =
      twice({.status = Status::pass, .not_measured = {{"eval mode", "refused", "train only"}}});
  results[1].not_measured.push_back({"w in bfloat16", "rounding"});
  results[1].findings.push_back({.severity = Severity::warning, .kind = "detached"});
  BOOST_TEST(format_case_line(results).ends_with(" 2 pass; 2 not measured; warning: detached\n"));
  BOOST_TEST(!has(format_results(results), "train only"));
  BOOST_TEST(has(format_results(results), "2 things not measured"));
  BOOST_TEST(has(format_results(results, {.explain = true}),
                 "not measured: block: gradient, tape on cpu: eval mode (refused): train only\n"
                 "not measured: block: tape on cpu: w in bfloat16 (rounding)\n"));
}

BOOST_AUTO_TEST_CASE(a_finding_names_its_example_and_point) {
  const Result result{.status = Status::fail,
                      .findings = {{.mode = "eval", .example = 2, .point = {{"heads", "2"}, {"n", "33"}}}}};
  BOOST_TEST(has(format_result(result), "eval mode, example 2, at heads=2 n=33\n"));
}

BOOST_AUTO_TEST_CASE(a_percentage_is_never_absurd) {
  BOOST_TEST(percent(11.4) == "1140%");
  BOOST_TEST(percent(1.3e15) == "more than 10000%");
}

BOOST_AUTO_TEST_CASE(operators_that_fell_back_are_named_for_each_engine) {
  const Result result{.engine = "toy", .status = Status::pass, .fallbacks = {{"aten::abs", 2}}};
  BOOST_TEST(format_results(std::array{result}).starts_with("on toy, 1 operator fell back"));
}

BOOST_AUTO_TEST_CASE(engines_that_blame_different_tensors_are_told_apart) {
  std::vector<Result> results{testing::sample_failure("cpu"), testing::sample_failure("vulkan")};
  results[1].findings.push_back({.tensor = "down.bias"});
  const std::string text = format_results(results);
  BOOST_TEST(has(text, "gradient on cpu\n"));
  BOOST_TEST(has(text, "gradient on vulkan\n"));
}

BOOST_AUTO_TEST_CASE(a_long_list_of_findings_is_cut_short_but_names_every_tensor) {
  Result result{.status = Status::fail};
  for (int i = 0; i < 9; ++i)
    result.findings.push_back({.tensor = "t" + std::to_string(i), .message = "wrong"});
  BOOST_TEST(has(format_result(result), "t5: wrong\n  and 3 more, which --explain shows: t6, t7, t8\n"));
  BOOST_TEST(has(format_result(result, {.explain = true}), "t8: wrong\n"));
}

BOOST_AUTO_TEST_CASE(numbers_that_differ_look_different) {
  const Result result{.status = Status::fail, .findings = {{.analytic = 1.00000002, .numeric = 1.00000005}}};
  BOOST_TEST(has(format_result(result), "got 1.00000002, expected 1.00000005"));
}

BOOST_AUTO_TEST_CASE(the_ladder_and_colour_come_only_on_request) {
  const Result result = testing::sample_failure("cpu");
  BOOST_TEST(!has(format_result(result), "1.0e-03"));
  BOOST_TEST(has(format_result(result, {.explain = true}), "1.0e-03"));
  BOOST_TEST(!has(format_result(result), "\x1b"));
  BOOST_TEST(has(format_result(result, {.colour = true}), "\x1b[31mfail\x1b[0m"));
}

}  // namespace
}  // namespace gradgate
