// harness/subject/noise.h and harness/subject/displacement.h, carried out on a tensor's own device.
#pragma once

#include "adapters/aten/tensor.h"
#include "harness/subject/displacement.h"

namespace gradgate::aten {

/// Where a tensor lives.
struct Place {
  std::string device;
  bool has_float64 = true;
  bool operator==(const Place&) const = default;

  /// The type to compute in.
  Type widest() const { return has_float64 ? float64 : float32; }
};

/// A range of a point, in the widest type of its place.
struct Block {
  Place place;
  Range range;
  Tensor point;
};

/// As TensorDirection::components.
Tensor components(const TensorDirection& direction, const Block& block);

/// As Displacement::apply, for every motion but `add`.
Tensor displaced(const Displacement& by, const Block& block);

/// The same for `add`, given the block's part of the addend, in its type.
Tensor added(const Displacement& by, const Block& block, const Tensor& addend);

/// As Snapshot::zip.
Tensor zipped(Zip how, const Tensor& x, const Tensor& y);

/// Of `count` terms. It adds few at a time, so that in float32 the sum is about as good as its terms.
double sum(Tensor terms, std::int64_t count);

}  // namespace gradgate::aten
