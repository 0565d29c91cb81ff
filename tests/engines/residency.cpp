// Where tensors live, what moves them, and what is counted.
#include <boost/test/unit_test.hpp>
#include <sstream>

#include "comparison.h"
#include "engines/bridge/bridge.h"
#include "message.h"

namespace {

using namespace gradgate;

bridge::Transfers moved_by(const std::function<void()>& action,
                           bridge::Transfers bridge::Counters::* account = &bridge::Counters::tensors) {
  const bridge::Transfers before = bridge::counters().*account;
  action();
  const bridge::Transfers after = bridge::counters().*account;
  return {after.uploads - before.uploads, after.uploaded_bytes - before.uploaded_bytes,
          after.downloads - before.downloads, after.downloaded_bytes - before.downloaded_bytes};
}

using MakeOptimiser = std::function<std::unique_ptr<torch::optim::Optimizer>(const Tensors&)>;

/// The weights after ten steps, none of which may move anything.
Tensor train(const MakeOptimiser& make, torch::Device device) {
  torch::manual_seed(1);
  torch::nn::Linear layer(5, 3);
  layer->to(device);
  const Tensor x = torch::randn({8, 5}).to(device);
  const auto optimiser = make(layer->parameters());
  const bridge::Transfers moved = moved_by([&] {
    for (int step = 0; step < 10; ++step) {
      optimiser->zero_grad();
      layer(x).tanh().square().mean().backward();
      optimiser->step();
    }
  });
  BOOST_TEST(moved.uploads + moved.downloads == 0);
  return layer->weight;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(residency)

BOOST_AUTO_TEST_CASE(a_result_is_downloaded_once_until_it_is_written) {
  on_each_engine([](torch::Device device) {
    Tensor x, y;
    BOOST_TEST(moved_by([&] { x = torch::ones({3, 4}).to(device); }).uploaded_bytes == 48);
    const bridge::Transfers computing = moved_by([&] { y = (x * 2).relu(); });
    BOOST_TEST(computing.uploads + computing.downloads == 0);
    BOOST_TEST(moved_by([&] { y.cpu(); }).downloaded_bytes == 48);
    BOOST_TEST(moved_by([&] { y.cpu(), y[1].cpu(); }).downloads == 0);
    y.add_(1);
    BOOST_TEST(difference(y, torch::full({3, 4}, 3.0)) == "");
    y[2].copy_(torch::zeros({4}));
    BOOST_TEST(y.cpu().sum().item<float>() == 24);
    BOOST_TEST(y.sum().item<float>() == 24);
  });
}

BOOST_AUTO_TEST_CASE(scalars_draws_and_fallbacks_are_counted_apart) {
  on_each_engine([](torch::Device device) {
    const Tensor x = torch::full({6}, 3.0, device);
    const bridge::Transfers ordinary = moved_by([&] {
      BOOST_TEST(moved_by([&] { x.sum().item(); }, &bridge::Counters::scalars).downloads == 1);
      const bridge::Transfers drawn =
          moved_by([&] { torch::dropout(x, 0.5, true); }, &bridge::Counters::draws);
      BOOST_TEST(drawn.uploaded_bytes == 24);
      BOOST_TEST(drawn.downloads == 0);
      BOOST_TEST(moved_by([&] { x.lgamma(); }, &bridge::Counters::fallback_traffic).uploads == 1);
    });
    BOOST_TEST(ordinary.uploads + ordinary.downloads == 0);
    BOOST_TEST((bridge::take_fallbacks() == std::map<std::string, std::int64_t>{{"aten::lgamma", 1}}));
  });
}

BOOST_AUTO_TEST_CASE(other_dtypes_are_stored_and_their_operators_fall_back) {
  on_each_engine([](torch::Device device) {
    const Tensor x = torch::randn({3, 4}, torch::kDouble);
    BOOST_TEST(difference(x.to(device).t().exp(), x.t().exp()) == "");
    BOOST_TEST(bridge::take_fallbacks().contains("aten::exp"));
  });
}

BOOST_AUTO_TEST_CASE(a_float64_convolution_falls_back_in_both_directions) {
  const auto gradient = [](const Tensor& x, const Tensor& weight) {
    const Tensor leaf = weight.detach().requires_grad_();
    return torch::autograd::grad({torch::conv1d(x, leaf).square().sum()}, {leaf})[0];
  };
  on_each_engine([&](torch::Device device) {
    const Tensor x = torch::randn({2, 3, 7}, torch::kDouble),
                 weight = torch::randn({4, 3, 2}, torch::kDouble);
    BOOST_TEST(difference(gradient(x.to(device), weight.to(device)), gradient(x, weight), 1e-12) == "");
    const auto fallbacks = bridge::take_fallbacks();
    BOOST_TEST(fallbacks.contains("aten::convolution"));
    BOOST_TEST(fallbacks.contains("aten::convolution_backward"));
  });
}

BOOST_AUTO_TEST_CASE(ctc_moves_nothing_outside_its_fallback) {
  on_each_engine([](torch::Device device) {
    const Tensors host{torch::randn({7, 2, 5}).log_softmax(2), torch::tensor({{1, 3, 3}, {4, 2, 0}}),
                       torch::tensor({7, 6}), torch::tensor({3, 2})};
    Tensors there;
    for (const Tensor& tensor : host) there.push_back(tensor.to(device));
    Tensor loss;
    const bridge::Transfers moved = moved_by([&] {
      loss = torch::ctc_loss(there[0].requires_grad_(), there[1], there[2], there[3]);
      loss.backward();
    });
    BOOST_TEST(moved.uploads + moved.downloads == 0);
    BOOST_TEST(difference(loss, torch::ctc_loss(host[0], host[1], host[2], host[3]), 4 * float_epsilon) ==
               "");
    BOOST_TEST(bridge::take_fallbacks().contains("aten::_ctc_loss"));
  });
}

BOOST_AUTO_TEST_CASE(sgd_and_adam_step_on_the_device_as_they_do_on_the_cpu) {
  using namespace torch::optim;
  const MakeOptimiser sgd = [](const Tensors& all) {
    return std::make_unique<SGD>(all, SGDOptions(0.1).momentum(0.9).weight_decay(0.01));
  };
  const MakeOptimiser adam = [](const Tensors& all) {
    return std::make_unique<Adam>(all, AdamOptions(0.01).amsgrad(true));
  };
  on_each_engine([&](torch::Device device) {
    for (const MakeOptimiser& make : {sgd, adam}) {
      BOOST_TEST(difference(train(make, device), train(make, torch::kCPU), 0, 10 * float_epsilon) == "");
    }
  });
}

BOOST_AUTO_TEST_CASE(a_module_is_saved_and_loaded_on_its_device) {
  on_each_engine([](torch::Device device) {
    torch::nn::Linear saved(4, 3), loaded(4, 3);
    saved->to(device);
    loaded->to(device);
    std::stringstream file;
    torch::save(saved, file);
    torch::load(loaded, file);
    BOOST_TEST(loaded->weight.device() == device);
    BOOST_TEST(difference(loaded->weight, saved->weight) == "");
  });
}

BOOST_AUTO_TEST_CASE(a_tensor_from_before_a_reset_is_refused) {
  on_each_engine([](torch::Device device) {
    const Tensor old = torch::ones({4}, device);
    old.cpu();
    bridge::reset(device);
    CHECK_SAYS(old.cpu(), "was made before reset");
    CHECK_SAYS(old + 1, "was made before reset");
    CHECK_SAYS(old.copy_(torch::zeros({4})), "was made before reset");
    BOOST_TEST(torch::ones({4}, device).sum().item<float>() == 4);
  });
}

BOOST_AUTO_TEST_CASE(a_tensor_left_on_the_host_is_named) {
  on_each_engine([](torch::Device device) {
    CHECK_SAYS(torch::ones({4}, device) + torch::ones({4}), "one of shape [4] is on cpu");
  });
}

BOOST_AUTO_TEST_CASE(running_out_of_memory_is_an_error_that_the_engine_survives) {
  on_each_engine([](torch::Device device) {
    CHECK_SAYS(torch::empty({1LL << 50}, device), "out of");
    BOOST_TEST(torch::ones({4}, device).sum().item<float>() == 4);
  });
}

BOOST_AUTO_TEST_SUITE_END()
