// One input for each rule of the gradient check: the one that breaks the check without it.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <numeric>
#include <set>
#include <stdexcept>

#include "harness/slopes/locate.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/magnitude.h"
#include "subject/toy.h"

using namespace gradgate;
using toy::random_values;

namespace {

struct Bench {
  explicit Bench(const toy::Layer& layer, std::uint64_t seed = 0, Dtype dtype = Dtype::float64)
      : checked(toy::case_of(layer, dtype)),
        rig(settled({.checked = &checked, .evaluations = &evaluations, .seed = seed}, Twin::shipped)) {}
  Judgements survey() { return Survey(rig).run(rig.differentiable()); }

  Case checked;
  std::int64_t evaluations = 0;
  Rig rig;
};

/// Whether the first slot gets this verdict under each of several seeds.
bool always(Verdict verdict, const toy::Layer& layer, Dtype dtype = Dtype::float64) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const Judgement judgement = Bench(layer, seed, dtype).survey().at(0);
    if (judgement.verdict == verdict) continue;
    BOOST_TEST_MESSAGE("seed " << seed << ": error " << judgement.error << ", "
                               << describe(judgement.obstacle));
    return false;
  }
  return true;
}

double sine(double x) { return std::sin(x); }
double cosine(double x) { return std::cos(x); }

}  // namespace

BOOST_AUTO_TEST_SUITE(rules)

BOOST_AUTO_TEST_CASE(a_smooth_layer_passes_cheaply_whatever_its_size) {
  Bench small(toy::dense(5, 7));
  Bench large(toy::dense(300, 400));
  for (Bench* bench : {&small, &large}) {
    for (const auto& [slot, judgement] : bench->survey()) {
      BOOST_TEST((judgement.verdict == Verdict::pass && judgement.resolution <= 1e-6));
    }
    BOOST_TEST(bench->evaluations < 20);
  }
}

BOOST_AUTO_TEST_CASE(an_error_behind_a_tiny_layer_scale_is_not_covered_by_its_neighbours) {
  const auto one_percent = [](toy::Tensors& gradients) {
    for (double& value : gradients[1]) value *= 1.01;
  };
  const Judgements found = Bench(toy::dense(5, 7, one_percent, 1e-6)).survey();
  BOOST_TEST((found.at(0).verdict == Verdict::pass && found.at(1).verdict == Verdict::fail));
}

