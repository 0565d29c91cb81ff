// An old failure must not hide a new one, and a check that did less must say so.
#include <boost/test/unit_test.hpp>

#include "../harness/subject/toy.h"
#include "harness/subject/listener.h"
#include "runner/runner.h"

using namespace gradgate;

namespace {

/// One layer for each example.
Result check(std::vector<toy::Layer> layers, const RunOptions& options = {}) {
  for (toy::Layer& layer : layers) layer.declared.examples = layers.size();
  Case checked = toy::case_of(layers.front());
  checked.build = [layers](const Build& build) {
    return toy::case_of(layers.at(build.example)).build(build);
  };
  return Runner().run(checked, host_engine, "gradient", options);
}

toy::Layer doubling(std::size_t slot) {
  return toy::dense(3, 4, [slot](toy::Tensors& gradients) {
    for (double& value : gradients[slot]) value *= 2;
  });
}

/// So large that its forwards count as costly. Each slot's gradient is multiplied by its factor.
toy::Layer large(const Values& factors) {
  return toy::dense(64, 3200, [factors](toy::Tensors& gradients) {
    for (std::size_t slot = 0; slot < factors.size(); ++slot) {
      for (double& value : gradients[slot]) value *= factors[slot];
    }
  });
}

std::vector<Finding> failures_of(const Result& result, std::string_view tensor) {
  std::vector<Finding> found = result.findings;
  std::erase_if(found, [&](const Finding& finding) {
    return finding.severity != Severity::failure || finding.tensor != tensor;
  });
  return found;
}

/// The sum of many parameters, each with a doubled gradient.
toy::Layer wrong_in(std::size_t tensors) {
  toy::Layer layer;
  for (std::size_t i = 0; i < tensors; ++i) layer.add("p" + std::to_string(i), {4}, toy::random_values(4, i));
  layer.forward = [](toy::Tensors& values) {
    Values sum(4);
    for (const Values& each : values) std::ranges::transform(sum, each, sum.begin(), std::plus());
    return sum;
  };
  layer.backward = [](const toy::Tensors& values, Values upstream, Dtype) {
    for (double& value : upstream) value *= 2;
    return toy::Tensors(values.size(), upstream);
  };
  return layer;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(old_failures)

BOOST_AUTO_TEST_CASE(a_known_failure_of_one_example_does_not_hide_that_of_the_next) {
  const RunOptions options{.known_failures = {{"gradient", "why", {}, {"weight"}}}};
  BOOST_TEST((check({doubling(0), doubling(0)}, options).status == Status::known_failure));
  const Result result = check({doubling(0), doubling(1)}, options);
  BOOST_TEST((result.status == Status::fail));
  BOOST_TEST(result.findings.at(0).tensor == "bias");
}

BOOST_AUTO_TEST_CASE(a_large_layer_s_failure_is_explained_once_and_hides_no_other) {
  const toy::Layer wrong_bias = large({1, 1.01});
  const Result once = check({wrong_bias, large({})});
  const Result twice = check({wrong_bias, wrong_bias});
  BOOST_TEST(failures_of(twice, "bias").size() == 1U);
  BOOST_TEST(twice.evaluations < once.evaluations + 10);

  BOOST_TEST(failures_of(check({wrong_bias, large({1, 1.01, 2})}), "x").size() == 1U);
  const std::vector<Finding> worse = failures_of(check({wrong_bias, large({1, 2})}), "bias");
  BOOST_TEST(std::ranges::any_of(worse, [](const Finding& finding) { return finding.error > 0.1; }));
}

BOOST_AUTO_TEST_CASE(one_wrong_element_is_recognised_under_any_seed_and_hides_no_larger_fault) {
  const auto flipped = [](double factor) {
    return toy::dense(64, 3200, [factor](toy::Tensors& gradients) {
      gradients[1][7] *= -1;
      for (std::size_t i = 8; i < 64; ++i) gradients[1][i] *= factor;
    });
  };
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const std::int64_t once = check({flipped(1), large({})}, {.seed = seed}).evaluations;
    BOOST_TEST(check({flipped(1), flipped(1)}, {.seed = seed}).evaluations < once + 12);
  }
  const std::vector<Finding> worse = failures_of(check({flipped(1), flipped(-20)}), "bias");
  BOOST_TEST(std::ranges::any_of(worse, [](const Finding& finding) { return finding.error > 0.9; }));
}

BOOST_AUTO_TEST_CASE(an_example_that_cannot_be_checked_is_listed) {
  toy::Layer unsupported = toy::dense(3, 4);
  unsupported.forward = [](toy::Tensors&) -> Values { throw Unsupported("it is too small"); };
  const Result result = check({toy::dense(3, 4), unsupported}, {.strict = true});
  BOOST_TEST((result.status == Status::pass));
  BOOST_TEST(result.not_measured.at(0).reason == "unsupported");
  BOOST_TEST(result.not_measured.at(0).what.find("example 2") != std::string::npos);
  BOOST_TEST(result.not_measured.at(0).detail == "it is too small");
}

BOOST_AUTO_TEST_CASE(a_failure_is_announced_before_it_is_explained_unless_it_is_known) {
  std::vector<Result> heard;
  const Listener<Result> listener([&](const Result& so_far) { heard.push_back(so_far); });
  check({doubling(0)}, {.known_failures = {{"gradient", "why"}}});
  BOOST_TEST(heard.empty());
  const Result result = check({doubling(0)});
  BOOST_TEST(heard.at(0).findings.at(0).tensor == "weight");
  BOOST_TEST(heard.at(0).evaluations < result.evaluations);
}

BOOST_AUTO_TEST_CASE(of_dozens_of_wrong_tensors_a_few_are_explained_and_all_are_listed) {
  const Result result = check({wrong_in(80)});
  BOOST_TEST(result.findings.size() == 80U);
  BOOST_TEST(result.findings.front().index.has_value());
  BOOST_TEST(std::ranges::count(result.findings, "scaled", &Finding::kind) <= 12);
  BOOST_TEST_MESSAGE(result.evaluations);
  // One more wrong tensor costs a small part of what the only wrong one does.
  const std::int64_t for_each_further = (result.evaluations - check({wrong_in(40)}).evaluations) / 40;
  BOOST_TEST(2 * for_each_further < check({wrong_in(1)}).evaluations);
}

BOOST_AUTO_TEST_CASE(a_tensor_that_is_wrong_throughout_is_only_sampled_and_stripes_are_still_mapped) {
  const auto doubled_every = [](std::size_t stride) {
    return toy::dense(12, 12, [stride](toy::Tensors& gradients) {
      for (std::size_t i = 0; i < gradients[0].size(); i += stride) gradients[0][i] *= 2;
    });
  };
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Result whole = check({doubled_every(1)}, {.seed = seed});
    BOOST_TEST(whole.evaluations < 2 * 144);
    const Values errors = whole.findings.at(0).heat_map.value().error;
    BOOST_TEST(std::ranges::count_if(errors, [](double error) { return error > 0.4; }) >= 12);
    const Result striped = check({doubled_every(3)}, {.seed = seed});
    BOOST_TEST(striped.findings.at(0).message.starts_with("backward is wrong in 48 of 144 elements"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
