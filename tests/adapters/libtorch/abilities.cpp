#include <gradgate/lazy.h>
#include <gradgate/surface.h>

#include "harness/subject/variant.h"
#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;
namespace nn = torch::nn;

namespace {

const std::vector<Build> instances{{}, {.float64 = true}, {.engine = "cpu"}, {.engine = "vulkan"}};

AnyLayer network() {
  return layer(nn::Sequential(nn::Linear(3, 5), nn::BatchNorm1d(5), nn::Dropout(), nn::Tanh()),
               torch::randn({4, 3}));
}

AnyLayer cube() {
  return function([](const Tensor& x) { return x.pow(3); }, torch::tensor({2.0F}));
}

struct Subclass : nn::LinearImpl {
  using nn::LinearImpl::LinearImpl;
};

struct Twice : torch::autograd::Function<Twice> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) { return x * 2; }
  static std::vector<Tensor> backward(torch::autograd::AutogradContext* /*context*/,
                                      std::vector<Tensor> upstream) {
    return {upstream[0] * 2};
  }
};

Usage usage_of(Subject& subject) { return subject.metering()->meter({}, ones_for(subject.forward({}))); }

}  // namespace

BOOST_AUTO_TEST_SUITE(abilities)

BOOST_AUTO_TEST_CASE(a_clone_has_the_present_values_and_its_own_inputs) {
  for (const Build& build : instances) {
    const auto subject = subject_of(network, build);
    const std::size_t input = index_of(*subject, "input0");
    subject->write(input, 0, Values{0.25}, Route::raw);
    const auto clone = subject->cloning()->clone();
    BOOST_TEST(output(*clone) == output(*subject));
    clone->write(input, 0, Values{9}, Route::raw);
    BOOST_TEST(read(*subject, "input0").front() == 0.25);
  }
}

BOOST_AUTO_TEST_CASE(a_clone_of_a_container_is_in_the_mode_of_its_children) {
  const auto subject = subject_of(network);
  subject->forward({.mode = Mode::eval});
  const auto clone = subject->cloning()->clone();
  BOOST_CHECK(clone->mode() == Mode::eval);
  BOOST_TEST(output(*clone, {.mode = Mode::train}) == output(*subject, {.mode = Mode::train}));
}

BOOST_AUTO_TEST_CASE(a_module_without_a_clone_of_its_own_is_told_how_to_add_one) {
  const auto plain =
      subject_of([] { return layer(nn::Sequential(Custom([](Custom&) {}, {})), torch::ones({1})); });
  BOOST_CHECK_EXCEPTION(plain->cloning()->clone(), Unsupported, says("Custom; derive"));
  const auto sliced = subject_of([] { return layer(std::make_shared<Subclass>(1, 1), torch::ones({1})); });
  BOOST_CHECK_EXCEPTION(sliced->cloning()->clone(), Unsupported, says("makes a torch::nn::LinearImpl"));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_restores_an_instance_and_settles_a_lazy_one) {
  const Factory lazy = [] {
    return layer(LazyConv2d(LazyConv2dOptions{4, 3, 1, 1, 2}), torch::randn({1, 2, 3, 3}));
  };
  for (Build build : instances) {
    for (const Factory& factory : {Factory(network), lazy}) {
      build.layer_seed.reset();
      const auto saved = subject_of(factory, build);
      output(*saved);
      build.layer_seed = 1;
      const auto loaded = subject_of(factory, build);
      loaded->saving()->load(saved->saving()->save());
      BOOST_TEST(slot_names(*loaded) == slot_names(*saved));
      BOOST_TEST(output(*loaded, {.mode = Mode::eval, .seed = 3}) == output(*saved, {.mode = Mode::eval}));
    }
  }
}

BOOST_AUTO_TEST_CASE(declared_views_reach_the_harness_and_others_are_empty) {
  const Factory declared = [] {
    return layer(nn::Linear(2, 1), torch::tensor({3.0F, 4.0F}))
        .count(count)
        .flat_vector(flat_vector)
        .set_flat_vector(set_flat_vector)
        .chunks(chunks)
        .flat_gradient(flat_gradient);
  };
  for (const Build& build : instances) {
    const auto subject = subject_of(declared, build);
    Surface& surface = *subject->surface();
    BOOST_TEST(surface.set_flat_vector(Values{1, 2, 3}));
    forward_and_backward(*subject);
    BOOST_TEST(*surface.declared_count() == 3);
    BOOST_TEST(*surface.flat_vector() == (Values{1, 2, 3}));
    BOOST_CHECK(*surface.chunks() == (std::vector<Values>{{1, 2}, {3}}));
    BOOST_TEST(*surface.flat_gradient() == (Values{3, 4, 1}));
  }
  const auto plain = subject_of(linear);
  BOOST_CHECK(!plain->surface()->declared_count() && !plain->surface()->set_flat_vector({}));
}

BOOST_AUTO_TEST_CASE(hidden_tensors_are_those_that_forward_read_and_did_not_make) {
  const Factory factory = [] {
    const auto set_up = [](Custom& self) {
      self.first = torch::full({2}, 3.0, torch::requires_grad());
      self.second = torch::full({1}, 4.0);
    };
    const auto body = [](Custom& self, const Tensor& x) {
      return x * self.first * 2 + self.second + torch::ones({2});
    };
    return layer(Custom(set_up, body), torch::ones({2}));
  };
  for (const Build& build : instances) {
    const auto subject = subject_of(factory, build);
    forward_and_backward(*subject);
    const auto hidden = subject->hidden_state()->hidden_tensors();
    BOOST_TEST_REQUIRE(hidden.size() == 2);
    BOOST_TEST((hidden[0].trainable && values_of(*hidden[0].values) == Values{3, 3}));
    BOOST_TEST((!hidden[1].trainable && values_of(*hidden[1].values) == Values{4}));
    const auto healthy = subject_of(network, build);
    healthy->forward({});
    BOOST_TEST(healthy->hidden_state()->hidden_tensors().empty());
  }
}