BOOST_AUTO_TEST_CASE(no_error_passes_above_the_stated_resolution) {
  for (const Dtype dtype : {Dtype::float64, Dtype::float32}) {
    for (int digits = 0; digits <= 8; ++digits) {
      const double error = std::pow(10.0, -digits);
      const auto slope = [=](double x) { return (1 + error) * std::cos(x); };
      const Judgement found =
          Bench(toy::pointwise(random_values(50, digits), sine, slope), digits, dtype).survey().at(0);
      BOOST_TEST(
          (found.verdict == Verdict::fail || (found.verdict == Verdict::pass && found.resolution >= error)));
      if (error >= (dtype == Dtype::float64 ? 1e-4 : 1e-2)) BOOST_TEST((found.verdict == Verdict::fail));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_loss_is_checked_under_an_upstream_of_one_and_under_another) {
  const auto loss = [](double (*use)(double)) {
    toy::Layer layer = toy::pointwise(random_values(9, 0), sine, cosine);
    layer.forward = [](toy::Tensors& t) { return Values{dot(t[0], t[0]) / 2}; };
    layer.backward = [use](toy::Tensors t, const Values& upstream, Dtype) {
      for (double& value : t[0]) value *= use(upstream[0]);
      return t;
    };
    return layer;
  };
  BOOST_TEST(always(Verdict::pass, loss([](double upstream) { return upstream; })));
  BOOST_TEST(always(Verdict::fail, loss([](double) { return 1.0; })));
  BOOST_TEST(always(Verdict::fail, loss([](double upstream) { return std::abs(upstream); })));
  BOOST_TEST(always(Verdict::fail, loss([](double upstream) { return upstream == 1 ? 2 : upstream; })));
}

BOOST_AUTO_TEST_CASE(weak_tensors_share_a_direction_with_strong_ones) {
  Bench even(toy::dense(300, 400));
  Bench uneven(toy::dense(300, 400, {}, 0.01));
  even.survey();
  uneven.survey();
  BOOST_TEST(uneven.evaluations == even.evaluations);
}

BOOST_AUTO_TEST_CASE(a_short_constant_is_within_the_slack) {
  BOOST_TEST(always(
      Verdict::pass,
      toy::pointwise(random_values(50, 0), [](double x) { return x / 3; }, [](double) { return 0.333333; })));
}

BOOST_AUTO_TEST_CASE(one_wrong_element_is_not_within_the_slack) {
  toy::Layer layer = toy::pointwise(random_values(1000, 0), sine, cosine);
  // The element matters a millionth as much as the others.
  layer.forward = [](toy::Tensors& t) {
    Values y = t[0];
    y[17] *= 3e-5;
    return y;
  };
  layer.backward = [](const toy::Tensors&, Values upstream, Dtype) {
    upstream[17] *= -3e-5;
    return toy::Tensors{upstream};
  };
  BOOST_TEST(always(Verdict::fail, layer));
}

BOOST_AUTO_TEST_CASE(jitter_moves_off_kinks) {
  const auto relu = [](double x) { return std::max(x, 0.0); };
  BOOST_TEST(
      always(Verdict::pass, toy::pointwise(Values(20), relu, [](double x) { return x > 0 ? 1.0 : 0.0; })));
}

BOOST_AUTO_TEST_CASE(a_kink_that_jitter_cannot_leave_is_judged_by_its_bracket) {
  const auto at_kink = [](double slope) {
    toy::Layer layer =
        toy::pointwise(Values(6), [](double x) { return std::abs(x); }, [=](double) { return slope; });
    Bench bench(layer);
    Point point(bench.rig, bench.rig.forward(), Key(0));
    return probe(point, {0}).at(0).verdict;
  };
  BOOST_TEST((at_kink(0.5) == Verdict::pass));
  BOOST_TEST((at_kink(50) != Verdict::pass));
}

BOOST_AUTO_TEST_CASE(ties_in_a_long_sort_are_kinks_though_wide_steps_smooth_them_over) {
  Values x = random_values(3000, 0);
  x[1] = x[0];
  toy::Layer layer = toy::pointwise(x, sine, cosine);
  layer.forward = [](toy::Tensors& t) {
    Values y = t[0];
    std::ranges::sort(y);
    return y;
  };
  layer.backward = [](const toy::Tensors& t, const Values& upstream, Dtype) {
    std::vector<std::size_t> order(upstream.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return t[0][i]; });
    Values gradient(order.size());
    for (std::size_t rank = 0; rank < order.size(); ++rank) gradient[order[rank]] = upstream[rank];
    return toy::Tensors{gradient};
  };
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Bench bench(layer);
    Point point(bench.rig, bench.rig.forward(), Key(seed));
    BOOST_TEST((probe(point, {0}).at(0).verdict != Verdict::fail));
  }
}

BOOST_AUTO_TEST_CASE(high_curvature_is_outwaited_down_the_ladder) {
  const auto wave = [](double x) { return std::sin(0x1p18 * x); };
  BOOST_TEST(always(Verdict::pass, toy::pointwise(random_values(9, 0), wave,
                                                  [](double x) { return 0x1p18 * std::cos(0x1p18 * x); })));
}

BOOST_AUTO_TEST_CASE(a_tread_of_a_half_precision_branch_is_not_a_slope) {
  const auto branch = [](double x) {
    return x + 0.1 * round_to(Dtype::float16, std::tanh(round_to(Dtype::float16, x)));
  };
  const auto slope = [](double x) { return 1 + 0.1 * (1 - std::pow(std::tanh(x), 2)); };
  BOOST_TEST(always(Verdict::pass, toy::pointwise(random_values(10, 0), branch, slope)));
}

BOOST_AUTO_TEST_CASE(jumps_spoil_only_the_outputs_that_make_them) {
  const auto saw = [](double x) { return x - std::floor(8 * x) / 8; };
  BOOST_TEST(always(Verdict::pass, toy::pointwise(random_values(3000, 0), saw, [](double) { return 1.0; }),
                    Dtype::float32));
  BOOST_TEST(always(Verdict::fail, toy::pointwise(random_values(3000, 0), saw, [](double) { return 1.5; }),
                    Dtype::float32));
}

