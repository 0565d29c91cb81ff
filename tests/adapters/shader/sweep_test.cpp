#include <boost/test/unit_test.hpp>

#include "workbench.h"

namespace gradgate::testing {

BOOST_FIXTURE_TEST_SUITE(a_manifests_sweep, Workbench)

BOOST_AUTO_TEST_CASE(is_one_more_case_that_starts_at_the_first_size) {
  set("/sweep", R"({"n": {"from": 2, "to": 7, "step": 2}})");
  const Case swept = load().at(1);
  BOOST_TEST(swept.name == "scale/sweep");
  BOOST_TEST(swept.sweep.at(0).values == (std::vector<std::string>{"2", "4", "6"}));
  const auto shape_at = [&](const Parameters& point) {
    return swept.build({.engine = "vulkan", .parameters = point})->forward({}).outputs.at(0).shape;
  };
  BOOST_TEST(shape_at({}) == (Shape{2, 5}));
  BOOST_TEST(shape_at({{"n", "18"}}) == (Shape{2, 9}));
  BOOST_CHECK_THROW(shape_at({{"n", "3"}}), LayerError);
  BOOST_CHECK_THROW(shape_at({{"n", "many"}}), LayerError);
}

BOOST_AUTO_TEST_CASE(may_stand_in_place_of_sizes) {
  set("/sizes", "");
  set("/sweep", R"({"n": [12, 4]})");
  BOOST_TEST(load().size() == 1);
  BOOST_TEST(load().at(0).name == "scale");
  BOOST_TEST(build()->slots().at(0).shape == Shape{12});
}

BOOST_AUTO_TEST_CASE(is_refused_with_its_place) {
  for (const auto& [sweep, cause] : std::map<std::string, std::string>{
           {"{}", "sweep: expected at least one name"},
           {R"({"m": [1]})", "sweep.m: the first size has no such name; it has: n"},
           {R"({"n": []})", "sweep.n: expected at least one value"},
           {R"({"n": 4})", "sweep.n: expected a list of values"},
           {R"({"n": {"from": 4, "to": 2}})", "sweep.n.to: 2 is outside 4 to"},
           {R"({"n": {"from": 1, "to": 1e9}})", "sweep.n: the range has more than 65536 values"}}) {
    set("/sweep", sweep);
    BOOST_TEST(contains(refusal(), cause));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::testing
