// Counts what a forward and backward allocate and transfer.

#include <unordered_set>

#include "adapters/libtorch/engines.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

/// Adds `sign` times what the engine has counted so far, so that -1 and then +1 add what lies between.
void add_transfers(Usage& usage, const TorchEngine& engine, int sign) {
  if (!engine.counters) return;
  const Usage counted = engine.counters();
  usage.uploads += sign * counted.uploads;
  usage.uploaded_bytes += sign * counted.uploaded_bytes;
  usage.downloads += sign * counted.downloads;
  usage.downloaded_bytes += sign * counted.downloaded_bytes;
}

void add_engine_usage(Usage& usage, const TorchEngine& engine, int sign) {
  if (!engine.counters) return;
  add_transfers(usage, engine, sign);
  const Usage counted = engine.counters();
  usage.allocated_bytes += sign * counted.allocated_bytes;
  for (const auto& [name, calls] : counted.fallbacks) usage.fallbacks[name] += sign * calls;
}

/// On LibTorch's own devices it counts the new tensors that operators return. Their kernels' scratch memory
/// is left out, since it varies with the number of threads.
class Meter final : public Observer {
 public:
  Meter(Usage& usage, const TorchEngine& engine) : usage_(usage), engine_(engine) {}

  bool wants_primitives() const override { return true; }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    std::unordered_set<const void*> given;
    for (const auto& argument : call.arguments()) {
      for_each_tensor(argument, [&](const torch::Tensor& tensor) { given.insert(memory_identity(tensor)); });
    }
    const bool draw = call.traits.kind == OperatorKind::draw;
    if (draw) add_transfers(usage_, engine_, +1);
    run();
    if (draw) add_transfers(usage_, engine_, -1);
    for (const auto& result : call.results()) {
      for_each_tensor(result, [&](const torch::Tensor& tensor) {
        if ((engine_.counters && !tensor.is_cpu()) || !given.insert(memory_identity(tensor)).second) return;
        if (tensor.has_storage()) usage_.allocated_bytes += tensor.storage().nbytes();
        if (tensor.is_sparse())
          usage_.allocated_bytes += tensor._values().nbytes() + tensor._indices().nbytes();
      });
    }
  }

 private:
  Usage& usage_;
  const TorchEngine& engine_;
};

class PassMetering final : public Metering {
 public:
  explicit PassMetering(LayerSubject& subject) : subject_(subject) {}

  Usage meter(const Pass& pass, std::span<const Values> upstream) override {
    return with_short_errors([&] {
      const TorchEngine& engine = engine_on(subject_.placement().device);
      Usage usage{.on_device = static_cast<bool>(engine.counters)};
      Meter meter(usage, engine);
      const Tensors inputs = subject_.copy_inputs(pass);
      add_engine_usage(usage, engine, -1);
      subject_.run_forward(pass, inputs, &meter);
      add_engine_usage(usage, engine, +1);
      const Roots roots = subject_.make_roots(upstream, Layout::contiguous);
      add_engine_usage(usage, engine, -1);
      subject_.run_backward(roots, /*accumulate=*/false, &meter);
      add_engine_usage(usage, engine, +1);
      std::erase_if(usage.fallbacks, [](const auto& fallback) { return fallback.second == 0; });
      return usage;
    });
  }

 private:
  LayerSubject& subject_;
};

}  // namespace

std::unique_ptr<Metering> make_metering(LayerSubject& subject) {
  return std::make_unique<PassMetering>(subject);
}

}  // namespace gradgate::libtorch
