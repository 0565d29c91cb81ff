// What keeps a check sound on a GPU, as far as the host and the bundled engines can show it.

#include "adapters/libtorch/dispatch/assertions.h"
#include "adapters/libtorch/dispatch/interception.h"
#include "adapters/libtorch/dispatch/precision.h"
#include "harness/subject/unwritten.h"
#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;

namespace {

/// Tries each operator on the host, as is done before it runs on a GPU, and counts those that throw there.
struct HostFirst final : libtorch::Observer {
  void observe(const libtorch::OperatorCall& call, c10::function_ref<void()> run) override {
    try {
      libtorch::try_on_host(call);
    } catch (const c10::Error&) {
      ++refused;
      throw;
    }
    run();
  }
  int refused = 0;
};

int refusals(const std::function<void()>& work) {
  HostFirst observer;
  const libtorch::Interception interception({}, &observer);
  try {
    work();
  } catch (const c10::Error&) {
    BOOST_TEST(observer.refused == 1);
  }
  return observer.refused;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(devices)

BOOST_AUTO_TEST_CASE(values_that_would_trip_an_assertion_throw_on_the_host_first) {
  const Tensor x = torch::rand({2, 3});
  for (const std::int64_t beyond : {0, 1}) {
    const Tensor row = torch::tensor({1 + beyond});
    const Tensor labels = torch::tensor({std::int64_t{-100}, 2 + beyond});
    BOOST_TEST(refusals([&] { torch::embedding(x, row); }) == beyond);
    BOOST_TEST(refusals([&] { x.index_select(0, row); }) == beyond);
    BOOST_TEST(refusals([&] { x.index({torch::indexing::Slice(), row + 1}); }) == beyond);
    BOOST_TEST(refusals([&] { torch::cross_entropy_loss(x, labels); }) == beyond);
    BOOST_TEST(refusals([&] { torch::binary_cross_entropy(x + beyond, x); }) == beyond);
  }
}

BOOST_AUTO_TEST_CASE(the_words_of_an_error_do_not_lose_a_device) {
  const auto throws = [](const Tensor&) -> Tensor {
    throw std::runtime_error("device-side assert triggered");
  };
  const auto subject = subject_of([&] { return function(throws, torch::ones({1})); }, {.engine = "cpu"});
  BOOST_CHECK_THROW(subject->forward({}), LayerError);
}

BOOST_AUTO_TEST_CASE(float32_is_full_on_a_device_and_the_settings_come_back) {
  at::Context& context = at::globalContext();
  const libtorch::FullFloat32 undoes_this_test(true);
  context.setFloat32MatmulPrecision("high");
  context.setFloat32Precision(at::Float32Backend::CUDA, at::Float32Op::CONV, at::Float32Precision::TF32);
  const auto coarse = [&] {
    return Values{1.0 * context.allowTF32CuBLAS(), 1.0 * context.allowTF32CuDNN(at::Float32Op::CONV),
                  1.0 * context.allowTF32CuDNN(at::Float32Op::RNN)};
  };
  Values inside;
  const auto looks = [&](const Tensor& x) {
    inside = coarse();
    return x;
  };
  subject_of([&] { return function(looks, torch::ones({1})); }, {.engine = "cpu"})->forward({});
  BOOST_TEST(inside == (Values{0, 0, 0}));
  BOOST_TEST(coarse() == (Values{1, 1, 0}));
}

BOOST_AUTO_TEST_CASE(lengths_stay_on_the_host) {
  const auto packs = [](const Tensor& x, const Tensor& lengths) {
    return torch::nn::utils::rnn::pack_padded_sequence(x, lengths).data();
  };
  const Factory factory = [&] { return function(packs, torch::randn({3, 2}), torch::tensor({3, 1})); };
  BOOST_TEST(output(*subject_of(factory, {.engine = "cpu"})) == output(*subject_of(factory)));
}

BOOST_AUTO_TEST_CASE(memory_that_is_never_written_is_marked) {
  const auto forgets = [](const Tensor& x) {
    Tensor y = torch::empty_like(x);
    y[0] = x[0];
    return y;
  };
  const Values y = output(*subject_of([&] { return function(forgets, torch::ones({2})); }));
  BOOST_TEST((y[0] == 1 && is_unwritten(y[1]) && !is_unwritten(NAN)));
}

BOOST_AUTO_TEST_CASE(integer_inputs_are_strided_unless_the_layer_refuses_that) {
  const auto strides_in = [](bool flattens) {
    const auto body = [=](const Tensor& x, const Tensor& labels) {
      if (flattens) labels.view({-1});
      return torch::tensor({x.stride(0), labels.stride(1)});
    };
    return output(*subject_of([=] { return function(body, torch::ones({2}), torch::eye(2, torch::kLong)); }),
                  {.inputs = Layout::strided});
  };
  BOOST_TEST(strides_in(false) == (Values{2, 4}));
  BOOST_TEST(strides_in(true) == (Values{2, 1}));
}

BOOST_AUTO_TEST_CASE(a_sparse_input_that_asks_for_a_gradient_gets_one_for_its_stored_values) {
  const auto product = [](const Tensor& edges) { return torch::_sparse_mm(edges, torch::ones({2, 3})); };
  const auto subject =
      subject_of([&] { return function(product, torch::eye(2).to_sparse().requires_grad_()); });
  forward_and_backward(*subject);
  BOOST_TEST(gradient(*subject, "input0") == (Values{3, 3}));
}

BOOST_AUTO_TEST_SUITE_END()
