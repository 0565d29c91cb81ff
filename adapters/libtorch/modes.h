// Switching a module between train and eval, and back to how it was built.
#pragma once

#include <torch/torch.h>

#include <memory>
#include <utility>
#include <vector>

#include "harness/subject/pass.h"

namespace gradgate::libtorch {

class Modes {
 public:
  explicit Modes(std::shared_ptr<torch::nn::Module> module) : module_(std::move(module)) {
    for (const auto& part : module_->modules()) flags_as_built_.emplace_back(part, part->is_training());
    as_built_ = present();
  }

  Mode present() const { return is_training(*module_) ? Mode::train : Mode::eval; }

  void switch_to(Mode mode) {
    if (mode == present()) return;
    module_->train(mode == Mode::train);
    if (mode != as_built_) return;
    // Parents come before their children, whose flags they overwrite.
    for (const auto& [part, training] : flags_as_built_) {
      if (part->is_training() != training) part->train(training);
    }
  }

 private:
  /// The own flag of one of LibTorch's containers changes nothing, and its clone() does not keep it.
  static bool is_training(const torch::nn::Module& module) {
    const auto& type = typeid(module);
    const bool container = type == typeid(torch::nn::SequentialImpl) ||
                           type == typeid(torch::nn::ModuleListImpl) ||
                           type == typeid(torch::nn::ModuleDictImpl);
    if (!container || module.children().empty()) return module.is_training();
    return std::ranges::any_of(module.children(), [](const auto& child) { return is_training(*child); });
  }

  std::shared_ptr<torch::nn::Module> module_;
  std::vector<std::pair<std::shared_ptr<torch::nn::Module>, bool>> flags_as_built_;
  Mode as_built_ = Mode::train;
};

}  // namespace gradgate::libtorch
