#include <gradgate/boost.h>
#include <gradgate/check.h>
#include <gradgate/libtorch.h>

using gradgate::Status;

GRADGATE_CASE("dense/with bias") { return gradgate::layer(torch::nn::Linear(3, 2), torch::randn({4, 3})); }

GRADGATE_CASE("half detached") {
  return gradgate::function([](const torch::Tensor& x) { return x * x.detach(); }, torch::randn({3}));
}

GRADGATE_CASE("throws") { throw std::runtime_error("no weights file"); }

BOOST_AUTO_TEST_CASE(check_returns_a_result_for_each_case_engine_and_contract) {
  const auto results = gradgate::check({.cases = {"dense/with bias"},
                                        .engines = {"reference", "cpu"},
                                        .contracts = {"gradient", "clone"},
                                        .seed = 3});
  BOOST_TEST_REQUIRE(results.size() == 4);
  BOOST_TEST(
      (results.back().engine == "cpu" && results.back().contract == "clone" && results.back().seed == 3));
  BOOST_TEST(gradgate::ok(results), gradgate::to_string(results));
}

BOOST_AUTO_TEST_CASE(failures_and_errors_are_results_that_print_their_cause) {
  const auto results = gradgate::check({.contracts = {"gradient"}});
  BOOST_CHECK(results.at(1).status == Status::fail && results.at(2).status == Status::error);
  BOOST_TEST(results[1].findings.at(0).tensor == "input0");
  BOOST_TEST(!gradgate::ok(results));
  BOOST_TEST(gradgate::to_string(results).find("no weights file") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(results_that_verified_nothing_are_not_ok) {
  const auto results = gradgate::check({.cases = {"half detached"}, .contracts = {"clone"}});
  BOOST_CHECK(results.at(0).status == Status::skipped);
  BOOST_TEST(!gradgate::ok(results));
  BOOST_TEST(!gradgate::ok({}));
}

BOOST_AUTO_TEST_CASE(unknown_names_are_refused_with_the_choices) {
  const auto lists = [](const char* choice) {
    return [choice](const std::exception& error) {
      return std::string(error.what()).find(choice) != std::string::npos;
    };
  };
  BOOST_CHECK_EXCEPTION(gradgate::check({.cases = {"dense"}}), std::invalid_argument, lists("half detached"));
  BOOST_CHECK_EXCEPTION(gradgate::check({.engines = {"tpu"}}), std::invalid_argument, lists("vulkan"));
  BOOST_CHECK_EXCEPTION(gradgate::split({.contracts = {"grad"}}), std::invalid_argument, lists("serialize"));
}
