#include <gradgate/lazy.h>
#include <gradgate/surface.h>

#include <sstream>

#include "subjects.h"

using namespace gradgate;
using namespace gradgate::test;
namespace nn = torch::nn;

namespace {

/// In the walk: trained (2), frozen (1), complex (2), statistic (3).
Custom mixed_state() {
  const auto set_up = [](Custom& self) {
    self.register_buffer("statistic", torch::tensor({6.0F, 7.0F, 8.0F}));
    self.register_buffer("steps", torch::tensor(9));
    self.first = self.register_parameter("trained", torch::tensor({1.0F, 2.0F}));
    self.register_parameter("tied", self.first);
    self.register_parameter("lazy", unresolved());
    self.register_parameter("frozen", torch::tensor({3.0F}), false);
    self.register_parameter("complex", torch::complex(torch::tensor({4.0F}), torch::tensor({5.0F})));
  };
  return Custom(set_up, [](Custom& self, const Tensor& x) { return (self.first * x).sum(); });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(surface)

BOOST_AUTO_TEST_CASE(the_four_views_follow_one_walk) {
  auto module = mixed_state();
  module.forward(torch::tensor({10.0F, 20.0F})).backward();
  BOOST_TEST(count(module) == 8);
  BOOST_TEST(chunks(module).size() == 4);
  BOOST_TEST(flat_vector(module).equal(torch::arange(1.0, 9.0)));
  BOOST_TEST(flat_gradient(module).equal(torch::tensor({10., 20., 0., 0., 0., 0., 0., 0.})));
}

BOOST_AUTO_TEST_CASE(a_flat_vector_is_written_whole_or_not_at_all) {
  auto module = mixed_state();
  const auto values = torch::randn({8});
  set_flat_vector(module, values);
  BOOST_CHECK_EXCEPTION(set_flat_vector(module, torch::zeros({7})), std::invalid_argument,
                        says("has 7 elements"));
  BOOST_TEST(flat_vector(module).equal(values));
}

BOOST_AUTO_TEST_CASE(a_lazy_layer_computes_what_the_eager_one_does) {
  LazyConv2d lazy(
      LazyConv2dOptions{.out_channels = 8, .kernel_size = 3, .stride = 2, .padding = 1, .groups = 8});
  BOOST_TEST(count(*lazy) == 0);
  const auto input = torch::randn({2, 8, 5, 6});
  const auto result = lazy(input);
  BOOST_TEST(lazy->weight.sizes().vec() == (Shape{8, 1, 3, 3}));
  nn::Conv2d eager(nn::Conv2dOptions(8, 8, 3).stride(2).padding(1).groups(8));
  set_flat_vector(*eager, flat_vector(*lazy));
  BOOST_TEST(eager(input).equal(result));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_settles_a_shape_that_inputs_must_then_fit) {
  LazyLinear saved(2);
  const auto input = torch::randn({4, 3});
  const auto expected = saved(input);
  std::stringstream checkpoint;
  torch::save(saved, checkpoint);
  LazyLinear loaded(2);
  torch::load(loaded, checkpoint);
  BOOST_CHECK_EXCEPTION(loaded(torch::ones({5})), std::invalid_argument, says("settled it as [2, 3]"));
  BOOST_TEST(loaded(input).equal(expected));
}

BOOST_AUTO_TEST_CASE(an_optimiser_made_before_the_first_input_trains_a_lazy_layer) {
  LazyLinear lazy(1);
  torch::optim::SGD optimiser(lazy->parameters(), 0.5);
  lazy(torch::ones({3})).backward();
  const auto before = flat_vector(*lazy);
  optimiser.step();
  BOOST_TEST(flat_vector(*lazy).equal(before - 0.5));
}

BOOST_AUTO_TEST_SUITE_END()
