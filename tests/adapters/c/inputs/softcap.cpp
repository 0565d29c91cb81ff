// A smooth Function, and a twin whose gradient of w is 0.6% wrong.
#include <gradgate/libtorch.h>
using torch::Tensor;
using namespace torch::autograd;
// y = cap * tanh(x * w / cap). With Bug, dw lacks tanh's derivative.
template <bool Bug>
struct SoftCap : Function<SoftCap<Bug>> {
  static Tensor forward(AutogradContext* ctx, const Tensor& x, const Tensor& w, double cap) {
    auto t = (x * w / cap).tanh();
    ctx->save_for_backward({x, w, t});
    return cap * t;
  }
  static variable_list backward(AutogradContext* ctx, variable_list g) {
    auto s = ctx->get_saved_variables();
    const auto d = g[0] * (1 - s[2] * s[2]);
    return {d * s[1], ((Bug ? g[0] : d) * s[0]).sum(0), Tensor()};
  }
};
GRADGATE_CASE("softcap") {
  return gradgate::function<SoftCap<false>>(torch::randn({4, 5}), torch::randn({5}), 30.0);
}
GRADGATE_CASE("softcap_bug") {
  return gradgate::function<SoftCap<true>>(torch::randn({4, 5}), torch::randn({5}), 30.0);
}
