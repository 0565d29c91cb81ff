// Eight of dlib's layers, each with its own copy constructor, serialize and deserialize.
#include <dlib/dnn.h>
#include <gradgate/engine.h>

namespace {

using dlib::resizable_tensor;
using gradgate::engine::Array;
using gradgate::engine::Context;

/// dlib's tensor type, described once. It always has four axes.
struct Dlib {
  using Tensor = resizable_tensor;

  static Tensor make(const Array& values) {
    const auto& shape = values.shape();
    Tensor tensor(shape.at(0), shape.at(1), shape.at(2), shape.at(3));
    write(tensor, values);
    return tensor;
  }
  static Array read(const Tensor& tensor) {
    return {{tensor.num_samples(), tensor.k(), tensor.nr(), tensor.nc()}, tensor.host()};
  }
  static void write(Tensor& tensor, const Array& values) {
    std::ranges::copy(values.values<float>(), tensor.host());
  }
};

/// What a dlib layer sees of the network below it.
struct Below {
  const resizable_tensor& input;
  resizable_tensor gradient;

  const dlib::tensor& get_output() const { return input; }
  dlib::tensor& get_gradient_input() { return gradient; }
};

/// Does for one layer what dlib::add_layer does in a network.
template <class Details>
struct Layer {
  Details details;
  std::uint64_t seed = 0;
  bool is_set_up = false;
  resizable_tensor output;
  resizable_tensor gradient;

  resizable_tensor forward(const resizable_tensor& x) {
    const Below below{x, {}};
    // dlib makes the weights in the first forward, and draws them from the C library's generator.
    if (!std::exchange(is_set_up, true)) {
      std::srand(static_cast<unsigned>(seed) + 1);
      details.setup(below);
    }
    dlib::impl::call_layer_forward(details, below, output);
    return output;
  }

  resizable_tensor backward(const resizable_tensor& upstream, const resizable_tensor& x,
                            const resizable_tensor& so_far) {
    Below below{x, so_far};
    gradient.copy_size(details.get_layer_params());
    dlib::impl::call_layer_backward(details, output, upstream, below, static_cast<dlib::tensor&>(gradient));
    return below.gradient;
  }

  void list(gradgate::engine::Weights<resizable_tensor>& weights) {
    auto& all = dynamic_cast<resizable_tensor&>(details.get_layer_params());
    if (all.size() > 0) weights.parameter("params", all, gradient);
  }

  void save(std::ostream& out) const { dlib::serialize(out) << is_set_up << details; }
  void load(std::istream& in) { dlib::deserialize(in) >> is_set_up >> details; }
};

template <class Details>
auto add(gradgate::engine::Plugin<Dlib>& plugin, const std::string& name) {
  using Wrapped = Layer<Details>;
  return plugin.layer(name, [](Context& context) { return Wrapped{Details(), context.seed()}; })
      .input("x", {3, 2, 5, 4})
      .forward(&Wrapped::forward)
      .backward(&Wrapped::backward)
      .adds_to_input_gradients()
      .weights(&Wrapped::list)
      .checkpoint(&Wrapped::save, &Wrapped::load);
}

}  // namespace

GRADGATE_ENGINE_PLUGIN(Dlib, plugin) {
  plugin.engines({"dlib"});
  // A digit pins an axis. dlib aborts at its second failed assertion, so gradgate must not guess the others.
  const char* const image = "batch 2 h w -> batch _ _ _";
  const char* const fixed = "batch 2 5 4 -> batch _ _ _";
  add<dlib::fc_<3, dlib::FC_HAS_BIAS>>(plugin, "fc").axes(fixed);
  add<dlib::con_<3, 3, 3, 1, 1>>(plugin, "con").axes(image);
  add<dlib::cont_<3, 3, 3, 2, 2>>(plugin, "cont").axes(image);
  add<dlib::layer_norm_>(plugin, "layer_norm").axes(image);
  add<dlib::rms_norm_>(plugin, "rms_norm").axes(image);
  add<dlib::prelu_>(plugin, "prelu").axes(image);
  add<dlib::gelu_>(plugin, "gelu").axes(image);
  add<dlib::softmax_<dlib::operation_mode::CHANNEL_WISE>>(plugin, "softmax").axes(image);
}
