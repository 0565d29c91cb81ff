// What the runner makes of small layers, through the contracts.
#include <boost/test/unit_test.hpp>
#include <set>
#include <stdexcept>

#include "../harness/subject/toy.h"
#include "runner/runner.h"

using namespace gradgate;

namespace {

Result check(const toy::Layer& layer, const std::string& contract = "gradient",
             const RunOptions& options = {}, Dtype dtype = Dtype::float32) {
  return Runner().run(toy::case_of(layer, dtype), host_engine, contract, options);
}

std::set<std::string> failing(const toy::Layer& layer) {
  std::set<std::string> names;
  for (const std::string& contract : default_contracts({})) {
    const Status status = check(layer, contract).status;
    if (status != Status::pass && status != Status::skipped) names.insert(contract);
  }
  return names;
}

toy::Layer scaled_by(double factor) {
  return toy::dense(9, 9, [=](toy::Tensors& gradients) {
    for (double& value : gradients[0]) value *= factor;
  });
}

Finding only_failure(const Result& result) {
  BOOST_REQUIRE((result.status == Status::fail));
  BOOST_REQUIRE(std::ranges::count(result.findings, Severity::failure, &Finding::severity) == 1);
  return result.findings.front();
}

bool says(const std::string& text, const std::string& words) { return text.find(words) != std::string::npos; }

/// Keeps the weight of its first forward.
toy::Layer stale() {
  toy::Layer layer = toy::dense(4, 5);
  layer.forward = [inner = layer.forward, kept = Values()](toy::Tensors& tensors) mutable {
    if (kept.empty()) kept = tensors[0];
    toy::Tensors used{kept, tensors[1], tensors[2]};
    return inner(used);
  };
  return layer;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(patterns)

BOOST_AUTO_TEST_CASE(whole_tensor_errors_are_named) {
  BOOST_TEST(only_failure(check(scaled_by(-1))).kind == "sign");
  BOOST_TEST(only_failure(check(scaled_by(0))).kind == "zero");
  const Finding scaled = only_failure(check(scaled_by(1.001)));
  BOOST_TEST(scaled.tensor == "weight");
  BOOST_TEST(scaled.message == "backward is 1.001 times the measured slope on every element");
  BOOST_TEST(*scaled.analytic == 1.001 * *scaled.numeric, boost::test_tools::tolerance(1e-6));
}

BOOST_AUTO_TEST_CASE(a_transposed_gradient_is_named_whether_or_not_it_is_square) {
  for (const std::int64_t columns : {6, 9}) {
    const auto transpose = [=](toy::Tensors& gradients) {
      const Values right = gradients[0];
      for (std::int64_t i = 0; i < 6 * columns; ++i) gradients[0][i % columns * 6 + i / columns] = right[i];
    };
    BOOST_TEST(only_failure(check(toy::dense(6, columns, transpose))).kind == "transposed");
  }
}

BOOST_AUTO_TEST_CASE(a_border_tile_is_given_by_its_rows_and_columns) {
  const auto border = [](toy::Tensors& gradients) {
    for (int i = 32 * 45; i < 37 * 45; ++i) gradients[0][i] *= i % 45 < 16 ? 0 : 1;
  };
  const Finding finding = only_failure(check(toy::dense(37, 45, border)));
  BOOST_TEST(finding.message ==
             "backward is wrong in up to 80 of 1665 elements, within rows 32 to 36, columns 0 to 15");
  BOOST_TEST(finding.heat_map->error.front() == 0);
  BOOST_TEST(finding.heat_map->error[(finding.heat_map->rows - 1) * finding.heat_map->columns] > 0.5);
}

BOOST_AUTO_TEST_CASE(an_error_only_in_the_type_that_ships_is_a_matter_of_precision) {
  toy::Layer layer = toy::dense(4, 5);
  for (const Dtype dtype : {Dtype::float32, Dtype::bfloat16}) {
    BOOST_TEST((check(layer, "gradient", {}, dtype).status == Status::pass));
  }
  layer.backward = [inner = layer.backward](const toy::Tensors& tensors, const Values& upstream,
                                            Dtype dtype) {
    toy::Tensors gradients = inner(tensors, upstream, dtype);
    if (dtype != Dtype::float64) gradients[1].assign(4, 0);
    return gradients;
  };
  for (const Dtype dtype : {Dtype::float32, Dtype::bfloat16}) {
    const Finding finding = only_failure(check(layer, "gradient", {}, dtype));
    BOOST_TEST((finding.kind == "precision" && finding.tensor == "bias"));
  }
}

BOOST_AUTO_TEST_CASE(a_layer_without_float64_is_checked_at_a_coarser_resolution) {
  toy::Layer layer = toy::dense(4, 5);
  const Result twinned = check(layer);
  BOOST_TEST(twinned.resolutions.at("float64") <= 1e-6);
  layer.has_float64 = false;
  const Result alone = check(layer);
  BOOST_TEST(alone.resolutions.size() == 1U);
  BOOST_TEST(alone.resolutions.at("float32") > twinned.resolutions.at("float32"));
}

BOOST_AUTO_TEST_CASE(a_backward_that_exists_in_float32_only_is_checked_there) {
  toy::Layer layer = toy::dense(4, 5);
  layer.backward = [inner = layer.backward](const toy::Tensors& tensors, const Values& upstream,
                                            Dtype dtype) {
    if (dtype == Dtype::float64) throw LayerError("expected Float");
    return inner(tensors, upstream, dtype);
  };
  BOOST_TEST(failing(layer).empty());
  BOOST_TEST(!check(layer).resolutions.contains("float64"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(one_bug_is_one_failure)

using Names = std::set<std::string>;

BOOST_AUTO_TEST_CASE(none) { BOOST_TEST(failing(toy::dense(4, 5)).empty()); }

BOOST_AUTO_TEST_CASE(a_wrong_sign_is_not_also_a_training_failure) {
  BOOST_TEST(failing(scaled_by(-30)) == Names{"gradient"});
}

BOOST_AUTO_TEST_CASE(a_cut_fails_tape_and_keeps_gradient_from_passing) {
  const toy::Layer layer = toy::dense(4, 5, [](toy::Tensors& gradients) { gradients[1].clear(); });
  BOOST_TEST(failing(layer) == Names{"tape"});
  BOOST_TEST((check(layer).status == Status::skipped && says(check(layer).reason, "bias")));
}

BOOST_AUTO_TEST_CASE(a_nan_gradient_fails_finite_and_passes_no_comparison) {
  const toy::Layer layer = toy::dense(4, 5, [](toy::Tensors& gradients) { gradients[1][2] = NAN; });
  BOOST_TEST(failing(layer) == Names{"finite"});
  for (const char* contract : {"gradient", "purity", "training"})
    BOOST_TEST((check(layer, contract).status == Status::skipped));
}

BOOST_AUTO_TEST_CASE(a_stale_cache_is_worked_around_unless_the_flush_is_off) {
  BOOST_TEST(failing(stale()) == Names{"cache"});
  BOOST_TEST(only_failure(check(stale(), "cache")).tensor == "weight");
  BOOST_TEST((check(stale()).status == Status::pass));
  BOOST_TEST(says(check(stale(), "gradient", {.flush = false}).findings.front().message, "stale cache"));
}

BOOST_AUTO_TEST_CASE(a_hidden_counter_fails_purity) {
  toy::Layer layer = toy::dense(4, 5);
  layer.forward = [inner = layer.forward, calls = 0](toy::Tensors& tensors) mutable {
    Values y = inner(tensors);
    y[0] += ++calls;
    return y;
  };
  BOOST_TEST(failing(layer) == Names{"purity"});
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(declarations)

BOOST_AUTO_TEST_CASE(a_known_failure_must_still_fail) {
  const RunOptions known{.known_failures = {{"gradient", "factor of two", {}}}};
  const Result expected = check(scaled_by(2), "gradient", known);
  BOOST_TEST((expected.status == Status::known_failure && expected.reason == "factor of two"));
  BOOST_TEST(only_failure(check(scaled_by(1), "gradient", known)).kind == "unexpected_pass");
}

BOOST_AUTO_TEST_CASE(a_surrogate_excuses_only_the_tensors_that_it_names) {
  toy::Layer layer = scaled_by(2);
  layer.declared.surrogate = {"meant", {"bias"}};
  BOOST_TEST((check(layer).status == Status::fail));
  layer.declared.surrogate = {"meant", {"weight"}};
  BOOST_TEST((check(layer).status == Status::pass));
}

BOOST_AUTO_TEST_CASE(an_inert_parameter_is_a_warning_unless_strict) {
  const toy::Layer layer = toy::dense(4, 5, {}, 0);
  BOOST_TEST((check(layer, "tape").status == Status::pass));
  BOOST_TEST(only_failure(check(layer, "tape", {.strict = true})).kind == "inert");
}

BOOST_AUTO_TEST_CASE(a_layer_where_everything_is_inert_does_not_pass) {
  const toy::Layer layer = toy::pointwise({1, 2}, [](double) { return 1.0; }, [](double) { return 0.0; });
  BOOST_TEST((check(layer).status == Status::skipped));
}

BOOST_AUTO_TEST_CASE(what_a_layer_throws_is_an_error_result) {
  toy::Layer layer = toy::dense(4, 5);
  layer.forward = [](toy::Tensors&) -> Values { throw LayerError("no such projection_loss"); };
  const Result result = check(layer);
  BOOST_TEST((result.status == Status::error && result.reason == "no such projection_loss"));
}

BOOST_AUTO_TEST_CASE(unknown_names_are_refused_with_the_choices) {
  const Case checked = toy::case_of(toy::dense(4, 5));
  const auto lists = [](const char* choice) {
    return [=](const std::invalid_argument& error) {
      return says(error.what(), "\"nope\"") && says(error.what(), choice);
    };
  };
  BOOST_CHECK_EXCEPTION(plan(checked, {"nope"}, {}), std::invalid_argument, lists("reference"));
  BOOST_CHECK_EXCEPTION(plan(checked, {}, {"nope"}), std::invalid_argument, lists("serialize"));
}

BOOST_AUTO_TEST_SUITE_END()
