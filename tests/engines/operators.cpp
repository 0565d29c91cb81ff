// The composed operators, forward and backward, against LibTorch in float64.
#include <boost/test/unit_test.hpp>

#include "comparison.h"

namespace {

using namespace torch::indexing;
using Shapes = std::vector<std::vector<std::int64_t>>;

struct Example {
  std::string text;
  Shapes shapes;
  std::function<Tensor(const Tensor&, const Tensor&, const Tensor&)> compute;
};

/// The expression sees normal random tensors of the given shapes as a, b and c.
#define EXAMPLE(expression, ...)                                                                            \
  Example {                                                                                                 \
    #expression, Shapes{__VA_ARGS__},                                                                       \
        [](const Tensor& a, [[maybe_unused]] const Tensor& b, [[maybe_unused]] const Tensor& c) -> Tensor { \
          return expression;                                                                                \
        }                                                                                                   \
  }

Tensor longs(at::IntArrayRef values, const Tensor& like) { return torch::tensor(values).to(like.device()); }

/// The output, and then the gradient of each input.
Tensors evaluate(const Example& example, const Tensors& values, torch::TensorOptions options) {
  Tensors inputs;
  for (const Tensor& value : values) inputs.push_back(value.to(options, false, true).requires_grad_());
  const Tensor output = example.compute(inputs[0], inputs[1 % inputs.size()], inputs[2 % inputs.size()]);
  Tensors results{output};
  if (!output.requires_grad()) return results;
  const Tensor upstream = torch::arange(output.numel(), torch::kFloat).cos().view(output.sizes()).to(options);
  for (const Tensor& gradient : torch::autograd::grad({output}, inputs, {upstream}))
    results.push_back(gradient);
  return results;
}

void check(const std::vector<Example>& examples) {
  // A result is a few dozen roundings of terms that are at most about as large as its largest element.
  constexpr double roundings = 32 * float_epsilon;
  on_each_engine([&](torch::Device device) {
    for (const Example& example : examples) {
      Tensors values;
      for (const auto& shape : example.shapes) values.push_back(torch::randn(shape));
      const Tensors expected = evaluate(example, values, torch::kDouble);
      const Tensors actual = evaluate(example, values, device);
      BOOST_REQUIRE(actual.size() == expected.size());
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const double scale =
            expected[i].numel() == 0 ? 0 : expected[i].to(torch::kDouble).abs().max().item<double>();
        const std::string wrong = difference(actual[i], expected[i], 0, roundings * scale);
        BOOST_TEST(wrong.empty(), example.text << ", result " << i << ": " << wrong);
      }
    }
  });
}

