// Planted faults and their healthy twins, on two engines.
#include <cstdlib>

#include "toy.h"

namespace toy {
namespace {

using Plugin = gradgate::engine::Plugin<Binding>;

bool on_gpu(const Context& context) { return context.engine() == "gpu"; }

void add_operators(Plugin& plugin) {
  const auto square = [&](const char* name, auto forward) {
    return plugin.op(name, forward).input("x", {6});
  };
  const auto right = [](const Vector& x) { return times(x, x); };
  const auto backward = [](const Vector& dy, const Vector& x) { return scaled(times(dy, x), 2); };
  const auto wrong_on_gpu = [](Context& context, const Vector& x) {
    return scaled(times(x, x), on_gpu(context) ? 1.03 : 1);
  };
  square("square", right).backward(backward);
  square("square/wrong_on_gpu", wrong_on_gpu);
  square("square/against_gpu", wrong_on_gpu).reference_engine("gpu");
  square("square/falls_back", [](Context& context, const Vector& x) {
    if (on_gpu(context)) context.fell_back("SQR");
    return times(x, x);
  });
  square("square/cpu_only", [](Context& context, const Vector& x) {
    if (on_gpu(context)) throw gradgate::engine::Unsupported("no kernel yet");
    return times(x, x);
  });
  square("square/throws", [](const Vector&) -> Vector { throw std::runtime_error("a \"bad\" launch"); });
  square("square/aborts", [](Context& context, const Vector& x) {
    if (!on_gpu(context)) return times(x, x);
    std::puts("assertion failed");
    std::abort();
  }).backward(backward);

  square("adds", right)
      .adds_to_input_gradients()
      .backward([](const Vector& dy, const Vector& x, const Vector& dx) {
        return generate(x.size(), [&](std::size_t i) { return dx[i] + 2 * dy[i] * x[i]; });
      });
  square("adds/overwrites", right).adds_to_input_gradients().backward(backward);

  const auto tail = [](Context& context, const Vector& x) {
    const std::size_t done = on_gpu(context) && x.size() > 4 ? x.size() / 4 * 4 : x.size();
    return generate(x.size(), [&](std::size_t i) { return i < done ? x[i] * x[i] : 0; });
  };
  plugin.op("tail", tail).input("x", {"n"}).sweep("n", {8, 3, 7, 5}).fixed_shapes();
  plugin.op("tail/unswept", tail).input("x", {8});

  const auto staged = [](Context& context, const Vector& x) {
    Vector value = x;
    for (const char* stage : {"first", "second", "third"}) {
      value = scaled(value, on_gpu(context) && stage == std::string("second") ? 3 : 2);
      context.show(stage, Binding::read(value));
    }
    return value;
  };
  plugin.op("staged", staged).input("x", {6}).covers({"scale"});
}

enum class Fault { none, shallow_copy, forgetful_load, stale_pack };

/// y = weight * x, from a packed copy of the weight.
struct Gain {
  Fault fault;
  Vector weight;
  Vector gradient;
  Vector pack;

  Gain(Fault fault, std::uint64_t seed)
      : fault(fault),
        weight(generate(4, [&](std::size_t i) { return 1 + 0.1 * static_cast<double>(i + seed % 7); })) {}
  Gain(const Gain& other)
      : fault(other.fault), weight(fault == Fault::shallow_copy ? other.weight : scaled(other.weight, 1)) {}

  Vector forward(const Vector& x) {
    if (pack.size() == 0) pack = scaled(weight, 1);
    return times(pack, x);
  }
  Vector backward(const Vector& dy, const Vector& x) {
    gradient = times(dy, x);
    return times(dy, pack);
  }
  void updated(const std::string& /*name*/) {
    if (fault != Fault::stale_pack) pack = Vector();
  }
  void save(std::ostream& out) const {
    out.write(reinterpret_cast<const char*>(&weight[0]), 4 * sizeof(float));
  }
  void load(std::istream& in) {
    in.read(reinterpret_cast<char*>(&weight[0]),
            (fault == Fault::forgetful_load ? 3 : 4) * std::streamsize{sizeof(float)});
    pack = Vector();
  }
};

void add_gain(Plugin& plugin, const char* name, Fault fault) {
  plugin.layer(name, [fault](Context& context) { return Gain(fault, context.seed()); })
      .input("x", {4})
      .forward(&Gain::forward)
      .backward(&Gain::backward)
      .weights([](Gain& gain, gradgate::engine::Weights<Vector>& list) {
        list.parameter("weight", gain.weight, gain.gradient);
      })
      .updated(&Gain::updated)
      .checkpoint(&Gain::save, &Gain::load);
}

}  // namespace
}  // namespace toy

GRADGATE_ENGINE_PLUGIN(toy::Binding, plugin) {
  plugin.engines({"cpu", "gpu"});
  plugin.registry({"square", "scale", "gain", "softmax"});
  toy::add_operators(plugin);
  toy::add_gain(plugin, "gain", toy::Fault::none);
  toy::add_gain(plugin, "gain/shallow_copy", toy::Fault::shallow_copy);
  toy::add_gain(plugin, "gain/forgetful_load", toy::Fault::forgetful_load);
  toy::add_gain(plugin, "gain/stale_pack", toy::Fault::stale_pack);
}
