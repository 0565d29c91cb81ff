#include <gradgate/libtorch.h>

#include "layers.h"

/// Its backward forgets that the gate depends on x.
struct FastSwish : torch::autograd::Function<FastSwish> {
  static torch::Tensor forward(torch::autograd::AutogradContext* context, const torch::Tensor& x) {
    const auto gate = x.sigmoid();
    context->save_for_backward({gate});
    return x * gate;
  }

  static torch::autograd::tensor_list backward(torch::autograd::AutogradContext* context,
                                               torch::autograd::tensor_list upstream) {
    return {upstream[0] * context->get_saved_variables()[0]};
  }
};

GRADGATE_CASE("fast_block") { return gradgate::layer(Block<FastSwish>(6), torch::randn({5, 6})); }
