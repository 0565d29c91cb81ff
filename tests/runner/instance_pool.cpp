// Instances that serve one contract after another.
#include <boost/test/unit_test.hpp>

#include "../harness/subject/toy.h"
#include "runner/runner.h"

using namespace gradgate;

namespace {

std::int64_t complaints(const Result& result) {
  return std::ssize(result.findings) -
         std::ranges::count(result.findings, Severity::note, &Finding::severity);
}

/// Runs the contracts in a row, expects of each what it gives alone, and returns the builds of the row.
int builds_in_a_row(const toy::Layer& layer, const std::vector<std::string>& contracts) {
  int builds = 0;
  const Case plain = toy::case_of(layer);
  Case counted = plain;
  counted.build = [&](const Build& build) { return ++builds, plain.build(build); };
  Runner runner;
  for (const std::string& contract : contracts) {
    const Result later = runner.run(counted, host_engine, contract, {});
    const Result alone = Runner().run(plain, host_engine, contract, {.contracts = {contract}});
    BOOST_TEST((later.status == alone.status && later.resolution == alone.resolution), contract);
    BOOST_TEST(complaints(later) == complaints(alone), contract);
  }
  return builds;
}

/// From its forward of this number on, its outputs are twice as large.
toy::Layer tiring(int limit) {
  toy::Layer layer = toy::dense(4, 5);
  layer.forward = [inner = layer.forward, limit, calls = 0](toy::Tensors& tensors) mutable {
    Values outputs = inner(tensors);
    ++calls;
    for (double& value : outputs) value *= calls >= limit ? 2 : 1;
    return outputs;
  };
  return layer;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(pool)

BOOST_AUTO_TEST_CASE(contracts_that_are_not_about_a_new_instance_build_none) {
  const toy::Layer layer = toy::dense(4, 5);
  BOOST_TEST(builds_in_a_row(layer, {"gradient", "subgradient", "finite", "training"}) ==
             builds_in_a_row(layer, {"gradient"}));
}

BOOST_AUTO_TEST_CASE(the_float64_instance_that_the_preflight_tried_is_the_one_that_is_measured) {
  int wide_builds = 0;
  const Case plain = toy::case_of(toy::dense(4, 5));
  Case counted = plain;
  counted.build = [&](const Build& build) { return wide_builds += build.float64, plain.build(build); };
  BOOST_TEST((Runner().run(counted, host_engine, "gradient", {}).status == Status::pass));
  BOOST_TEST(wide_builds == 1);
}

BOOST_AUTO_TEST_CASE(no_verdict_depends_on_how_many_forwards_an_instance_has_behind_it) {
  for (int limit = 10; limit < 80; ++limit)
    builds_in_a_row(tiring(limit), {"gradient", "subgradient", "training", "purity", "gradient"});
}

BOOST_AUTO_TEST_SUITE_END()
