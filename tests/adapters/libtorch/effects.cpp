// Dropped results, straight-through estimators and options, from a C++ case to its verdict.
#include <gradgate/libtorch.h>

#include <boost/test/unit_test.hpp>
#include <map>

#include "harness/subject/case.h"
#include "reports/console.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

using torch::Tensor;

struct Around;
using Call = std::function<Tensor(Around&, const Tensor&)>;
using Unary = std::function<Tensor(const Tensor&)>;

struct Around : torch::nn::Module {
  explicit Around(Call call) : call(std::move(call)) {}
  Tensor forward(const Tensor& x) { return call(*this, x); }

  Call call;
  torch::nn::Linear first = register_module("first", torch::nn::Linear(6, 6));
  torch::nn::Linear second = register_module("second", torch::nn::Linear(6, 6));
  torch::nn::BatchNorm1d norm = register_module("norm", torch::nn::BatchNorm1d(6));
  Tensor kept;
};

auto around(Call call) { return layer(std::make_shared<Around>(std::move(call)), torch::randn({4, 6})); }

auto between(const Unary& middle) {
  return around([middle](Around& m, const Tensor& x) { return m.second(middle(m.first(x))).tanh(); });
}

Result last_case(const std::string& contract) {
  return Runner().run(registered_cases().back(), host_engine, contract, {});
}

Result result_of(const std::string& contract, std::function<AnyLayer()> factory) {
  add_case("effects/" + std::to_string(registered_cases().size()), std::move(factory));
  return last_case(contract);
}

/// Such as "failure second.weight".
std::string found(const Result& result, std::string_view kind) {
  std::vector<std::string> all;
  for (const Finding& finding : result.findings) {
    if (finding.kind == kind) all.push_back(std::string(to_string(finding.severity)) + " " + finding.tensor);
  }
  return c10::Join(", ", all);
}

void expect(const Result& result, std::string_view status) {
  BOOST_TEST(to_string(result.status) == status, format_result(result));
}

constexpr int discarding_line = __LINE__ + 3;
Tensor discards(Around& m, const Tensor& x) {
  Tensor h = m.first(x);
  m.second(h).relu();
  return h;
}

std::pair<Tensor, Tensor> both(Around& m, const Tensor& x) { return {m.first(x), m.second(x).relu()}; }

Tensor rounded(const Tensor& h) { return h + (h.round() - h).detach(); }

