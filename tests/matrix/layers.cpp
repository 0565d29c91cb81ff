// The layer and the faults of layers.py, in LibTorch.
#include <gradgate/libtorch.h>

#include <map>

namespace {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

double gain_of(const std::string& fault, const Tensor& x) {
  return fault == "wrong_forward" || (fault == "wrong_in_float32" && x.element_size() == 4) ? 2 : 1;
}

void miss() { static_cast<void>(std::map<int, int>().at(0)); }

struct Squash : torch::autograd::Function<Squash> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& /*weight*/,
                        const Tensor& used, const std::string& fault) {
    if (fault == "forward_throws") miss();
    context->save_for_backward({x.clone(), used});
    context->saved_data["fault"] = fault;
    Tensor y = gain_of(fault, x) * torch::tanh(used * x);
    if (fault == "infinite_output") y[0][0].fill_(INFINITY);
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list upstream) {
    const std::string fault = context->saved_data["fault"].toStringRef();
    if (fault == "backward_throws") miss();
    const Tensor x = context->get_saved_variables()[0];
    const Tensor weight = context->get_saved_variables()[1];
    const Tensor inner = gain_of(fault, x) * upstream[0] * (1 - torch::tanh(weight * x).square());
    const Tensor to_weight = (inner * x).slice(0, 0, fault == "wrong_tail" ? 3 : x.size(0)).sum(0) *
                             (fault == "wrong_backward" ? 2
                              : fault == "nan_gradient" ? NAN
                                                        : 1);
    return {fault == "nan_at_zero" ? inner * weight * x / x : inner * weight,
            fault == "cut" ? Tensor() : to_weight,
            {},
            {}};
  }
};

struct Module : torch::nn::Module {
  explicit Module(std::string planted, double spread = 1) : fault(std::move(planted)) {
    weight = register_parameter("weight", (fault == "stuck" ? 0 : spread) * torch::randn({4}));
    shift = fault == "lost_state" ? torch::randn({4}) : register_buffer("shift", torch::randn({4}));
  }

  Tensor forward(const Tensor& x) {
    const Tensor factor = fault == "stuck" ? weight * weight : weight;
    if (!kept.defined() || fault != "stale_cache") kept = factor.detach().clone();
    Tensor y = Squash::apply(x, factor, kept, fault) + shift;
    if (fault == "dropped") y.softmax(-1);
    if (fault == "overwrites_input") x.detach().mul_(0.5);
    return y;
  }

  std::string fault;
  Tensor weight;
  Tensor shift;
  Tensor kept;
};

[[maybe_unused]] const bool registered = [] {
  for (const std::string fault :
       {"healthy", "wrong_forward", "wrong_in_float32", "wrong_backward", "cut", "nan_gradient",
        "infinite_output", "backward_throws", "forward_throws", "stale_cache", "lost_state",
        "overwrites_input", "wrong_tail", "nan_at_zero", "dropped", "stuck"}) {
    gradgate::add_case(fault, [fault]() -> gradgate::AnyLayer {
      auto layer = gradgate::layer(std::make_shared<Module>(fault), torch::randn({3, 4}));
      if (fault == "wrong_forward")
        layer.reference(
            [](Module& module, const Tensor& x) { return torch::tanh(module.weight * x) + module.shift; });
      return layer;
    });
  }
  for (const std::string fault : {"live_option", "ignored_option"}) {
    gradgate::add_sweep(fault, {{"spread", {1}}}, [fault](const auto& point) -> gradgate::AnyLayer {
      const double spread = fault == "ignored_option" ? 1 : point.at("spread");
      return gradgate::layer(std::make_shared<Module>(fault, spread), torch::randn({3, 4}))
          .options("spread", {1, 0.5});
    });
  }
  return true;
}();

}  // namespace
