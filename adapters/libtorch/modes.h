// Switching a module between train and eval, and back to how it was built.
#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <utility>
#include <vector>

#include "harness/pass.h"

namespace gradgate::libtorch {

class Modes {
 public:
  explicit Modes(std::shared_ptr<torch::nn::Module> module) : module_(std::move(module)) {
    for (const auto& part : module_->modules()) as_built_.emplace_back(part, part->is_training());
  }

  Mode present() const { return module_->is_training() ? Mode::train : Mode::eval; }

  void switch_to(Mode mode) {
    if (mode == present()) return;
    const bool train = mode == Mode::train;
    module_->train(train);
    if (train != as_built_.front().second) return;
    // Parents come before their children, whose flags they overwrite.
    for (const auto& [part, training] : as_built_) {
      if (part->is_training() != training) part->train(training);
    }
  }

 private:
  std::shared_ptr<torch::nn::Module> module_;
  std::vector<std::pair<std::shared_ptr<torch::nn::Module>, bool>> as_built_;
};

}  // namespace gradgate::libtorch