BOOST_AUTO_TEST_CASE(a_huge_output_does_not_hide_an_error_in_a_small_one) {
  Values x = random_values(20, 0);
  x[0] = 1e8;
  BOOST_TEST(always(Verdict::fail, toy::pointwise(
                                       x, [](double v) { return v * v; },
                                       [](double v) { return v > 1e6 ? 2 * v : 2.02 * v; })));
}

BOOST_AUTO_TEST_CASE(infinite_outputs_are_left_out) {
  const auto masked = [](double x) { return x < 0 ? -INFINITY : std::sin(x); };
  BOOST_TEST(always(Verdict::pass, toy::pointwise({1, -1, 2, -2}, masked, cosine)));
  BOOST_TEST(always(Verdict::fail, toy::pointwise({1, -1, 2, -2}, masked, sine)));
}

BOOST_AUTO_TEST_CASE(steps_that_leave_the_domain_are_passed_over) {
  const auto logarithm = [](double x) { return x > 0 ? std::log(x) : throw LayerError("negative"); };
  BOOST_TEST(
      always(Verdict::pass, toy::pointwise({1e-4, 0.5, 0.9}, logarithm, [](double x) { return 1 / x; })));
}

BOOST_AUTO_TEST_CASE(what_moves_nothing_is_inert_and_not_a_pass) {
  BOOST_TEST(
      always(Verdict::inert,
             toy::pointwise(random_values(9, 0), [](double) { return 2.0; }, [](double) { return 0.0; })));
  BOOST_TEST(always(
      Verdict::inert,
      toy::pointwise({0.3, 1.4, 2.6}, [](double x) { return std::floor(x); }, [](double) { return 0.0; })));
}

BOOST_AUTO_TEST_CASE(a_saturated_layer_is_inert_though_a_wide_step_leaves_the_flat) {
  const auto hinge = [](double x) { return x + std::max(0.0, 8.4 - x); };
  BOOST_TEST(
      always(Verdict::inert, toy::pointwise({7.4, -4.8, 5.6, 2.1}, hinge, [](double) { return 0.0; })));
}

BOOST_AUTO_TEST_CASE(flat_outputs_convict_only_in_float64) {
  const toy::Layer layer =
      toy::pointwise(random_values(9, 0), [](double) { return 2.0; }, [](double) { return 1.0; });
  BOOST_TEST(always(Verdict::fail, layer));
  BOOST_TEST(always(Verdict::inconclusive, layer, Dtype::float32));
}