struct Shrinks : torch::autograd::Function<Shrinks> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) { return x.clone(); }
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* /*context*/,
                                                 const torch::autograd::variable_list& upstream) {
    return {0.9 * upstream[0]};
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(effects)

BOOST_AUTO_TEST_CASE(a_dropped_result_fails_at_its_line) {
  const Result result = result_of("tape", [] { return around(discards); });
  BOOST_TEST_REQUIRE(found(result, "dropped") == "failure second.weight");
  const std::string& message = result.findings.front().message;
  BOOST_TEST(message.find("effects.cpp:" + std::to_string(discarding_line)) != std::string::npos, message);
}

BOOST_AUTO_TEST_CASE(a_caller_may_drop_part_of_a_result_but_not_excuse_what_is_dropped_inside) {
  const Result part =
      result_of("tape", [] { return around([](Around& m, const Tensor& x) { return both(m, x).first; }); });
  BOOST_TEST(found(part, "dropped") == "warning second.weight");
  const Result inside =
      result_of("tape", [] { return around([](Around& m, const Tensor& x) { return 2 * discards(m, x); }); });
  BOOST_TEST(found(inside, "dropped") == "failure second.weight");
}

BOOST_AUTO_TEST_CASE(a_dropped_normalisation_is_found_though_it_records_statistics) {
  const Call call = [](Around& m, const Tensor& x) {
    Tensor h = m.first(x);
    m.norm(h);
    return h;
  };
  BOOST_TEST(found(result_of("tape", [&] { return around(call); }), "dropped") == "failure norm.weight");
}

BOOST_AUTO_TEST_CASE(a_result_is_not_dropped_if_it_is_used_indirectly) {
  const std::map<std::string, Call> uses{
      {"state", [](Around& m, const Tensor& x) { return m.kept = m.second(x).detach(), m.first(x); }},
      {"number", [](Around& m, const Tensor& x) { return m.second(x).sum().item<double>(), m.first(x); }},
      {"index",
       [](Around& m, const Tensor& x) { return m.first(x).index_select(1, m.second(x).sum(0).argsort()); }},
      {"pointer",
       [](Around& m, const Tensor& x) {
         const Tensor h = m.second(x).detach().to(torch::kDouble);
         return m.first(x) * *h.data_ptr<double>();
       }},
      {"loop", [](Around& m, Tensor x) {
         Tensor y;
         for (int i = 0; i < 3; ++i) y = std::exchange(x, m.first(x));
         return y;
       }}};
  for (const auto& [name, call] : uses) {
    const Result result = result_of("tape", [&] { return around(call); });
    BOOST_TEST((result.status != Status::error && found(result, "dropped").empty()),
               name << format_result(result));
  }
}

BOOST_AUTO_TEST_CASE(an_undeclared_estimator_is_verified) {
  namespace F = torch::nn::functional;
  const std::map<std::string, Unary> idioms{
      {"plain", rounded},
      {"negated", [](const Tensor& h) { return h - (h - h.sign()).detach(); }},
      {"cancelling", [](const Tensor& h) { return (h > 0).to(h.dtype()) + (h - h.detach()); }},
      {"data", [](const Tensor& h) { return h.floor().data() - h.data() + h; }},
      {"cloned", [](const Tensor& h) { return h.round().detach() - h.clone().detach() + h; }},
      {"remainder", [](const Tensor& h) { return h + (h - h.remainder(0.5) - h).detach(); }},
      {"in_place", [](const Tensor& h) { return (h.round() - h).detach_() + h; }},
      {"scaled",
       [](const Tensor& h) {
         const Tensor scale = h.abs().max() / 7;
         return h + ((h / scale).round() * scale - h).detach();
       }},
      {"no_grad",
       [](const Tensor& h) {
         return h + [&] {
           const torch::NoGradGuard no_grad;
           return h.round() - h;
         }();
       }},
      {"gumbel",
       [](const Tensor& h) { return F::gumbel_softmax(h, F::GumbelSoftmaxFuncOptions().hard(true)); }}};
  for (const auto& [name, idiom] : idioms) {
    BOOST_TEST_CONTEXT(name) {
      const Result result = result_of("gradient", [&] { return between(idiom); });
      expect(result, "pass");
      BOOST_TEST(!found(result, "straight_through").empty());
    }
  }
}

BOOST_AUTO_TEST_CASE(the_idiom_excuses_nothing_else) {
  const std::map<std::string, Unary> faults{
      {"smooth", [](const Tensor& h) { return h + (h.sin() - h).detach(); }},
      {"stray_detach", [](const Tensor& h) { return rounded(h) / h.detach().norm(); }},
      {"wrong_backward", [](const Tensor& h) { return Shrinks::apply(rounded(h)); }}};
  for (const auto& [name, fault] : faults) {
    BOOST_TEST_CONTEXT(name) {
      expect(result_of("gradient", [&] { return between(fault); }), "fail");
    }
  }
}

BOOST_AUTO_TEST_CASE(a_surrogate_holds_every_cut_and_verifies_the_rest) {
  const auto declared = [](const Unary& middle) {
    return result_of("gradient", [&] { return between(middle).surrogate("meant"); });
  };
  const Result held =
      declared([](const Tensor& h) { return h / h.detach().norm() * h.sum().item<double>(); });
  expect(held, "pass");
  BOOST_TEST(held.not_measured.empty(), format_result(held));
  expect(declared([](const Tensor& h) {
           const Tensor table = torch::eye(6);
           Tensor y = rounded(h).matmul(table);
           table.data().mul_(1.5);
           return y;
         }),
         "fail");
}

BOOST_AUTO_TEST_CASE(a_surrogate_excuses_a_backward_that_cuts_do_not_explain) {
  const std::map<std::string, Unary> by_hand{
      {"function", [](const Tensor& h) { return Shrinks::apply(h); }},
      {"hook", [](const Tensor& h) { return h.register_hook([](const Tensor& g) { return 2 * g; }), h; }},
      {"write", [](const Tensor& h) { return h.data().mul_(3).round_(), h; }},
      {"write_through_detach", [](const Tensor& h) { return h.detach().mul_(3).round_(), h; }}};
  for (const auto& [name, way] : by_hand) {
    const Unary middle = [&](const Tensor& h) { return way(rounded(4 * h)); };
    const Result result = result_of("gradient", [&] { return between(middle).surrogate("meant"); });
    BOOST_TEST((result.status == Status::pass && !result.not_measured.empty()),
               name << format_result(result));
  }
}

BOOST_AUTO_TEST_CASE(an_option_need_act_at_one_point_of_a_sweep_only) {
  for (const bool passed_on : {true, false}) {
    add_sweep(passed_on ? "effects/gain" : "effects/no_gain", {{"gain", {2}}, {"scaled", {0, 1}}},
              [=](const SweepValues& point) -> AnyLayer {
                const double gain = passed_on && point.at("scaled") != 0 ? point.at("gain") : 1;
                return function([gain](const Tensor& x) { return gain * x; }, torch::randn({3}))
                    .options("gain", {0.5, 2});
              });
    expect(last_case("options"), passed_on ? "pass" : "fail");
  }
}

BOOST_AUTO_TEST_CASE(an_output_that_is_a_view_of_a_frozen_parameter_needs_no_backward) {
  const Call constant = [](Around& m, const Tensor& x) { return m.first->bias.expand_as(x); };
  expect(result_of("context", [&] { return around(constant); }), "pass");
}

BOOST_AUTO_TEST_CASE(an_option_must_be_a_parameter_of_the_case) {
  const Result result = result_of("options", [] { return between(rounded).options("gain", {1, 2}); });
  expect(result, "error");
  BOOST_TEST(result.reason.find(R"(point.at("gain"))") != std::string::npos, result.reason);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate
