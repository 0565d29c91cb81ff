// What a model around a layer would do to it, and would notice of it.
#pragma once

#include <torch/types.h>

#include <memory>
#include <vector>

#include "adapters/libtorch/dispatch/interception.h"
#include "harness/subject/pass.h"

namespace gradgate::libtorch {

/// Tensors that the layer must leave as they are.
class Watch {
 public:
  void add(const Shared& shared, const torch::Tensor& tensor);
  /// Adds the gradients that arrive at this tensor, until `stop_hooks`.
  void add_gradient_of(const std::string& name, const torch::Tensor& tensor);
  void stop_hooks();
  /// Those that have changed.
  std::vector<Shared> end();

 private:
  struct Watched {
    Shared shared;
    torch::Tensor tensor;
    torch::Tensor before;
  };
  std::vector<Watched> watched_;
  std::vector<std::pair<torch::Tensor, unsigned>> hooks_;
};

/// These tensors ask for no gradient for as long as it lives.
class WithoutGradient {
 public:
  explicit WithoutGradient(std::vector<torch::Tensor> tensors);
  WithoutGradient(const WithoutGradient&) = delete;
  WithoutGradient& operator=(const WithoutGradient&) = delete;
  ~WithoutGradient();

 private:
  std::vector<torch::Tensor> tensors_;
};

/// Notes the types that a forward computes in, its detaches and its cost.
class Inspector final : public Observer {
 public:
  void observe(const OperatorCall& call, c10::function_ref<void()> run) override;

  Traits traits;
  Cost cost;
  bool undo_detaches = false;
};

bool same_bits(const torch::Tensor& one, const torch::Tensor& other);

}  // namespace gradgate::libtorch
