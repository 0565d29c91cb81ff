// The suite, on the adapters for LibTorch, C and shaders. test_python.py has the same torch layers.
#include <gradgate/c.h>

#include "../adapters/libtorch/subjects.h"
#include "adapters/c/cases.h"
#include "adapters/shader/cases.h"
#include "suite.h"

using namespace gradgate;
using test::Custom;
using torch::Tensor;

namespace {

void expect_conformance(const Case& checked, const std::string& engine) {
  const std::vector<std::string> breaches = conformance::breaches(checked, engine);
  BOOST_TEST(breaches.empty(), engine << ": " << c10::Join("; ", breaches));
}

AnyLayer drawing() {
  const auto set_up = [](Custom& layer) {
    layer.first = layer.register_parameter("weight", torch::randn({4, 3}));
  };
  const auto body = [](Custom& layer, const Tensor& x) {
    const Tensor noise = torch::randn_like(x) + torch::rand_like(x) + torch::poisson(torch::full_like(x, 30));
    return torch::dropout(layer.first * x * noise, 0.5, true);
  };
  return layer(std::make_shared<Custom>(set_up, body), torch::randn({4, 3}));
}

AnyLayer tied_to_its_transpose() {
  const auto set_up = [](Custom& layer) {
    layer.first = layer.register_parameter("encoder", torch::randn({3, 2}));
    layer.second = layer.register_parameter("decoder", layer.first.detach().t());
  };
  const auto body = [](Custom& layer, const Tensor& x) { return x.mm(layer.first).tanh().mm(layer.second); };
  return layer(std::make_shared<Custom>(set_up, body), torch::randn({4, 3}));
}

/// Its tensors are large enough to be handled on their device. One is mostly zero, and not contiguous.
AnyLayer large() {
  const auto set_up = [](Custom& layer) {
    layer.first = layer.register_parameter("first", torch::randn({3, 11111}));
    layer.second = layer.register_parameter("second", torch::randn({3, 11111}).triu(11100).t());
  };
  const auto body = [](Custom& layer, const Tensor& x) { return x.mm(layer.first).mm(layer.second); };
  return layer(std::make_shared<Custom>(set_up, body), torch::randn({4, 3}));
}

AnyLayer sparse() {
  const auto set_up = [](Custom& layer) {
    layer.first = layer.register_parameter("weight", torch::randn({4, 4}).triu().to_sparse());
  };
  const auto body = [](Custom& layer, const Tensor& x) { return torch::_sparse_mm(layer.first, x); };
  return layer(std::make_shared<Custom>(set_up, body), torch::randn({4, 3}));
}

std::string thrown_by(const std::function<Tensor(const Tensor&)>& forward,
                      const std::string& engine = host_engine) {
  return conformance::thrown_by_forward(test::case_of([=] { return function(forward, torch::rand({2})); }),
                                        engine);
}

}  // namespace

BOOST_AUTO_TEST_CASE(libtorch_conforms_on_every_engine) {
  for (const std::string engine : {"reference", "cpu", "vulkan"}) {
    for (const auto factory : {test::linear, drawing, tied_to_its_transpose, large})
      expect_conformance(test::case_of(factory), engine);
  }
  expect_conformance(test::case_of(sparse), host_engine);
}

BOOST_AUTO_TEST_CASE(libtorch_has_one_slot_for_a_tie_and_only_the_stored_elements_of_a_sparse_tensor) {
  BOOST_TEST(test::slot_of(*test::subject_of(tied_to_its_transpose), "encoder").aliases ==
             std::vector<std::string>{"decoder"});
  BOOST_TEST(test::slot_of(*test::subject_of(sparse), "weight").shape == Shape{10});
}

BOOST_AUTO_TEST_CASE(libtorch_errors_are_typed) {
  const auto huge = [](const Tensor& x) { return torch::empty({std::int64_t{1} << 45}, x.options()); };
  BOOST_TEST(thrown_by(huge) == "OutOfMemory");
  BOOST_TEST(thrown_by(huge, "cpu") == "OutOfMemory");
  BOOST_TEST(thrown_by([](const Tensor& x) { return x.view({3}); }) == "LayerError");
  BOOST_TEST(thrown_by([](const Tensor& x) { return torch::nll_loss(x, torch::tensor(0), x); }) == "Refusal");
}

BOOST_AUTO_TEST_CASE(the_c_adapter_conforms) {
  for (const Case& checked : c_plugin_cases(*gradgate_c_plugin(), "the example"))
    expect_conformance(checked, checked.framework->engines.front());
}

BOOST_AUTO_TEST_CASE(the_shader_adapter_conforms) {
  for (const Case& checked : manifest_cases(GRADGATE_EXAMPLES "/shader/softmax/softmax.gradgate.json", {}))
    expect_conformance(checked, "vulkan");
}
