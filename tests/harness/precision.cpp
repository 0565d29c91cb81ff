// The error model, and the two ways of judging a narrow type: beside a twin, and by integrals.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <optional>

#include "harness/compare/twins.h"
#include "harness/explain/pattern.h"
#include "harness/slopes/integral.h"
#include "harness/state/form.h"
#include "harness/subject/magnitude.h"
#include "subject/toy.h"

using namespace gradgate;
using toy::random_values;

namespace {

/// Its backward is `factor` times too large in every type but float64.
toy::Layer narrow_fault(double (*function)(double), double (*slope)(double), double factor) {
  toy::Layer layer = toy::pointwise(random_values(400, 5), function, slope);
  layer.backward = [right = layer.backward, factor](const toy::Tensors& tensors, const Values& upstream,
                                                    Dtype dtype) {
    toy::Tensors gradients = right(tensors, upstream, dtype);
    for (double& gradient : gradients[0]) gradient *= dtype == Dtype::float64 ? 1 : factor;
    return gradients;
  };
  return layer;
}

toy::Layer sine(double factor) {
  return narrow_fault([](double x) { return std::sin(x); }, [](double x) { return std::cos(x); }, factor);
}

struct Bench {
  Bench(const toy::Layer& layer, Dtype dtype, std::uint64_t seed = 0)
      : checked(toy::case_of(layer, dtype)),
        trial{
            .checked = &checked, .evaluations = &evaluations, .seed = seed, .shipped_types = {{"x", dtype}}},
        narrow(settled(trial, Twin::shipped)) {}

  TwinTensor beside_twin() {
    Rig wide = settled(trial, Twin::float64);
    wide.adopt(narrow);
    return compare_twins(wide, narrow).gradients.at(0);
  }

  Case checked;
  std::int64_t evaluations = 0;
  Trial trial;
  Rig narrow;
};

Reading reading(const Values& values, const Shape& shape) {
  return {Quantity::output, "y", shape, Dtype::bfloat16, hold(values)};
}

Discrepancy tally_of(double noise, double bias, std::uint64_t seed) {
  Tally tally;
  const Values expected = random_values(200, 1);
  for (std::uint64_t point = 0; point < 32; ++point) {
    Values actual = expected;
    add_scaled(actual, noise, random_values(200, 100 * seed + point + 3));
    add_scaled(actual, bias, random_values(200, 2));
    tally.add(expected, actual);
  }
  return tally.read(0);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(precision)

BOOST_AUTO_TEST_CASE(noise_averages_out_and_a_bias_five_times_smaller_does_not) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const Discrepancy noisy = tally_of(0.1, 0, seed);
    BOOST_TEST(noisy.bias < noisy.chance);
    BOOST_TEST(std::abs(noisy.noise - 0.1) < 0.02);
    BOOST_TEST(std::abs(tally_of(0.1, 0.02, seed).bias - 0.02) < 0.005);
  }
}

BOOST_AUTO_TEST_CASE(a_sketch_keeps_the_norm_of_a_long_vector) {
  const Values values = random_values(50'000, 1);
  Sketch sketch(std::ssize(values));
  sketch.add(0, values);
  BOOST_TEST(sketch.values().size() < 5000);
  BOOST_TEST(std::abs(norm(sketch.values()) / norm(values) - 1) < 0.05);
}

BOOST_AUTO_TEST_CASE(the_allowance_has_a_ceiling_that_only_rounding_itself_lifts) {
  const double narrow = epsilon(Dtype::bfloat16);
  BOOST_TEST(allowance_for(narrow, {0.3, 0.06}).overall < widest_agreement);
  BOOST_TEST(allowance_for(narrow, {1, 0.3}).overall > 0.3);
  BOOST_TEST(allowance_for(narrow, {}).overall == rounding_allowance(narrow));
}

BOOST_AUTO_TEST_CASE(a_mask_does_not_set_the_scale) {
  Values expected = random_values(64, 1);
  Values actual = random_values(64, 2);
  for (std::size_t i = 0; i < 32; ++i) expected[i] = actual[i] = -65504;
  BOOST_TEST(!same({reading(expected, {64})}, {reading(actual, {64})}));
}

BOOST_AUTO_TEST_CASE(a_twin_shows_a_factor_and_costs_one_point_without_one) {
  for (const auto& [dtype, factor] :
       {std::pair(Dtype::float32, 1.0001), {Dtype::float16, 1.01}, {Dtype::bfloat16, 1.03}}) {
    Bench healthy(sine(1), dtype);
    const TwinTensor agreeing = healthy.beside_twin();
    BOOST_TEST(!agreeing.departs);
    BOOST_TEST(agreeing.resolution < 1.1 * (factor - 1));
    BOOST_TEST(healthy.evaluations == 4);
    const TwinTensor departing = Bench(sine(factor), dtype).beside_twin();
    BOOST_TEST(departing.departs);
    BOOST_TEST(std::abs(departing.factor().value_or(0) - factor) < (factor - 1) / 5);
  }
}

BOOST_AUTO_TEST_CASE(integrals_show_a_factor_with_no_twin) {
  for (const auto& [dtype, factor] :
       {std::pair(Dtype::float32, 1.001), {Dtype::float16, 1.02}, {Dtype::bfloat16, 1.05}}) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      Bench healthy(sine(1), dtype, seed);
      BOOST_TEST((integrate(healthy.narrow, 0).verdict == Verdict::pass));
      Bench planted(sine(factor), dtype, seed);
      const Integral found = integrate(planted.narrow, 0);
      BOOST_TEST((found.verdict == Verdict::fail));
      BOOST_TEST(std::abs(found.factor.value_or(0) - factor) < (factor - 1) / 4);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_jump_is_not_held_against_the_backward) {
  const auto threshold = [](double x) { return x > 0.5 ? x : 0; };
  const auto slope = [](double x) { return x > 0.5 ? 1.0 : 0.0; };
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    Bench bench(narrow_fault(threshold, slope, 1), Dtype::bfloat16, seed);
    BOOST_TEST((integrate(bench.narrow, 0).verdict != Verdict::fail));
  }
}

BOOST_AUTO_TEST_CASE(a_pattern_names_a_factor_or_a_box) {
  const Values expected = random_values(24, 1);
  BOOST_TEST(find_pattern(reading(expected, {4, 6}), *hold(expected)->scaled(2), 0)
                 .message.starts_with("is 2 times"));
  Values tail = expected;
  for (std::size_t row = 0; row < 4; ++row) tail[row * 6 + 5] += 1;
  const Finding finding = find_pattern(reading(expected, {4, 6}), *hold(tail), 0);
  BOOST_TEST(finding.message.starts_with("is wrong in 4 of 24 elements, all within [:, 5]"));
  BOOST_TEST(finding.heat_map.value_or(HeatMap()).columns == 6);
}

BOOST_AUTO_TEST_CASE(forms_are_recognised) {
  const Slot slot{.role = Role::input, .shape = {2, 2}};
  BOOST_TEST(to_string(form_of(slot, *hold(Values{1, 2, 2, 3}))) == "symmetric");
  BOOST_TEST(to_string(form_of(slot, *hold(Values{1, 0, 2, 3}))) == "lower triangular");
  BOOST_TEST((form_of(slot, *hold(Values{1, 4, 2, 3})) == Form::none));
}

BOOST_AUTO_TEST_SUITE_END()
