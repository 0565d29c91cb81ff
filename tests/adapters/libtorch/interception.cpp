#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;
namespace nn = torch::nn;

namespace {

const std::vector<Build> instances{{.float64 = true}, {.engine = "cpu"}, {.engine = "vulkan"}};

/// Outputs and input gradients in each precision and on each engine agree with those of the plain reference.
void check_instances_agree(const Factory& factory) {
  const auto plain = subject_of(factory);
  const Values expected = output(*plain);
  forward_and_backward(*plain);
  for (const Build& build : instances) {
    BOOST_TEST_CONTEXT(build.engine) {
      const auto subject = subject_of(factory, build);
      BOOST_TEST(distance(output(*subject), expected) < 1e-4);
      forward_and_backward(*subject);
      BOOST_TEST(distance(gradient(*subject, "input0"), gradient(*plain, "input0")) < 1e-4);
    }
  }
}

Factory of_function(const std::function<Tensor(Tensor)>& body) {
  return [body] { return function(body, torch::randn({5, 7})); };
}

}  // namespace

BOOST_AUTO_TEST_SUITE(interception)

BOOST_AUTO_TEST_CASE(casts_and_factories_are_promoted_to_float64) {
  const auto body = [](const Tensor& x) {
    const auto third = torch::ones({1}, torch::kFloat) / 3 + torch::arange(1) * 0.5;
    return (x.to(torch::kFloat) * third).to(torch::kHalf);
  };
  const auto subject = subject_of([&] { return function(body, torch::ones({1})); }, {.float64 = true});
  subject->write(0, 0, Values{0.1}, Route::raw);
  BOOST_TEST(output(*subject) == Values{0.1 * (1.0 / 3)});
  BOOST_CHECK(torch::ones({1}).scalar_type() == torch::kFloat);
}

BOOST_AUTO_TEST_CASE(every_instance_sees_the_same_draws) {
  check_instances_agree(of_function([](const Tensor& x) { return torch::dropout(x, 0.4, true); }));
  check_instances_agree(of_function([](const Tensor& x) { return torch::alpha_dropout(x, 0.4, true); }));
  check_instances_agree(of_function(
      [](const Tensor& x) { return x * torch::randn_like(x) + torch::rand({5, 7}, x.options()); }));
  check_instances_agree(
      of_function([](const Tensor& x) { return x * torch::bernoulli(x.detach().sigmoid()); }));
  check_instances_agree(of_function([](const Tensor& x) { return x * torch::empty_like(x).exponential_(); }));
  check_instances_agree(of_function([](const Tensor& x) { return x.index_select(0, torch::randperm(5)); }));
  check_instances_agree([] {
    return layer(nn::LSTM(nn::LSTMOptions(3, 4).num_layers(2).dropout(0.5)), torch::randn({5, 2, 3}));
  });
}

BOOST_AUTO_TEST_CASE(draws_follow_the_seed_and_not_the_layout) {
  const auto subject = subject_of([] { return layer(nn::Dropout(), torch::randn({6, 9})); });
  const Values first = output(*subject, {.seed = 1});
  BOOST_TEST(output(*subject, {.seed = 1, .inputs = Layout::permuted}) == first);
  BOOST_TEST(output(*subject, {.seed = 2}) != first);
  BOOST_TEST(output(*subject, {.seed = 1 + (1ULL << 40U)}) != first);
}

BOOST_AUTO_TEST_CASE(backward_repeats_its_draws_and_the_callers_generator_is_left_alone) {
  torch::manual_seed(5);
  const auto expected = torch::rand({3});
  torch::manual_seed(5);
  const auto subject = subject_of(of_function([](const Tensor& x) {
    auto result = x * 1;
    result.register_hook([](const Tensor& upstream) { return upstream * torch::rand_like(upstream); });
    return result;
  }));
  forward_and_backward(*subject);
  const Values first = gradient(*subject, "input0");
  forward_and_backward(*subject);
  BOOST_TEST(gradient(*subject, "input0") == first);
  BOOST_TEST(torch::rand({3}).equal(expected));
}

BOOST_AUTO_TEST_CASE(unregistered_tensors_work_in_every_instance) {
  for (const bool trainable : {false, true}) {
    check_instances_agree([&] {
      const auto set_up = [&](Custom& self) {
        self.first = torch::randn({3, 3}).set_requires_grad(trainable);
        self.second = torch::zeros({2, 3});
      };
      const auto body = [](Custom& self, const Tensor& x) {
        self.second.index_copy_(0, torch::tensor({1}), torch::ones({1, 3}, x.options()));
        return torch::cat({x.mm(self.first.t()), self.second});
      };
      return layer(Custom(set_up, body), torch::randn({4, 3}));
    });
  }
}

BOOST_AUTO_TEST_CASE(a_member_that_views_a_parameter_still_follows_it_in_float64) {
  const auto set_up = [](Custom& self) {
    self.first = self.register_parameter("weight", torch::ones({1, 2})).t();
  };
  const auto body = [](Custom& self, const Tensor& x) { return x.mm(self.first); };
  const auto subject =
      subject_of([&] { return layer(Custom(set_up, body), torch::ones({1, 2})); }, {.float64 = true});
  subject->write(0, 0, Values{3, 4}, Route::in_place);
  BOOST_TEST(output(*subject) == Values{7});
}

BOOST_AUTO_TEST_CASE(slots_on_a_device_are_read_and_written_in_parts) {
  for (const char* engine : {"cpu", "vulkan"}) {
    const auto subject = subject_of(linear, {.engine = engine});
    const auto plain = subject_of(linear);
    output(*subject);
    for (Subject* each : {subject.get(), plain.get()}) each->write(0, 2, Values{5, 6}, Route::raw);
    BOOST_TEST(read(*subject, "weight") == read(*plain, "weight"));
    forward_and_backward(*plain);
    for (const Layout layout : {Layout::strided, Layout::permuted}) {
      BOOST_TEST(distance(output(*subject, {.inputs = layout}), output(*plain)) < 1e-5);
      forward_and_backward(*subject, {.inputs = layout}, {.upstream = layout});
      BOOST_TEST(distance(gradient(*subject, "input0"), gradient(*plain, "input0")) < 1e-5);
    }
    BOOST_CHECK_EXCEPTION(subject_of(linear, {.engine = engine, .float64 = true}), Unsupported,
                          says("no float64"));
  }
}

BOOST_AUTO_TEST_CASE(a_sparse_tensor_is_unsupported_on_our_engines_and_said_so_briefly) {
  const Factory sparse = [] { return layer(nn::Identity(), torch::eye(2).to_sparse()); };
  BOOST_TEST(output(*subject_of(sparse, {.float64 = true})) == (Values{1, 0, 0, 1}));
  BOOST_CHECK_EXCEPTION(subject_of(sparse, {.engine = "cpu"}), Unsupported, [](const std::exception& error) {
    return says("sparse tensors")(error) && !says("\n")(error);
  });
}

BOOST_AUTO_TEST_CASE(cuda_is_offered_exactly_where_libtorch_has_it) {
  BOOST_TEST(case_of(linear).framework->describe("cuda").unavailable.empty() == torch::cuda::is_available());
}

BOOST_AUTO_TEST_SUITE_END()
