// How the values of a Python subject's slots are read and written.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "adapters/aten/resident.h"
#include "python/extension/calls.h"

namespace gradgate::python {

/// A bulk verb asks Python once for a large tensor's memory, where it would ask for each chunk.
class SlotAccess : public aten::ResidentSubject {
 public:
  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override;
  void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) override;
  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override;
  std::optional<MutableNumbers> memory(std::size_t slot, Use use) override;

  SnapshotPtr snapshot(std::size_t slot, std::int64_t size) override;
  SnapshotPtr snapshot_gradient(std::size_t slot, std::int64_t size) override;
  bool holds(std::size_t slot, const Snapshot& point) override;
  void restore(std::size_t slot, const Snapshot& point, Range range, Route route) override;
  void displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route) override;
  Values project_gradient(std::size_t slot, const Snapshot& point,
                          std::span<const TensorDirection> directions) override;

 protected:
  explicit SlotAccess(py::object subject);

  template <class... Args>
  py::object call(const char* method, Args&&... args) {
    return from_harness([&] { return subject_.attr(method)(std::forward<Args>(args)...); });
  }

  py::object subject_;
  std::set<std::string> abilities_;

 private:
  class Mapping;

  std::optional<aten::Resident> resident(std::size_t slot, bool gradient) override;

  py::object mapped_ = py::none();  ///< The capsule that the running verb reads or writes.
};

}  // namespace gradgate::python
