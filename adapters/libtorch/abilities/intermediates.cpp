// Records what each operator of a forward returns, since C++ modules have no hooks.

#include <map>

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

class Recorder final : public Observer {
 public:
  explicit Recorder(const torch::nn::Module& module) {
    for (const Registered& state : registered_tensors(module)) {
      const std::string& name = state.names.front();
      owners_[memory_identity(state.tensors.front())] = name.substr(0, name.rfind('.'));
    }
  }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    std::string owner;
    for (const auto& argument : call.arguments()) {
      for_each_tensor(argument, [&](const at::Tensor& tensor) {
        if (const auto found = owners_.find(memory_identity(tensor)); found != owners_.end())
          owner = last_owner_ = found->second;
      });
    }
    run();
    const std::string& what = call.traits.name;
    const std::string name = !owner.empty()        ? c10::str(owner, " (", what, ")")
                             : last_owner_.empty() ? what
                                                   : c10::str(what, " (after ", last_owner_, ")");
    for (const auto& result : call.results()) {
      for_each_tensor(result, [&](const at::Tensor& tensor) {
        if (has_derivative(tensor.scalar_type()) && tensor.layout() == at::kStrided)
          results.push_back({name, shape_of(tensor), dtype_of(tensor), false, values_of(tensor)});
      });
    }
  }

  std::vector<Output> results;

 private:
  std::map<const void*, std::string> owners_;
  std::string last_owner_;
};

}  // namespace

std::vector<Output> record_intermediates(LayerSubject& subject, const Pass& pass) {
  return with_short_errors([&] {
    Recorder recorder(subject.module());
    subject.run_forward(pass, subject.copy_inputs(pass), &recorder);
    return std::move(recorder.results);
  });
}

}  // namespace gradgate::libtorch
