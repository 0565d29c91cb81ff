#include "python/extension/arrays.h"

#include <pybind11/stl.h>

#include <stdexcept>

#include "harness/subject/dlpack.h"

namespace gradgate::python {

const DLTensor& tensor_in(py::handle capsule) {
  const auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (managed == nullptr) throw py::error_already_set();
  const DLDeviceType device = managed->dl_tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost)
    throw std::invalid_argument("the array is not in host memory");
  return managed->dl_tensor;
}

Values values_in(py::handle capsule) {
  const DLTensor& tensor = tensor_in(capsule);
  Values values(element_count(shape_of(tensor)));
  read_elements(tensor, 0, values);
  return values;
}

Doubles view_of(std::span<const double> values) {
  // With any base object, NumPy borrows instead of copying.
  return Doubles(std::ssize(values), values.data(), py::none());
}

py::list views_of(std::span<const Values> values) {
  py::list views;
  for (const Values& each : values) views.append(view_of(each));
  return views;
}

void bind_arrays(py::module_& module) {
  module.def("shape_of", [](py::handle capsule) { return shape_of(tensor_in(capsule)); });
  module.def("dtype_of", [](py::handle capsule) { return to_string(dtype_of(tensor_in(capsule))); });
  module.def(
      "read_elements",
      [](py::handle capsule, std::int64_t offset, Doubles& values) {
        read_elements(tensor_in(capsule), offset, std::span(values.mutable_data(), values.size()));
      },
      py::arg("capsule"), py::arg("offset"), py::arg("values").noconvert());
  module.def("write_elements", [](py::handle capsule, std::int64_t offset, const Doubles& values) {
    write_elements(tensor_in(capsule), offset, std::span(values.data(), values.size()));
  });
}

}  // namespace gradgate::python
