#include "python/extension/slot_access.h"

#include <pybind11/stl.h>

#include "harness/subject/dlpack.h"
#include "python/extension/arrays.h"
#include "python/extension/resident.h"

namespace gradgate::python {

class SlotAccess::Mapping {
 public:
  /// `use` is one of the words that Subject.map takes.
  Mapping(SlotAccess& owner, std::size_t slot, std::int64_t count, const char* use)
      : owner_(owner), slot_(slot) {
    if (count > chunk_size) owner.mapped_ = owner.call("map", slot, use);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { owner_.mapped_ = py::none(); }

  void commit(Route route) {
    if (!owner_.mapped_.is_none()) owner_.call("commit", slot_, route == Route::in_place);
  }

 private:
  SlotAccess& owner_;
  std::size_t slot_;
};

SlotAccess::SlotAccess(py::object subject)
    : subject_(std::move(subject)), abilities_(call("abilities").cast<std::set<std::string>>()) {}

void SlotAccess::read(std::size_t slot, std::int64_t offset, std::span<double> values) {
  if (!mapped_.is_none()) return read_elements(tensor_in(mapped_), offset, values);
  call("read", slot, offset, view_of(values));
}

void SlotAccess::write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) {
  if (!mapped_.is_none()) return write_elements(tensor_in(mapped_), offset, values);
  call("write", slot, offset, view_of(values), route == Route::in_place);
}

void SlotAccess::read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) {
  if (!mapped_.is_none()) return read_elements(tensor_in(mapped_), offset, values);
  call("read_gradient", slot, offset, view_of(values));
}

std::optional<MutableNumbers> SlotAccess::memory(std::size_t /*slot*/, Use /*use*/) {
  return mapped_.is_none() ? std::nullopt : cells_of(tensor_in(mapped_));
}

SnapshotPtr SlotAccess::snapshot(std::size_t slot, std::int64_t size) {
  const Mapping mapping(*this, slot, size, "read");
  return ResidentSubject::snapshot(slot, size);
}

SnapshotPtr SlotAccess::snapshot_gradient(std::size_t slot, std::int64_t size) {
  const Mapping mapping(*this, slot, size, "gradient");
  return ResidentSubject::snapshot_gradient(slot, size);
}

bool SlotAccess::holds(std::size_t slot, const Snapshot& point) {
  const Mapping mapping(*this, slot, point.size(), "read");
  return ResidentSubject::holds(slot, point);
}

void SlotAccess::restore(std::size_t slot, const Snapshot& point, Range range, Route route) {
  Mapping mapping(*this, slot, range.size(), "write");
  ResidentSubject::restore(slot, point, range, route);
  mapping.commit(route);
}

void SlotAccess::displace(std::size_t slot, const Snapshot& point, const Displacement& by, Route route) {
  Mapping mapping(*this, slot, by.direction.range.size(), "write");
  ResidentSubject::displace(slot, point, by, route);
  mapping.commit(route);
}

Values SlotAccess::project_gradient(std::size_t slot, const Snapshot& point,
                                    std::span<const TensorDirection> directions) {
  const Mapping mapping(*this, slot, directions.front().range.size(), "gradient");
  return ResidentSubject::project_gradient(slot, point, directions);
}

std::optional<aten::Resident> SlotAccess::resident(std::size_t slot, bool gradient) {
  return abilities_.contains("resident") ? to_resident(call("resident", slot, gradient)) : std::nullopt;
}

}  // namespace gradgate::python
