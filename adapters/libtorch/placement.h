// Where an instance's tensors live, and in which precision.
#pragma once

#include <ATen/core/Tensor.h>

#include "harness/subject/errors.h"

namespace gradgate::libtorch {

inline bool has_derivative(c10::ScalarType type) {
  return (c10::isFloatingType(type) && !c10::isFloat8Type(type)) || c10::isComplexType(type);
}

struct Placement {
  c10::Device device = c10::kCPU;
  bool float64 = false;

  c10::ScalarType type_for(c10::ScalarType type) const {
    if (!float64 || !has_derivative(type)) return type;
    return c10::isComplexType(type) ? c10::kComplexDouble : c10::kDouble;
  }

  bool on_own_engine() const {
    return device.is_privateuseone() && c10::get_privateuse1_backend() == "gradgate";
  }

  /// The tensor itself if it is in place already.
  at::Tensor apply(const at::Tensor& tensor) const {
    if (on_own_engine() && tensor.layout() != c10::kStrided)
      throw Unsupported("sparse tensors are not supported here");
    return tensor.to(device, type_for(tensor.scalar_type()));
  }
};

}  // namespace gradgate::libtorch
