// What the preflight saves, and what it must not hide.
#include <boost/test/unit_test.hpp>

#include "../harness/subject/toy.h"
#include "runner/runner.h"

using namespace gradgate;

BOOST_AUTO_TEST_SUITE(preflight)

BOOST_AUTO_TEST_CASE(contracts_in_a_row_share_it_and_get_what_they_would_alone) {
  int builds = 0;
  Case counted = toy::case_of(toy::dense(4, 5));
  counted.build = [&builds, inner = counted.build](const Build& build) { return ++builds, inner(build); };
  const Result alone = Runner().run(counted, host_engine, "training", {});
  const int builds_alone = builds;
  Runner runner;
  runner.run(counted, host_engine, "gradient", {});
  builds = 0;
  const Result later = runner.run(counted, host_engine, "training", {});
  BOOST_TEST(builds < builds_alone);
  BOOST_TEST((later.status == Status::pass && later.evaluations == alone.evaluations));
}

BOOST_AUTO_TEST_CASE(a_breakdown_during_a_step_is_not_the_edge_of_a_domain) {
  toy::Layer layer = toy::dense(4, 5);
  layer.forward = [inner = layer.forward, calls = 0](toy::Tensors& tensors) mutable {
    if (++calls == 10) throw DeviceLost("gone");
    return inner(tensors);
  };
  Runner runner;
  const Result result = runner.run(toy::case_of(layer), host_engine, "gradient", {});
  BOOST_TEST(
      (result.status == Status::error && result.reason == "gone" && runner.breakage() == Breakage::device));
}

BOOST_AUTO_TEST_SUITE_END()
