// Counts what a forward and backward allocate and transfer.

#include <unordered_set>

#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"
#include "engines/bridge/bridge.h"

namespace gradgate::libtorch {
namespace {

/// Adds `sign` times what gradgate's engines have counted so far, so that -1 and then +1 add what lies
/// between.
void add_transfers(Usage& usage, int sign) {
  const auto counters = bridge::counters();
  usage.uploads += sign * counters.tensors.uploads;
  usage.uploaded_bytes += sign * counters.tensors.uploaded_bytes;
  usage.downloads += sign * counters.tensors.downloads;
  usage.downloaded_bytes += sign * counters.tensors.downloaded_bytes;
}

void add_engine_usage(Usage& usage, int sign) {
  add_transfers(usage, sign);
  const auto counters = bridge::counters();
  usage.allocated_bytes += sign * counters.allocated_bytes;
  for (const auto& [name, calls] : counters.fallbacks) usage.fallbacks[name] += sign * calls;
}

/// On LibTorch's own devices it counts the new tensors that operators return. Their kernels' scratch memory
/// is left out, since it varies with the number of threads.
class Meter final : public Observer {
 public:
  explicit Meter(Usage& usage) : usage_(usage) {}

  bool wants_primitives() const override { return true; }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    std::unordered_set<const void*> given;
    for (const auto& argument : call.arguments()) {
      for_each_tensor(argument, [&](const torch::Tensor& tensor) { given.insert(memory_identity(tensor)); });
    }
    const bool draw = call.traits.kind == OperatorKind::draw;
    if (draw) add_transfers(usage_, +1);
    run();
    if (draw) add_transfers(usage_, -1);
    for (const auto& result : call.results()) {
      for_each_tensor(result, [&](const torch::Tensor& tensor) {
        if (tensor.device().is_privateuseone() || !given.insert(memory_identity(tensor)).second) return;
        if (tensor.has_storage()) usage_.allocated_bytes += tensor.storage().nbytes();
        if (tensor.is_sparse())
          usage_.allocated_bytes += tensor._values().nbytes() + tensor._indices().nbytes();
      });
    }
  }

 private:
  Usage& usage_;
};

class PassMetering final : public Metering {
 public:
  explicit PassMetering(LayerSubject& subject) : subject_(subject) {}

  Usage meter(const Pass& pass, std::span<const Values> upstream) override {
    return with_short_errors([&] {
      Usage usage{.on_device = subject_.placement().device.is_privateuseone()};
      Meter meter(usage);
      const Tensors inputs = subject_.copy_inputs(pass);
      add_engine_usage(usage, -1);
      subject_.run_forward(pass, inputs, &meter);
      add_engine_usage(usage, +1);
      const Roots roots = subject_.make_roots(upstream, Layout::contiguous);
      add_engine_usage(usage, -1);
      subject_.run_backward(roots, /*accumulate=*/false, &meter);
      add_engine_usage(usage, +1);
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
