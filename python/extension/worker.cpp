#include "python/extension/worker.h"

#include <pybind11/stl.h>

#include <functional>
#include <string>
#include <vector>

#include "runner/worker/serve.h"
#ifdef GRADGATE_SHADERS
#include "adapters/shader/cases.h"
#endif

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

}  // namespace

void bind_worker(py::module_& module) {
  using Names = std::vector<std::string>;
  module.def("serve", [](const py::function& load, const py::function& layer_classes) {
    const py::module_ targets = py::module_::import("gradgate._loading.targets");
    const WorkerHost host{.load = asker<std::vector<Case>>(load),
                          .layer_classes = asker<Names>(layer_classes),
                          .enter = asker<bool>(targets.attr("enter")),
                          .shows_cases = asker<bool>(targets.attr("shows_cases")),
                          .passed_over = asker<Names>(targets.attr("passed_over"))};
    return into_harness([&] { return serve(host); });
  });
#ifdef GRADGATE_SHADERS
  module.def("manifest_cases", [](const std::string& manifest, const py::function& load) {
    return into_harness([&] { return manifest_cases(manifest, asker<std::vector<Case>>(load)); });
  });
#endif
}

}  // namespace gradgate::python
