#include "python/extension/resident.h"

#include <pybind11/stl.h>

#include "python/extension/arrays.h"

namespace gradgate::python {
namespace {

struct ToPython {
  py::object operator()(const aten::Tensor& tensor) const {
    return std::any_cast<py::object>(tensor.handle());
  }
  py::object operator()(const auto& value) const { return py::cast(value); }
};

template <class... Args>
py::object call_python(const char* function, const Args&... args) {
  return from_harness(
      [&] { return py::module_::import("gradgate._torch.instance.resident").attr(function)(args...); });
}

class PythonDispatcher final : public aten::Dispatcher {
 public:
  aten::Tensor call(const char* name, std::span<const aten::Argument> arguments) const override {
    py::list values;
    for (const aten::Argument& argument : arguments) values.append(std::visit(ToPython(), argument));
    return {*this, call_python("call", name, values)};
  }
  void read(const aten::Tensor& tensor, std::int64_t offset, std::span<double> values) const override {
    call_python("read", ToPython()(tensor), offset, view_of(values));
  }
  void write(const aten::Tensor& tensor, std::span<const double> values) const override {
    call_python("write", ToPython()(tensor), 0, view_of(values));
  }
};

const PythonDispatcher dispatcher;

}  // namespace

std::optional<aten::Resident> to_resident(py::handle record) {
  if (record.is_none()) return std::nullopt;
  aten::Resident resident{
      {dispatcher, py::object(record.attr("tensor"))},
      {record.attr("device").cast<std::string>(), record.attr("has_float64").cast<bool>()}};
  resident.contiguous = record.attr("contiguous").cast<bool>();
  for (const Dtype dtype : {Dtype::float64, Dtype::float16, Dtype::bfloat16}) {
    if (to_string(dtype) == record.attr("dtype").cast<std::string>()) resident.dtype = dtype;
  }
  return resident;
}

}  // namespace gradgate::python
