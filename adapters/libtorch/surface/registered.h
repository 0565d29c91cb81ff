// The registered tensors of a module, with ties recognised.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

namespace torch::nn {
class Module;
}

namespace gradgate::libtorch {

/// One piece of state. It has several names if it is tied, and several tensors if the tie was made by
/// set_data, which leaves two leaves over the same memory.
struct Registered {
  std::vector<std::string> names;
  std::vector<at::Tensor> tensors;
  bool buffer = false;
};

/// Parameters and then buffers, in the order of registration. Unresolved ones are included.
std::vector<Registered> registered_tensors(const torch::nn::Module& module);

/// `values` has the shape of `from`. Returns each at the place that its element has in `to`, a tie of it.
at::Tensor as_seen_by(const at::Tensor& values, const at::Tensor& from, const at::Tensor& to);

/// The dense sum of these tensors' gradients; undefined if none has one.
at::Tensor total_gradient(const std::vector<at::Tensor>& tensors);

/// Equal for tensors that share memory.
inline const void* memory_identity(const at::Tensor& tensor) {
  if (tensor.has_storage()) return tensor.storage().unsafeGetStorageImpl();
  return tensor.unsafeGetTensorImpl();
}

/// A complex tensor as a real one with a last axis of 2; any other as it is.
at::Tensor as_real(const at::Tensor& tensor);

}  // namespace gradgate::libtorch
