// Names the tensors of a forward by the calls that returned them, so that another forward can find its own.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "adapters/libtorch/dispatch/operator_call.h"

namespace gradgate::libtorch {

/// An operator call, counted from 1, and a place among its results. Call 0 gives the model's inputs.
using Origin = std::pair<std::size_t, std::size_t>;

/// Keeps no tensor alive.
class Ledger {
 public:
  void note(const at::Tensor& tensor, Origin origin) {
    tensors_.emplace(origin, Weak(tensor.getIntrusivePtr()));
    origins_[tensor.unsafeGetTensorImpl()] = origin;
  }

  void note_results(const OperatorCall& call, std::size_t number) {
    std::size_t place = 0;
    for (const auto& result : call.results())
      for_each_tensor(result, [&](const at::Tensor& tensor) { note(tensor, {number, place++}); });
  }

  /// Undefined if it is gone.
  at::Tensor find(Origin origin) const {
    const auto found = tensors_.find(origin);
    auto held = found == tensors_.end() ? Strong() : found->second.lock();
    return held ? at::Tensor(std::move(held)) : at::Tensor();
  }

  /// The last call that returned it.
  std::optional<Origin> origin_of(const at::Tensor& tensor) const {
    const auto found = origins_.find(tensor.unsafeGetTensorImpl());
    return found == origins_.end() ? std::nullopt : std::optional(found->second);
  }

  std::map<Origin, at::Tensor> alive() const {
    std::map<Origin, at::Tensor> found;
    for (const auto& [address, origin] : origins_) {
      if (at::Tensor tensor = find(origin); tensor.defined()) found.emplace(origin, std::move(tensor));
    }
    return found;
  }

 private:
  using Strong = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  using Weak = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

  std::map<Origin, Weak> tensors_;  ///< A weak pointer also keeps its address from being used again.
  std::map<const void*, Origin> origins_;
};

}  // namespace gradgate::libtorch
