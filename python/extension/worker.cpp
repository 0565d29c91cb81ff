#include "python/extension/worker.h"

#include <pybind11/stl.h>

#include <functional>
#include <string>
#include <vector>

#include "runner/worker/load.h"
#include "runner/worker/serve.h"

namespace gradgate::python {
namespace {

/// A Python function of a name, as the harness would have it. The name may be a path, which is any bytes.
template <class Answer>
std::function<Answer(const std::string&)> asker(const py::object& function) {
  return [function](const std::string& name) {
    const auto ask = [&] { return function(py::module_::import("os").attr("fsdecode")(py::bytes(name))); };
    return from_harness(ask).template cast<Answer>();
  };
}

py::module_ targets_module() { return py::module_::import("gradgate._loading.targets"); }

/// `make` is a gradgate._case.function_reference.FunctionReference.
Case bare_function(const py::object& make) {
  const auto called_on = [make](const std::vector<Slot>& slots) {
    py::list tensors;
    for (const Slot& slot : slots)
      tensors.append(py::make_tuple(slot.name, slot.shape, slot.dtype != Dtype::integer, slot.is_input()));
    return from_harness([&] { return make(tensors); }).cast<Case>();
  };
  return {.name = make.attr("name").cast<std::string>(),
          .framework = std::make_shared<Framework>(Framework{.engines = {host_engine}}),
          .called_on = called_on};
}

/// Loads a Python reference with `load`, unless it names a function of tensors.
LoadTarget reference_loader(const py::object& load) {
  return [load](const std::string& target) {
    const auto make = asker<py::object>(targets_module().attr("function_reference"))(target);
    return make.is_none() ? asker<std::vector<Case>>(load)(target) : std::vector{bare_function(make)};
  };
}

/// The command sends a plugin here only if it has a Python reference.
LoadTarget target_loader(const py::function& load) {
  return [load](const std::string& target) {
    if (!asker<bool>(targets_module().attr("is_plugin"))(target))
      return asker<std::vector<Case>>(load)(target);
    return load_native(
        target, reference_loader(asker<py::object>(targets_module().attr("reference_loader"))(target)));
  };
}

}  // namespace

void bind_worker(py::module_& module) {
  using Names = std::vector<std::string>;
  module.def("serve", [](const py::function& load, const py::function& layer_classes) {
    const py::module_ targets = targets_module();
    const WorkerHost host{.load = target_loader(load),
                          .layer_classes = asker<Names>(layer_classes),
                          .enter = asker<bool>(targets.attr("enter")),
                          .shows_cases = asker<bool>(targets.attr("shows_cases")),
                          .passed_over = asker<Names>(targets.attr("passed_over"))};
    return into_harness([&] { return serve(host); });
  });
  module.def("manifest_cases", [](const std::string& manifest, const py::function& load) {
    return into_harness([&] { return load_manifest(manifest, reference_loader(load)); });
  });
}

}  // namespace gradgate::python