Tensor bag(const Tensor& table, std::int64_t mode) {
  return std::get<0>(
      torch::embedding_bag(table, longs({1, 4, 1, 0, 2, 3}, table), longs({0, 3, 3}, table), false, mode));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(operators)

BOOST_AUTO_TEST_CASE(arithmetic_and_activations_match_libtorch) {
  check(
      {EXAMPLE(torch::add(a, b, 2) - torch::rsub(a, b, 3) / (b.abs() + 1), {4, 7}, {7}),
       EXAMPLE(torch::addcdiv(torch::addcmul(a, b, c, 2), b, c.exp(), 3), {4, 7}, {4, 1}, {7}),
       EXAMPLE(torch::lerp(a, b, c) + a.clamp(-0.5, 0.7) + a.clamp(b, c), {4, 7}, {7}, {4, 7}),
       EXAMPLE(a.abs().pow(b) + a.pow(3) + torch::pow(2, b) + torch::hypot(a, b), {4, 7}, {7}),
       EXAMPLE(a.sinh() + a.cosh() + a.asinh() + (a.abs() + 2).acosh() + (a.abs() + 1).sinc(), {4, 7}),
       EXAMPLE(torch::logaddexp(a, b) + torch::xlogy(a, b.abs() + 1) + (a.sigmoid() / 2).logit(), {4, 7},
               {7}),
       EXAMPLE(a.div(b, "floor") + a.remainder(0.7) + a.frac(), {4, 7}, {7}),
       EXAMPLE(a.masked_fill(torch::logical_or(b > 0, a < -1), 2) * b + a.log().detach().nan_to_num(), {4, 7},
               {7}),
       EXAMPLE(a.relu() + torch::leaky_relu(a, 0.2) + torch::threshold(a, 0.3, 2) + torch::hardtanh(a),
               {5, 9}),
       EXAMPLE(torch::hardswish(a * 3) + torch::hardsigmoid(a * 3) + a.hardshrink() + torch::softshrink(a),
               {5, 9}),
       EXAMPLE(torch::elu(a, 0.7) + torch::selu(a) + torch::celu(a, 0.4) + torch::softplus(a * 9, 2), {5, 9}),
       EXAMPLE(torch::gelu(a) + torch::gelu(a, "tanh") + torch::silu(a) + torch::mish(a), {5, 9}),
       EXAMPLE(torch::glu(torch::log_sigmoid(a.prelu(b)), 1), {3, 4, 5}, {4}),
       EXAMPLE(a.softmax(1) + a.log_softmax(0), {3, 70, 2})});
}

BOOST_AUTO_TEST_CASE(reductions_match_libtorch) {
  check({EXAMPLE(a.mean({0, 2}) + a.var({0, 2}) + a.std({0, 2}, 0) + a.logsumexp({0, 2}) + a.nansum({0, 2}),
                 {3, 4, 5}),
         EXAMPLE(a.norm(2, 1) + a.norm(1, 1) + a.norm(3, 1) + a.norm(INFINITY, 1) + a.prod(1), {3, 4, 5}),
         EXAMPLE(std::get<0>(a.max(1)) + a.amin(1) + a.max(), {3, 4, 5}),
         EXAMPLE(a.round().argmax(1) + a.round().argmin() + (a > 1).any(1) + (a > -1).all(1), {3, 4, 5}),
         EXAMPLE(a.cumsum(1) + a.cumprod(0) + a.logcumsumexp(2), {3, 4, 5}),
         EXAMPLE(std::get<0>(a.topk(3, 1)) + std::get<0>(a.sort(1)).narrow(1, 0, 3), {3, 6, 2}),
         EXAMPLE(a.round().argsort(true, 0, true), {30, 2})});
}

BOOST_AUTO_TEST_CASE(products_match_libtorch) {
  check({EXAMPLE(torch::linear(a, b, c), {2, 5, 7}, {3, 7}, {3}),
         EXAMPLE(torch::linear(a, b, c), {0, 7}, {3, 7}, {3}),
         EXAMPLE(torch::baddbmm(a, b, c, 0.5, 2), {4}, {2, 3, 5}, {2, 5, 4}),
         EXAMPLE(torch::addmv(a, b, c) * c.dot(c), {3}, {3, 5}, {5}),
         EXAMPLE(torch::bilinear(a, b, c), {4, 3}, {4, 5}, {2, 3, 5}),
         EXAMPLE(torch::cdist(torch::linalg_cross(a, b), c, 3), {4, 3}, {4, 3}, {5, 3}),
         EXAMPLE(torch::scaled_dot_product_attention(a, b, c, {}, 0, true), {2, 3, 5, 4}, {2, 3, 5, 4},
                 {2, 3, 5, 6})});
}

BOOST_AUTO_TEST_CASE(rearranging_and_indexing_match_libtorch) {
  check({EXAMPLE(torch::cat({a, b}, 1).flip({0, 1}).roll({1, -2}, {0, 1}).tril(1) + a.triu().sum(), {3, 4},
                 {3, 2}),
         EXAMPLE(torch::pixel_shuffle(torch::channel_shuffle(a, 2), 2).unfold(3, 3, 2), {2, 8, 3, 5}),
         EXAMPLE(a * torch::eye(3, 5, a.options()) + torch::linspace(-1, 2, 5, a.options()), {3, 5}),
         EXAMPLE(a.index({Slice(), longs({2, -1, 2}, a), longs({0, 1, 0}, a)}), {2, 4, 3, 5}),
         EXAMPLE(a.index({longs({1, 0}, a).unsqueeze(1), Slice(), longs({0, 2, 2}, a)}), {2, 4, 3}),
         EXAMPLE(a.index({a > 0}) * a.masked_select(a > 0), {4, 5}), EXAMPLE((a > 0).nonzero(), {4, 3, 5}),
         EXAMPLE(a.index_put({longs({2, 0, 2}, a)}, b, true), {4, 5}, {5}),
         EXAMPLE(a.masked_scatter(a > 0, b), {4, 5}, {20}),
         EXAMPLE(a.index_add(1, longs({3, 3}, a), b, 2) +
                     a.index_copy(1, longs({1, 0}, a), b).index_fill(0, longs({-1}, a), 2),
                 {4, 5}, {4, 2}),
         EXAMPLE(a.repeat_interleave(longs({2, 0, 3}, a), 0), {3, 2}),
         EXAMPLE(torch::bucketize(a, std::get<0>(b.sort())), {4, 5}, {6}),
         EXAMPLE(torch::embedding(a, longs({1, 4, 1, 0}, a), 4, true), {5, 3}),
         EXAMPLE(bag(a, 0) + 2 * bag(a, 1) + 3 * bag(a, 2), {5, 3})});
}

BOOST_AUTO_TEST_CASE(convolutions_match_libtorch) {
  check({EXAMPLE(torch::conv1d(a, b, c, 2, 3, 2), {2, 3, 11}, {4, 3, 3}, {4}),
         EXAMPLE(torch::conv2d(a, b, c, {2, 1}, {1, 0}, {1, 2}, 2), {2, 4, 7, 9}, {6, 2, 3, 2}, {6}),
         EXAMPLE(torch::conv3d(a, b, {}, 1, 1), {2, 2, 3, 4, 5}, {3, 2, 2, 3, 2}),
         EXAMPLE(torch::conv_transpose2d(a, b, c, {2, 1}, {1, 0}, {1, 1}, 2, {1, 2}), {2, 4, 3, 5},
                 {4, 3, 3, 2}, {6}),
         EXAMPLE(torch::col2im(torch::im2col(a, {2, 3}, {2, 1}, {1, 1}, {1, 2}), {5, 6}, {2, 3}, {2, 1},
                               {1, 1}, {1, 2}),
                 {2, 3, 5, 6})});
}

BOOST_AUTO_TEST_CASE(pools_match_libtorch) {
  check({EXAMPLE(torch::max_pool2d(a, {3, 2}, {2, 1}, {1, 0}, {1, 2}, true), {2, 3, 8, 7}),
         EXAMPLE(std::get<1>(torch::max_pool3d_with_indices(a.round(), 2)), {2, 4, 5, 6}),
         EXAMPLE(torch::avg_pool2d(a, 3, 2, 1, true, true) + 2 * torch::avg_pool2d(a, 3, 2, 1, true, false),
                 {2, 3, 8, 7}),
         EXAMPLE(torch::avg_pool3d(a, 2, 1, 0, false, true, 5), {2, 3, 4, 5}),
         EXAMPLE(torch::adaptive_avg_pool2d(a, {3, 9}) + std::get<0>(torch::adaptive_max_pool2d(a, {3, 9})),
                 {2, 3, 8, 7}),
         EXAMPLE(torch::max_unpool2d(b, std::get<1>(torch::max_pool2d_with_indices(a, 2)), {4, 6}) + a,
                 {2, 4, 6}, {2, 2, 3})});
}

BOOST_AUTO_TEST_CASE(sampling_matches_libtorch) {
  check({EXAMPLE(torch::reflection_pad2d(a, {2, 1, 0, 3}) + 2 * torch::replication_pad2d(a, {4, -1, 1, 2}),
                 {2, 3, 4, 5}),
         EXAMPLE(torch::upsample_nearest2d(a, {8, 3}) + torch::upsample_bicubic2d(a, {8, 3}, false),
                 {2, 3, 4, 5}),
         EXAMPLE(torch::upsample_trilinear3d(a, {5, 3, 7}, true) +
                     torch::upsample_trilinear3d(a, {5, 3, 7}, false),
                 {2, 1, 3, 4, 5}),
         EXAMPLE(torch::grid_sampler(a, b, 0, 0, true) + torch::grid_sampler(a, b, 1, 1, false), {2, 3, 4, 5},
                 {2, 6, 7, 2}),
         EXAMPLE(torch::grid_sampler(a, b, 2, 2, false), {2, 3, 4, 5}, {2, 6, 7, 2}),
         EXAMPLE(torch::grid_sampler(a, b, 0, 2, true), {2, 2, 3, 4, 5}, {2, 2, 3, 4, 3})});
}

BOOST_AUTO_TEST_CASE(norms_and_cells_match_libtorch) {
  check({EXAMPLE(torch::layer_norm(a, {4, 5}, b, c), {3, 4, 5}, {4, 5}, {4, 5}),
         EXAMPLE(torch::group_norm(a, 2, b, c), {3, 4, 5}, {4}, {4}),
         EXAMPLE(torch::batch_norm(a, b, c, {}, {}, true, 0.1, 1e-5, false), {3, 4, 5}, {4}, {4}),
         EXAMPLE(torch::batch_norm(a, b, c, b.detach(), c.detach().exp(), false, 0.1, 1e-5, false), {3, 4, 5},
                 {4}, {4}),
         EXAMPLE(torch::_weight_norm(a, b), {3, 5}, {3, 1}),
         EXAMPLE(std::get<0>(torch::lstm_cell(a, {a.sin(), a.cos()}, b, b.flip(0), c, c)), {2, 3}, {12, 3},
                 {12}),
         EXAMPLE(torch::gru_cell(a, a.sin(), b, b.flip(0), c, c.flip(0)), {2, 3}, {9, 3}, {9})});
}

BOOST_AUTO_TEST_CASE(losses_match_libtorch) {
  check(
      {EXAMPLE(torch::mse_loss(a, b) + torch::huber_loss(a, b, 2, 0.7) + torch::smooth_l1_loss(a, b, 0, 0.4),
               {4, 5}, {4, 5}),
       EXAMPLE(torch::binary_cross_entropy(a.sigmoid(), b.sigmoid()), {4, 5}, {4, 5}),
       EXAMPLE(torch::cross_entropy_loss(a, longs({1, 4, 2, 1}, a), a[0].detach().exp(), 1, 2), {4, 5}),
       EXAMPLE(torch::nll_loss2d(a, longs({1, 0, 2, 1}, a).view({2, 1, 2}), {}, 0), {2, 3, 1, 2}),
       EXAMPLE(torch::multi_margin_loss(a, longs({1, 4, 2}, a), 2), {3, 5}),
       EXAMPLE(torch::multilabel_margin_loss(a, longs({1, 2, -1, 0, -1, 2}, a).view({2, 3})), {2, 3})});
}

BOOST_AUTO_TEST_CASE(batch_norm_updates_its_running_statistics) {
  on_each_engine([](torch::Device device) {
    torch::nn::BatchNorm1d on_host(4), on_device(4);
    on_device->to(device);
    const Tensor x = torch::randn({6, 4, 3}) + 2;
    on_host(x);
    on_device(x.to(device));
    BOOST_TEST(difference(on_device->running_mean, on_host->running_mean, 8 * float_epsilon) == "");
    BOOST_TEST(difference(on_device->running_var, on_host->running_var, 8 * float_epsilon) == "");
  });
}

BOOST_AUTO_TEST_CASE(random_operators_draw_what_the_cpu_would) {
  const auto draw = [](const Tensor& x) {
    torch::manual_seed(3);
    return torch::stack({torch::dropout(x.t() * 2, 0.5, true).t(), torch::feature_dropout(x, 0.5, true),
                         torch::rrelu(x, 0.1, 0.4, true), torch::randn_like(x),
                         torch::rand(x.sizes(), x.options()), torch::bernoulli((x > 0) * 0.5)});
  };
  on_each_engine([&](torch::Device device) {
    const Tensor x = torch::randn({9, 7});
    BOOST_TEST(difference(draw(x.to(device)), draw(x)) == "");
  });
}

BOOST_AUTO_TEST_SUITE_END()
