#include <boost/test/unit_test.hpp>

#include "comparison.h"
#include "engines/bridge/bridge.h"
#include "engines/tampering.h"

namespace {

using namespace gradgate;
using engines::WeightCache;

/// A layer that is linear in its weights, and that goes through one cache.
struct CachedLayer {
  WeightCache cache;
  Tensor weight, input;

  CachedLayer(WeightCache used, torch::Device device)
      : cache(used), weight(torch::randn({6, 5, 1}).to(device)), input(torch::randn({3, 5, 1}).to(device)) {}

  Tensor operator()() const {
    if (cache == WeightCache::transposed_kernel) return torch::conv1d(input, weight);
    std::optional<bridge::Int8Weights> int8;
    if (cache == WeightCache::int8_pack) int8.emplace();
    return torch::linear(input.squeeze(2), weight.squeeze(2));
  }
};

void on_each_cache(const std::function<void(const CachedLayer&)>& test) {
  on_each_engine([&](torch::Device device) {
    for (const auto cache :
         {WeightCache::packed_panels, WeightCache::int8_pack, WeightCache::transposed_kernel}) {
      if (cache == WeightCache::packed_panels && device != bridge::device_of("cpu")) continue;
      BOOST_TEST_CONTEXT("with cache " << static_cast<int>(cache)) { test(CachedLayer(cache, device)); }
    }
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(caches)

BOOST_AUTO_TEST_CASE(a_second_forward_hits_and_a_flush_makes_the_next_one_miss) {
  on_each_cache([](const CachedLayer& layer) {
    layer();
    const bridge::Counters cold = bridge::counters();
    layer();
    const bridge::Counters warm = bridge::counters();
    BOOST_TEST(warm.cache_hits > cold.cache_hits);
    BOOST_TEST(warm.cache_misses == cold.cache_misses);
    bridge::flush_caches();
    layer();
    const bridge::Counters flushed = bridge::counters();
    BOOST_TEST(flushed.cache_hits == warm.cache_hits);
    BOOST_TEST(flushed.cache_misses > warm.cache_misses);
  });
}

BOOST_AUTO_TEST_CASE(every_way_of_writing_the_weights_is_seen) {
  on_each_cache([](const CachedLayer& layer) {
    const Tensor before = layer();
    layer.weight.mul_(2);
    BOOST_TEST(difference(layer(), before * 2) == "");
    layer.weight.data().copy_(layer.weight.cpu() * 2);
    BOOST_TEST(difference(layer(), before * 4) == "");
    for (const Tensor& row : layer.weight.unbind()) row.neg_();
    BOOST_TEST(difference(layer(), before * -4) == "");
  });
}

BOOST_AUTO_TEST_CASE(a_cache_keyed_on_address_is_stale_until_a_flush) {
  on_each_cache([](const CachedLayer& layer) {
    const engines::Tampering fault = engines::key_on_address(layer.cache);
    const Tensor before = layer();
    layer.weight.mul_(2);
    BOOST_TEST(difference(layer(), before) == "");
    bridge::flush_caches();
    BOOST_TEST(difference(layer(), before * 2) == "");
  });
}

BOOST_AUTO_TEST_CASE(int8_packs_round_each_feature_to_its_own_scale) {
  on_each_engine([](torch::Device device) {
    const Tensor weight = torch::randn({37, 300}) * torch::logspace(-3, 3, 37).unsqueeze(1);
    weight[5].zero_();
    const Tensor step = weight.abs().amax(1, true) / 127;
    const bridge::Int8Weights int8;
    const Tensor used = torch::linear(torch::eye(300, device), weight.to(device)).t().cpu();
    const Tensor levels = (used / step).nan_to_num();
    BOOST_TEST(difference(levels, levels.round(), 4 * float_epsilon) == "");
    BOOST_TEST(((used - weight).abs() <= step * 0.5001).all().item<bool>());
  });
}

BOOST_AUTO_TEST_CASE(a_wrapper_changes_forward_and_backward_while_it_lives) {
  on_each_engine([](torch::Device device) {
    const Tensor x = torch::ones({1, 1}, device).requires_grad_(), one = torch::ones({1, 1}, device);
    {
      const auto fault =
          engines::wrap_kernels([](const engines::Kernel& kernel, const engines::Launch& launch) {
            launch(kernel);
            if (const auto* product = std::get_if<engines::Matmul>(&kernel)) {
              launch(engines::Map{engines::Op::mul, product->out, {product->out, 3.0f}});
            }
          });
      const Tensor y = x.mm(one);
      y.backward();
      BOOST_TEST(y.item<float>() == 3);
      BOOST_TEST(x.grad().item<float>() == 3);
    }
    BOOST_TEST(x.mm(one).item<float>() == 1);
  });
}

BOOST_AUTO_TEST_SUITE_END()
