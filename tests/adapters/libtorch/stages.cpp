#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;
using Names = std::vector<std::string>;
namespace nn = torch::nn;

namespace {

/// Doubles, and claims the slope `Slope`.
template <int Slope>
struct Doubling : torch::autograd::Function<Doubling<Slope>> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) { return x * 2; }
  static std::vector<Tensor> backward(torch::autograd::AutogradContext* /*context*/,
                                      std::vector<Tensor> upstream) {
    return {upstream[0] * Slope};
  }
};

/// Whether the gradient of the sum of the outputs differs from the slope, along a vector of ones.
bool is_wrong(Subject& subject, std::size_t slot) {
  const auto sum = [](const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); };
  const Slot tap = subject.slots()[slot];
  if (tap.role != Role::tap) return false;
  forward_and_backward(subject);
  const double claimed = subject.has_gradient(slot) ? sum(gradient(subject, tap.name)) : 0;
  const auto total_at = [&](double value) {
    subject.write(slot, 0, Values(tap.size(), value), Route::in_place);
    return sum(output(subject, {.autograd = false}));
  };
  const double slope = (total_at(1e-6) - total_at(-1e-6)) / 2e-6;
  total_at(0);
  return std::abs(slope - claimed) > 1e-6;
}

/// The stages with a wrong input and right outputs, in a residual network with `middle` inside.
Names blamed(const std::function<Tensor(Tensor)>& middle) {
  const auto set_up = [](Custom& self) {
    for (const char* name : {"up", "down"}) self.register_module(name, nn::Linear(3, 3));
  };
  const auto body = [&](Custom& self, const Tensor& x) {
    const auto hidden = self.children()[0]->as<nn::Linear>()->forward(x).tanh();
    return self.children()[1]->as<nn::Linear>()->forward(middle(hidden)) + hidden;
  };
  const auto subject =
      subject_of([&] { return layer(Custom(set_up, body), torch::randn({2, 3})); }, {.float64 = true});
  const Values untapped = output(*subject);
  const auto wrong = [&](std::size_t slot) { return is_wrong(*subject, slot); };
  Names names;
  for (const Stage& stage : subject->stages()->open_stages({})) {
    if (std::ranges::any_of(stage.inputs, wrong) && std::ranges::none_of(stage.outputs, wrong)) {
      names.push_back((stage.custom ? "custom " : "") + stage.name);
    }
  }
  BOOST_TEST(output(*subject) == untapped);
  return names;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(stages)

BOOST_AUTO_TEST_CASE(healthy_views_writes_and_functions_are_not_blamed) {
  BOOST_TEST(blamed([](const Tensor& x) {
               auto result = Doubling<2>::apply(Doubling<2>::apply(x)) * x.gt(0);
               result.select(0, 1).mul_(x.t().select(1, 0));
               return torch::dropout(result.sigmoid_(), 0.3, true);
             }).empty());
}

BOOST_AUTO_TEST_CASE(a_wrong_function_is_named_with_the_submodule_before_it) {
  BOOST_TEST(blamed([](const Tensor& x) { return Doubling<3>::apply(x); }) ==
             Names{"custom Doubling<3>Backward (after up)"});
}

BOOST_AUTO_TEST_CASE(a_wrong_function_is_told_from_its_neighbours) {
  BOOST_TEST(blamed([](const Tensor& x) {
               return Doubling<2>::apply(Doubling<3>::apply(Doubling<2>::apply(x)));
             }) == Names{"custom Doubling<3>Backward (after up)"});
}

BOOST_AUTO_TEST_CASE(a_cut_tape_is_located) {
  BOOST_TEST(blamed([](const Tensor& x) { return x.detach().sin(); }) == Names{"aten::detach (after up)"});
  BOOST_TEST(blamed([](const Tensor& x) {
               const auto before = x.exp();
               const torch::NoGradGuard no_grad;
               return before.sin();
             }) == Names{"aten::sin with autograd off (after up)"});
  BOOST_TEST(blamed([](const Tensor& x) { return torch::full_like(x, x[0][1].item<double>()); }) ==
             Names{"aten::item (after up)"});
  BOOST_TEST(blamed([](const Tensor& x) { return torch::full_like(x, *x.const_data_ptr<double>()); }) ==
             Names{"code outside autograd (after up)"});
}

BOOST_AUTO_TEST_CASE(an_operator_is_named_by_the_submodule_whose_parameters_it_uses) {
  const auto subject = subject_of([] { return layer(nn::Sequential(nn::Linear(3, 2)), torch::ones({3})); });
  const auto stages = subject->stages()->open_stages({});
  const auto dense = std::ranges::find(stages, "0 (aten::matmul)", &Stage::name);
  BOOST_TEST_REQUIRE((dense != stages.end()));
  BOOST_TEST(std::ranges::count(dense->inputs, index_of(*subject, "0.weight")) == 1);
  BOOST_TEST(subject->slots()[dense->outputs.at(0)].shape == Shape{2});
}

BOOST_AUTO_TEST_SUITE_END()