BOOST_AUTO_TEST_CASE(noise_is_inconclusive_and_says_why) {
  const auto hash = [](double x) { return std::sin(1e15 * x); };
  const Judgement found = Bench(toy::pointwise(random_values(30, 0), hash, cosine)).survey().at(0);
  BOOST_TEST((found.verdict == Verdict::inconclusive));
  BOOST_TEST(describe(found.obstacle).find("try") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_failure_that_no_second_point_repeats_is_inconclusive) {
  double first = 0;
  const auto slope = [&first](double x) {
    if (first == 0) first = x;
    return x == first ? 5.0 : 1.0;
  };
  BOOST_TEST((Bench(toy::pointwise(
                        {1}, [](double x) { return x; }, slope))
                  .survey()
                  .at(0)
                  .verdict == Verdict::inconclusive));
}

BOOST_AUTO_TEST_CASE(buffers_are_put_back_before_each_forward) {
  toy::Layer layer = toy::pointwise({1, 2}, sine, cosine);
  layer.add("calls", {1}, {0}, Role::buffer);
  layer.forward = [](toy::Tensors& t) { return Values{std::sin(t[0][0]) + ++t[1][0], std::sin(t[0][1])}; };
  BOOST_TEST(always(Verdict::pass, layer));
}

BOOST_AUTO_TEST_CASE(jitter_retreats_from_the_edge_of_the_domain) {
  const auto inverse = [](double x) { return std::acosh(x); };
  Bench bench(toy::pointwise({1.001, 3}, inverse, sine));
  BOOST_TEST(count_unusual(jitter(bench.rig, Key(0))) == 0);
  BOOST_TEST(bench.rig.point(0)->at(1) != 3);
}

BOOST_AUTO_TEST_CASE(halving_finds_one_of_several_flipped_elements) {
  const std::set<std::int64_t> positions{5, 31'415, 90'000};
  Bench bench(toy::dense(300, 400, [&](toy::Tensors& gradients) {
    for (const std::int64_t position : positions) gradients[0][position] *= -1;
  }));
  Survey survey(bench.rig);
  const auto element = locate(survey.point(), 0, survey.run({0}).at(0));
  BOOST_REQUIRE(element.has_value());
  BOOST_TEST((positions.contains(element->position) && !element->alone));
}

BOOST_AUTO_TEST_CASE(a_ladder_ends_early_on_a_steady_error_but_not_on_a_fine_ripple) {
  const auto rungs = [](const toy::Layer& layer) {
    Bench bench(layer);
    Point point(bench.rig, bench.rig.forward(), Key(0));
    const std::vector<std::size_t> slots{0};
    return descend(point.projector, point.through(slots, 0), point.predictions.along(slots, 0)).size();
  };
  const auto rippled = [](double x) { return x + 0x1p-20 * std::sin(0x1p20 * x); };
  const auto slope = [](double x) { return 1 + std::cos(0x1p20 * x); };
  BOOST_TEST(rungs(toy::pointwise(random_values(9, 0), sine, sine)) == 9);
  BOOST_TEST(rungs(toy::pointwise(random_values(9, 0), rippled, slope)) == 15);
}

BOOST_AUTO_TEST_CASE(a_large_layer_repeats_a_steady_error_on_three_rungs_and_a_ripple_takes_all) {
  const auto again = [](const toy::Layer& layer) {
    Bench bench(layer);
    Point point(bench.rig, bench.rig.forward(), Key(0));
    const std::vector<std::size_t> slots{0};
    return judge_again(point, point.through(slots, 0), point.predictions.along(slots, 0));
  };
  const Values many = random_values(100'001, 0);
  const Judgement wrong = again(toy::pointwise(many, sine, sine));
  BOOST_TEST((wrong.verdict == Verdict::fail && wrong.ladder.size() == 3));
  BOOST_TEST(again(toy::pointwise(random_values(9, 0), sine, sine)).ladder.size() == 9U);
  const auto rippled = [](double x) { return x + 0x1p-20 * std::sin(0x1p20 * x); };
  const auto slope = [](double x) { return 1 + std::cos(0x1p20 * x); };
  BOOST_TEST((again(toy::pointwise(many, rippled, slope)).verdict != Verdict::fail));
}

BOOST_AUTO_TEST_CASE(one_wrong_tensor_among_many_costs_no_more_than_among_few) {
  const auto cost = [](int count) {
    toy::Layer layer;
    for (int i = 0; i < count; ++i) layer.add("term" + std::to_string(i), {5}, random_values(5, i));
    layer.forward = [](toy::Tensors& terms) {
      Values sum(5);
      for (const Values& term : terms) add_scaled(sum, 1, term);
      return sum;
    };
    layer.backward = [](const toy::Tensors& terms, const Values& upstream, Dtype) {
      toy::Tensors gradients(terms.size(), upstream);
      gradients[7][2] *= -1;
      return gradients;
    };
    Bench bench(layer);
    for (const auto& [slot, judgement] : bench.survey()) {
      BOOST_TEST((judgement.verdict == (slot == 7 ? Verdict::fail : Verdict::pass)));
    }
    return bench.evaluations;
  };
  BOOST_TEST(cost(200) <= cost(20));
}

BOOST_AUTO_TEST_CASE(one_flipped_element_is_found_in_fewer_steps_than_halving_takes) {
  for (const std::int64_t position : {0, 31'415, 119'999}) {
    Bench bench(toy::dense(300, 400, [=](toy::Tensors& gradients) { gradients[0][position] *= -1; }));
    Survey survey(bench.rig);
    const Judgement judgement = survey.run({0}).at(0);
    BOOST_REQUIRE((judgement.verdict == Verdict::fail));
    const std::int64_t before = bench.evaluations;
    const auto element = locate(survey.point(), 0, judgement);
    BOOST_TEST(bench.evaluations - before < 2 * 17 + 2 * 9);  // 17 halvings and the shortest ladder.
    BOOST_REQUIRE(element.has_value());
    BOOST_TEST(element->position == position);
    BOOST_TEST(element->alone);
    BOOST_TEST(element->analytic == -element->numeric, boost::test_tools::tolerance(1e-5));
  }
}

BOOST_AUTO_TEST_SUITE_END()
