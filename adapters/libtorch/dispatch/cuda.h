// Keeps CUDA to the kernels whose results can be compared with the host's.
#pragma once

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>

#include "adapters/libtorch/dispatch/operator_call.h"

namespace gradgate::libtorch {

/// For the length of one operator on a CUDA device.
class CudaSettings {
 public:
  /// `draws` says whether the operator makes random draws inside.
  CudaSettings(c10::Device device, const OperatorCall& call, bool draws) : current_(device) {
    // Fused kernels draw their own dropout, and cuDNN's recurrences have no backward in eval mode.
    if (draws || lacks_backward(call)) {
      context_.setUserEnabledCuDNN(false);
      set_fused_attention(false, false, false);
    }
  }
  CudaSettings(const CudaSettings&) = delete;
  CudaSettings& operator=(const CudaSettings&) = delete;
  ~CudaSettings() {
    context_.setUserEnabledCuDNN(cudnn_);
    set_fused_attention(flash_, efficient_, cudnn_attention_);
  }

 private:
  static bool lacks_backward(const OperatorCall& call) {
    const c10::FunctionSchema& schema = call.op.schema();
    const std::optional<int> train = schema.argumentIndexWithName("train");
    return train && schema.argumentIndexWithName("bidirectional") && at::GradMode::is_enabled() &&
           !call.arguments()[*train].toBool();
  }

  void set_fused_attention(bool flash, bool efficient, bool cudnn) {
    context_.setSDPUseFlash(flash);
    context_.setSDPUseMemEfficient(efficient);
    context_.setSDPUseCuDNN(cudnn);
  }

  c10::DeviceGuard current_;
  at::Context& context_ = at::globalContext();
  bool cudnn_ = context_.userEnabledCuDNN();
  bool flash_ = context_.userEnabledFlashSDP();
  bool efficient_ = context_.userEnabledMemEfficientSDP();
  bool cudnn_attention_ = context_.userEnabledCuDNNSDP();
};

}  // namespace gradgate::libtorch
