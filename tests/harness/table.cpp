// The verdict table, on evidence that is made up here.
#include "harness/verdict/table.h"

#include <boost/test/unit_test.hpp>

using namespace gradgate;

namespace {

Result concluded(Outcome outcome, const std::vector<std::string>& known_in) {
  Result result{.contract = "gradient"};
  conclude(result, std::move(outcome),
           {.known_failures = {{.contract = "gradient", .reason = "old", .tensors = known_in}}});
  return result;
}

bool is_unexpected_pass(const Finding& finding) { return finding.kind == kinds::unexpected_pass; }

}  // namespace

BOOST_AUTO_TEST_SUITE(verdict_table)

BOOST_AUTO_TEST_CASE(a_known_failure_excuses_neither_an_error_nor_another_tensor) {
  const Finding wrong{.tensor = "w", .kind = kinds::scaled};
  BOOST_TEST((concluded({.findings = {wrong}}, {"w"}).status == Status::known_failure));
  BOOST_TEST((concluded({.findings = {wrong}}, {"b"}).status == Status::fail));
  BOOST_TEST((concluded({.error = "it threw"}, {}).status == Status::error));
}

BOOST_AUTO_TEST_CASE(a_failure_at_another_point_excuses_an_unexpected_pass_and_nothing_else) {
  Result passes = concluded({.verified = true}, {"w"});
  BOOST_TEST(passes_unexpectedly(passes));
  exempt(passes, exemptions::fails_elsewhere, is_unexpected_pass);
  BOOST_TEST((passes.status == Status::pass && passes.findings.at(0).exemption == "fails_elsewhere"));

  Result fails = concluded({.findings = {{.tensor = "b", .kind = kinds::scaled}}, .verified = true}, {"w"});
  exempt(fails, exemptions::fails_elsewhere, is_unexpected_pass);
  BOOST_TEST((fails.status == Status::fail));
}

BOOST_AUTO_TEST_SUITE_END()
