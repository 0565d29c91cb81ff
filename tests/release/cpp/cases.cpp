// Every name of the first release's <gradgate/libtorch.h>, <gradgate/surface.h> and <gradgate/lazy.h>.
#include <gradgate/lazy.h>
#include <gradgate/libtorch.h>
#include <gradgate/surface.h>

namespace {

using torch::Tensor;
using torch::nn::LinearImpl;

struct Doubled : torch::autograd::Function<Doubled> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) { return 3 * x; }
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* /*context*/,
                                                 const torch::autograd::variable_list& upstream) {
    return {6 * upstream[0]};
  }
};

struct LazyScale : torch::nn::Module {
  Tensor forward(const Tensor& x) {
    if (gradgate::is_unresolved(scale)) gradgate::resolve(scale, x.size(-1), [](Tensor& to) { to.fill_(2); });
    return x * scale;
  }
  Tensor scale = register_parameter("scale", gradgate::unresolved());
};

gradgate::AnyLayer sine() {
  return gradgate::function([](const Tensor& x) { return x.sin(); }, torch::randn({5}));
}

[[maybe_unused]] const bool added = gradgate::add_case("function", sine, {"small"});

}  // namespace

GRADGATE_CASE("views", "small", "linear") {
  const auto masked = [](LinearImpl& layer, const Tensor& x, const Tensor& mask) {
    return layer.forward(x) * mask;
  };
  return gradgate::layer(torch::nn::Linear(4, 3), masked, torch::randn({2, 4}), torch::rand({2, 3}))
      .example(torch::randn({5, 4}), torch::rand({5, 3}))
      .constant(1)
      .flush([](LinearImpl&) {})
      .writes_inputs()
      .writes_parameters()
      .allocation_budget(100000)
      .count(gradgate::count)
      .flat_vector(gradgate::flat_vector)
      .set_flat_vector(gradgate::set_flat_vector)
      .chunks(gradgate::chunks)
      .flat_gradient(gradgate::flat_gradient);
}

GRADGATE_CASE("known") {
  return gradgate::function<Doubled>(torch::randn({4}))
      .known_failure("gradient", "doubled", {"reference", "cpu"});
}

GRADGATE_CASE("surrogate") {
  return gradgate::function<Doubled>(torch::randn({4})).surrogate("doubled", {"input0"});
}

GRADGATE_CASE("lazy/linear") { return gradgate::layer(gradgate::LazyLinear(3), torch::randn({2, 4})); }

GRADGATE_CASE("lazy/conv") {
  const gradgate::LazyConv2dOptions options{
      .out_channels = 2, .kernel_size = 3, .stride = 1, .padding = 1, .groups = 1};
  return gradgate::layer(gradgate::LazyConv2d(options), torch::randn({1, 2, 4, 4}));
}

GRADGATE_CASE("lazy/own") { return gradgate::layer(std::make_shared<LazyScale>(), torch::randn({2, 4})); }
