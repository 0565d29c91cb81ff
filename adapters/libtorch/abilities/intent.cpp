// The variants through which a layer is held to what its author meant.

#include <c10/util/ScopeExit.h>

#include "adapters/libtorch/subject.h"

namespace gradgate::libtorch {
namespace {

struct KeepsEverything final : Observer {
  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    const bool masks = call.traits.name.starts_with("aten::bernoulli") && call.arguments().size() > 1 &&
                       call.arguments()[1].isDouble();
    if (masks) call.arguments()[1] = 1.0;
    run();
  }
};

}  // namespace

void run_stepped(LayerSubject& subject, const Pass& /*pass*/) {
  if (!subject.description().step) throw Unsupported("the case declares no step");
  subject.program = [&subject, state = std::any()](const Tensors& inputs) mutable {
    return subject.description().step(subject.module(), subject.example(), inputs, state);
  };
}

void run_undropped(LayerSubject& subject, const Pass& /*pass*/) {
  subject.program = [&subject, plain = subject.program](const Tensors& inputs) {
    KeepsEverything observer;
    const Interception interception(subject.placement(), &observer);
    return plain(inputs);
  };
}

void run_on_recorded_statistics(LayerSubject& subject, const Pass& /*pass*/) {
  subject.program = [&subject, plain = subject.program](const Tensors& inputs) {
    auto recording = subject.module().modules();
    std::erase_if(recording, [](const auto& part) {
      return !part->is_training() || !part->children().empty() || part->buffers(/*recurse=*/false).empty();
    });
    for (const auto& part : recording) part->eval();
    const auto go_back = c10::make_scope_exit([&] {
      for (const auto& part : recording) part->train();
    });
    return plain(inputs);
  };
}

}  // namespace gradgate::libtorch