BOOST_AUTO_TEST_CASE(allocation_counts_the_layers_tensors_and_repeats) {
  const Factory factory = [] {
    return function([](const Tensor& x) { return x.tanh(); }, torch::ones({1000}));
  };
  BOOST_TEST(usage_of(*subject_of(factory)).allocated_bytes == 2 * 4000);  // The output and the gradient.
  for (const Build& build : instances) {
    const auto subject = subject_of(network, build);
    const Usage first = usage_of(*subject);
    BOOST_TEST(first.allocated_bytes > 0);
    BOOST_TEST(usage_of(*subject).allocated_bytes == first.allocated_bytes);
    BOOST_TEST(first.on_device == (build.engine != host_engine));
    BOOST_TEST(first.uploads + first.downloads == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_round_trip_through_the_host_is_counted) {
  const auto body = [](const Tensor& x) { return x.cpu().tanh().to(x.device()); };
  const Usage usage =
      usage_of(*subject_of([&] { return function(body, torch::ones({10})); }, {.engine = "vulkan"}));
  BOOST_TEST(usage.uploaded_bytes == 2 * 40);
  BOOST_TEST(usage.downloaded_bytes == 2 * 40);
}

BOOST_AUTO_TEST_CASE(the_audit_measures_each_operator_against_float64) {
  // float32 holds no odd number this large, so the first sum loses all of x and the second is exact.
  const auto body = [](const Tensor& x) { return x.add(0x1p25).sub(0x1p25); };
  const auto subject = subject_of([&] { return function(body, torch::ones({2})); }, {.engine = "cpu"});
  const auto errors = subject->operator_audit()->audit_operators({}, ones_for(subject->forward({})));
  BOOST_TEST((errors.at(0).name == "aten::add" && !errors[0].backward));
  BOOST_TEST(errors[0].error == 1 / (0x1p25 + 1));
  BOOST_TEST(errors.at(1).error == 0);

  const auto healthy = subject_of(network, {.engine = "vulkan"});
  auto upstream = ones_for(healthy->forward({}));
  const auto audited = healthy->operator_audit()->audit_operators({}, upstream);
  BOOST_TEST(audited.back().backward);
  for (const auto& each : audited) {
    if (!each.backward) BOOST_TEST(each.error < 1e-5, each.name << ": " << each.error);
  }
}

BOOST_AUTO_TEST_CASE(differentiating_once_makes_the_gradient_the_output) {
  const auto subject = subject_of(cube);
  subject->variant(variants::gradients, {});
  subject->write(index_of(*subject, "upstream0"), 0, Values{5}, Route::raw);
  BOOST_TEST(subject->forward({}).outputs.at(0).name == "grad(input0)");
  BOOST_TEST(output(*subject, {.autograd = false}) == Values{60});
  forward_and_backward(*subject);
  BOOST_TEST(gradient(*subject, "input0") == Values{60});
  BOOST_TEST(gradient(*subject, "upstream0") == Values{12});
}

BOOST_AUTO_TEST_CASE(a_second_derivative_that_libtorch_lacks_is_a_refusal) {
  const auto attend = [](const Tensor& x) { return torch::scaled_dot_product_attention(x, x, x); };
  const auto subject = subject_of([&] { return function(attend, torch::randn({1, 2, 3, 4})); });
  subject->variant(variants::gradients, {});
  BOOST_CHECK_THROW(forward_and_backward(*subject), Refusal);
}

BOOST_AUTO_TEST_CASE(tangents_of_parameters_and_inputs_are_pushed_forward) {
  const auto subject = subject_of([] { return layer(nn::Linear(1, 1), torch::tensor({3.0F})); });
  subject->write(0, 0, Values{2}, Route::in_place);
  BOOST_TEST(subject->forward_mode()->jacobian_vector_product({}, std::vector<Values>{{1}, {}, {10}}).at(0) ==
             Values{23});
  BOOST_TEST(subject->forward_mode()->jacobian_vector_product({}, std::vector<Values>(3)).at(0) == Values{0});
  const auto custom = subject_of([] { return function<Twice>(torch::ones({1})); });
  BOOST_TEST(output(*custom) == Values{2});
  BOOST_CHECK_THROW(custom->forward_mode()->jacobian_vector_product({}, std::vector<Values>{{1}}),
                    Unsupported);
}

BOOST_AUTO_TEST_CASE(a_trace_follows_new_weights_unless_it_baked_them_in) {
  for (const Build& build : instances) {
    const auto eager = subject_of(network, build);
    const auto traced = subject_of(network, build);
    traced->variant(variants::traced, {});
    for (Subject* each : {eager.get(), traced.get()}) {
      each->write(0, 0, Values{2, 3}, Route::in_place);
      forward_and_backward(*each);
    }
    BOOST_TEST(gradient(*traced, "0.weight") == gradient(*eager, "0.weight"));
  }
  const auto set_up = [](Custom& self) {
    self.first = self.register_parameter("gain", torch::full({1}, 2.0));
  };
  const auto body = [](Custom& self, const Tensor& x) { return x * self.first.item<double>(); };
  const auto baked = subject_of([&] { return layer(Custom(set_up, body), torch::ones({1})); });
  baked->variant(variants::traced, {});
  baked->write(0, 0, Values{5}, Route::in_place);
  BOOST_TEST(output(*baked) == Values{2});
}

BOOST_AUTO_TEST_SUITE_END()
