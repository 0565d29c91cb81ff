// The bulk verbs of a torch subject whose large tensors stay on their device.
#pragma once

#include <optional>

#include "adapters/aten/directions.h"
#include "harness/subject/subject.h"

namespace gradgate::aten {

/// A dense tensor of real numbers on a device whose kernels can be trusted with the harness's own arithmetic.
/// A backend that is itself under test cannot.
struct Resident {
  Tensor tensor;
  Place place;
  Dtype dtype = Dtype::float32;
  bool contiguous = true;
};

/// Small tensors, and all that are not resident, are left to the defaults, which are faster for them.
class ResidentSubject : public Subject {
 public:
  SnapshotPtr snapshot(std::size_t slot, std::int64_t size) override;
  SnapshotPtr snapshot_gradient(std::size_t slot, std::int64_t size) override;
  bool holds(std::size_t slot, const Snapshot& point) override;
  void restore(std::size_t slot, const Snapshot& point, Range range, Route route) override;
  void displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route) override;
  Values project_gradient(std::size_t slot, const Snapshot& point,
                          std::span<const TensorDirection> directions) override;

 protected:
  /// The slot's own memory, or its gradient.
  virtual std::optional<Resident> resident(std::size_t slot, bool gradient) = 0;
};

}  // namespace gradgate::aten
