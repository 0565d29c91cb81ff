#include "reports/console.h"

#include <boost/test/unit_test.hpp>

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
    spoils:   embed.weight, input0
    hint:     look for a missing factor
  replay: gradgate check blocks.py:case --engine reference --contract gradient --seed 0

fail: dense: finite on cpu
  failure (nan): not finite
    evidence: got nan, bracket [-inf, inf]

on cpu, 1 operator fell back to the host, where PyTorch is compared with itself: aten::erf

9 results: 2 pass, 3 fail, 1 known_failure, 1 inconclusive, 1 skipped, 1 error; 1 with warnings
)");
}

BOOST_AUTO_TEST_CASE(a_skip_is_shown_if_it_has_a_remedy_or_is_all_there_is) {
  const Result passed{.status = Status::pass};
  const Result bare{.reason = "it has no weights"};
  const Result curable{.reason = "it has no clone; add one"};
  BOOST_TEST(!has(format_results(std::array{passed, bare}), bare.reason));
  BOOST_TEST(has(format_results(std::array{passed, bare}, {.explain = true}), bare.reason));
  BOOST_TEST(has(format_results(std::array{bare}), bare.reason));
  BOOST_TEST(has(format_results(std::array{passed, curable}), curable.reason));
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
