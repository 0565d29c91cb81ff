#include <gradgate/libtorch.h>

#include "layers.h"

GRADGATE_CASE("block") { return gradgate::layer(Block<Swish>(6), torch::randn({5, 6})); }

GRADGATE_CASE("swish") { return gradgate::function<Swish>(torch::randn({3, 7})); }

// A forward lambda puts a loss after the layer. The target needs no gradient.
GRADGATE_CASE("block/with loss") {
  const auto loss = [](Block<Swish>& block, const torch::Tensor& x, const torch::Tensor& target) {
    return (block.forward(x) - target).square().mean();
  };
  return gradgate::layer(Block<Swish>(6), loss, torch::randn({5, 6}), torch::randn({5, 6})).constant(1);
}
