// What a throw means follows from its type and its frame, whatever its message says.
#include <array>

#include "harness/subject/kinds.h"
#include "runner/runner.h"
#include "subjects.h"

namespace gradgate::test {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;
using Gradients = torch::autograd::variable_list;

/// Its backward for more than four rows.
std::function<Gradients(const Tensor&)> when_long;

struct Twice : torch::autograd::Function<Twice> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) { return 2 * x; }
  static Gradients backward(torch::autograd::AutogradContext* /*context*/, const Gradients& upstream) {
    return upstream[0].size(0) > 4 ? when_long(upstream[0]) : Gradients{2 * upstream[0]};
  }
};

/// The layer's parameter trains even if the input is held constant.
Result result_of(const std::string& contract, const Unary& call) {
  const auto set_up = [](Custom& layer) {
    layer.first = layer.register_parameter("bias", torch::randn({3}));
  };
  const auto body = [call](Custom& layer, const Tensor& x) { return call(x) + layer.first; };
  const Case checked =
      case_of([=] { return layer(std::make_shared<Custom>(set_up, body), torch::rand({4, 3})); });
  return Runner().run(checked, host_engine, contract, {});
}

std::string_view status_when_long(decltype(when_long) backward) {
  when_long = std::move(backward);
  return to_string(result_of("shapes", [](const Tensor& x) { return Twice::apply(x); }).status);
}

/// Such as "pass input0".
std::string status_and_constants(const Unary& call) {
  const Result result = result_of("gradient", call);
  std::string text(to_string(result.status));
  for (const Finding& finding : result.findings)
    text += finding.kind == kinds::constant ? " " + finding.tensor : "";
  return text;
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_words_of_a_check_change_no_status) {
  for (const char* words :
       {"no such words", "can't allocate memory", "returned an invalid gradient",
        "derivative for backward is not implemented", "Could not run 'x' from the 'Sparse"}) {
    BOOST_TEST(status_when_long([=](const Tensor&) -> Gradients { TORCH_CHECK(false, words); }) == "pass",
               words);
    BOOST_TEST(status_and_constants([=](const Tensor&) -> Tensor { TORCH_CHECK(false, words); }) == "error",
               words);
  }
}

BOOST_AUTO_TEST_CASE(at_another_size_a_backward_that_returns_the_wrong_things_fails) {
  BOOST_TEST(status_when_long([](const Tensor& upstream) { return Gradients{2 * upstream}; }) == "pass");
  BOOST_TEST(status_when_long([](const Tensor& upstream) { return Gradients{upstream.slice(0, 1)}; }) ==
             "fail");
  BOOST_TEST(status_when_long([](const Tensor& upstream) { return Gradients{upstream, upstream}; }) ==
             "fail");
  BOOST_TEST(status_when_long([](const Tensor& upstream) { return Gradients{upstream.view({2})}; }) ==
             "fail");
}

BOOST_AUTO_TEST_CASE(an_input_that_libtorch_cannot_differentiate_is_held_constant) {
  const std::array<Unary, 3> calls{
      [](const Tensor& x) { return torch::soft_margin_loss(torch::ones_like(x), x); },
      [](const Tensor& x) { return torch::special_zeta(x + 2, 2.0); },
      [](const Tensor& x) { return torch::floor_divide(x, 0.3); }};
  for (const Unary& call : calls) BOOST_TEST(status_and_constants(call) == "pass input0");
}

BOOST_AUTO_TEST_CASE(a_fault_that_a_constant_input_would_hide_is_not_excused) {
  BOOST_TEST(status_and_constants([](const Tensor& x) { return x.exp().add_(1); }) == "fail");
  BOOST_TEST(status_and_constants([](const Tensor& x) { return (2 * x).unbind(0)[0].mul_(2); }) == "error");
}

BOOST_AUTO_TEST_CASE(on_an_engine_only_a_missing_sparse_kernel_is_unsupported) {
  const auto on_engine = [](const Unary& call) {
    return subject_of([=] { return function(call, torch::rand({2, 2})); }, {.engine = "cpu"});
  };
  BOOST_CHECK_THROW(on_engine([](const Tensor& x) { return x.to_sparse(); })->forward({}), Unsupported);
  BOOST_CHECK_EXCEPTION(on_engine([](const Tensor& x) { return torch::gcd(x, x); })->forward({}), LayerError,
                        [](const LayerError& error) { return error.raised == Raised::by_accident; });
}

BOOST_AUTO_TEST_CASE(a_clone_that_trips_another_check_of_libtorch_fails) {
  struct Misnames : torch::nn::LinearImpl {
    using LinearImpl::LinearImpl;
    std::shared_ptr<Module> clone(const std::optional<torch::Device>& device) const override {
      auto copy = LinearImpl::clone(device);
      copy->register_buffer("a.b", torch::ones({1}));
      return copy;
    }
  };
  const Case checked = case_of([] { return layer(std::make_shared<Misnames>(3, 2), torch::randn({4, 3})); });
  BOOST_TEST(to_string(Runner().run(checked, host_engine, "clone", {}).status) == "fail");
}

BOOST_AUTO_TEST_CASE(autograd_may_refuse_a_change_of_an_output) {
  const Case checked =
      case_of([] { return function([](const Tensor& x) { return x.tanh(); }, torch::randn({3})); });
  const Result result = Runner().run(checked, host_engine, "context", {});
  BOOST_TEST(to_string(result.status) == "pass");
  BOOST_TEST(result.not_measured.empty());
}

}  // namespace gradgate::test
