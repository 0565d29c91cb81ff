#include "reports/junit.h"

#include <boost/test/unit_test.hpp>
#include <pugixml.hpp>

#include "samples.h"

namespace gradgate {
namespace {

struct SampleXml {
  SampleXml() { BOOST_REQUIRE(document.load_string(to_junit(testing::sample_report()).c_str())); }
  std::string at(const char* path) const { return pugi::xpath_query(path).evaluate_string(document); }

  pugi::xml_document document;
};

BOOST_FIXTURE_TEST_CASE(junit_totals_match_its_tests, SampleXml) {
  BOOST_TEST(at("concat(/*/@tests, ' ', /*/@failures, ' ', /*/@errors, ' ', count(/*/@skipped))") ==
             "11 5 1 0");
  BOOST_TEST(at("string(sum(//testsuite/@skipped))") == "3");
  BOOST_TEST(
      at("concat(count(//testcase), ' ', count(//failure), ' ', count(//error), ' ', count(//skipped))") ==
      "11 5 1 3");
}

BOOST_FIXTURE_TEST_CASE(a_junit_failure_names_the_tensor_and_the_replay, SampleXml) {
  BOOST_TEST(at("//testcase[@classname='blocks:case' and @name='gradient on cpu']/failure/@message") ==
             "up.weight: backward is 0.5 times the measured slope");
  BOOST_TEST(at("contains(//failure, 'replay: gradgate check blocks.py:case')") == "true");
}

BOOST_FIXTURE_TEST_CASE(what_is_missing_or_uncovered_fails_in_junit_too, SampleXml) {
  BOOST_TEST(at("//testcase[@name='gone: tape on cpu']/failure/@message") ==
             "missing; it passed in the baseline");
  BOOST_TEST(at("count(//testcase[@name='coverage of ours.Forgotten']/failure)") == "1");
}

BOOST_AUTO_TEST_CASE(junit_lists_what_a_pass_did_not_measure) {
  const Result result{.status = Status::pass, .not_measured = {{"eval mode", "refused", "train only"}}};
  BOOST_TEST(to_junit({.results = {result}}).find("not measured: eval mode (refused): train only") !=
             std::string::npos);
}

BOOST_FIXTURE_TEST_CASE(names_and_messages_stay_text_in_junit, SampleXml) {
  BOOST_TEST(at("//error/../@classname") == R"(<a href="x">&\x1b)");
  BOOST_TEST(at(R"(contains(//error, '</failure>\x07'))") == "true");
}

}  // namespace
}  // namespace gradgate
