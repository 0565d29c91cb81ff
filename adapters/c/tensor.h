// The tensors that cross the C interface: the plugin's, seen in place, and ours, made for one call.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <span>
#include <vector>

#include "harness/subject/pass.h"

namespace gradgate::c {

/// A DLTensor that owns its shape and strides, but not its values.
class TensorView {
 public:
  /// Throws std::invalid_argument, saying what is wrong, unless it is a tensor of a known type,
  /// and on the host if it must be.
  TensorView(const DLTensor& tensor, bool may_be_on_device);

  bool on_device() const { return tensor_.device.device_type != kDLCPU; }

  /// Points into this object.
  DLTensor tensor();
  /// Whether both are the same non-empty memory, seen the same way.
  bool same_as(const TensorView& other) const;

 private:
  DLTensor tensor_;
  Shape axes_;
  Shape strides_;
};

/// The values of a tensor, with what is needed to make one like it.
struct TensorCopy {
  DLDataType type{};
  Shape axes;  ///< As DLPack has them: without the last axis that the harness gives a complex tensor.
  Values values;

  static TensorCopy of(const DLTensor& tensor);
  /// Does not read it, so it may be on a device.
  static TensorCopy zeros_like(const DLTensor& tensor);
  Shape shape() const;
  Dtype dtype() const;
  std::size_t bytes() const { return element_count(axes) * (type.bits / 8); }
  /// Both throw std::out_of_range if the span does not fit. Writing rounds to the type.
  void read(std::int64_t offset, std::span<double> to) const;
  void write(std::int64_t offset, std::span<const double> from);
  /// A NaN equals a NaN.
  bool same_values(const TensorCopy& other) const;
};

/// Memory that holds the values of a TensorCopy in a given layout.
class HostTensor {
 public:
  HostTensor(const TensorCopy& source, Layout layout);
  /// Dense, in memory that the caller owns.
  HostTensor(const TensorCopy& source, std::byte* memory);

  /// Points into this object.
  DLTensor tensor();

 private:
  /// DLPack promises this alignment.
  struct alignas(256) Block {
    std::byte bytes[256];
  };

  DLDataType type_;
  Shape axes_;
  Shape strides_;
  std::uint64_t byte_offset_ = 0;
  std::vector<Block> memory_;
  std::byte* lent_ = nullptr;
};

}  // namespace gradgate::c
