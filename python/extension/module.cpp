// The extension gradgate._core: cases made in Python, the runner and the worker's loop.
#include <pybind11/stl.h>

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "harness/base/json/codec.h"
#include "python/extension/arrays.h"
#include "python/extension/records.h"
#include "python/extension/results.h"
#include "python/extension/subject.h"
#include "python/extension/worker.h"
#include "runner/options_fields.h"
#include "runner/runner.h"

namespace gradgate::python {
namespace {

using Names = std::vector<std::string>;
using Table = std::map<std::string, std::string>;

std::shared_ptr<const Framework> to_framework(py::handle record) {
  const auto describe = [callback = py::object(record.attr("describe"))](const std::string& engine) {
    const py::object info = from_harness([&] { return callback(engine); });
    return EngineInfo{.name = engine,
                      .unavailable = info.attr("unavailable").cast<std::string>(),
                      .device = info.attr("device").cast<std::string>(),
                      .driver = info.attr("driver").cast<std::string>(),
                      .devices = py::getattr(info, "devices", py::list()).cast<Names>()};
  };
  const auto take_fallbacks = [take = py::getattr(record, "take_fallbacks", py::type::of(py::dict()))] {
    return from_harness([&] { return take(); }).cast<std::map<std::string, std::int64_t>>();
  };
  return std::make_shared<Framework>(Framework{.versions = record.attr("versions").cast<Table>(),
                                               .engines = record.attr("engines").cast<Names>(),
                                               .describe = describe,
                                               .take_fallbacks = take_fallbacks,
                                               .how_to = record.attr("how_to").cast<Table>()});
}

Swept to_swept(py::handle record) {
  return {record.attr("name").cast<std::string>(), py::list(record.attr("values")).cast<Names>(),
          record.attr("usual").cast<std::string>()};
}

Case make_case(std::string name, Names tags, py::handle framework, const py::object& build) {
  return {.name = std::move(name),
          .tags = std::move(tags),
          .framework = to_framework(framework),
          .build =
              [build](const Build& asked) {
                return wrap_subject(from_harness([&] { return build(Build(asked)); }));
              },
          .parameters = build.attr("parameters").cast<Names>(),
          .sweep = each(build.attr("sweep"), to_swept)};
}

RunOptions options_in(const std::string& json) {
  return decode<RunOptions>(Json::parse(json), UnknownKeys::refuse);
}

void bind_runner(py::module_& module) {
  py::class_<Case>(module, "Case")
      .def(py::init(&make_case))
      .def_readonly("name", &Case::name)
      .def_readonly("tags", &Case::tags);
  py::class_<Build>(module, "Build")
      .def_readonly("engine", &Build::engine)
      .def_readonly("seed", &Build::seed)
      .def_readonly("layer_seed", &Build::layer_seed)
      .def_readonly("example", &Build::example)
      .def_readonly("float64", &Build::float64)
      .def_readonly("oracle", &Build::oracle)
      .def_readonly("parameters", &Build::parameters);
  module.def("contract_names", contract_names);
  py::class_<Runner>(module, "Runner")
      .def(py::init())
      .def("plan",
           [](Runner& runner, const Case& checked, const Names& engines, const std::string& options) {
             const RunOptions asked = options_in(options);
             std::vector<std::pair<std::string, std::string>> entries;
             for (const PlanEntry& entry :
                  into_harness([&] { return runner.plan(checked, engines, asked.contracts, asked); })) {
               entries.emplace_back(entry.engine, entry.contract);
             }
             return entries;
           })
      .def("run", [](Runner& runner, const Case& checked, const std::string& engine,
                     const std::string& contract, const std::string& options) {
        return into_harness([&] { return runner.run(checked, engine, contract, options_in(options)); });
      });
}

}  // namespace
}  // namespace gradgate::python

PYBIND11_MODULE(_core, module) {
  using namespace gradgate::python;
  module.attr("version") = GRADGATE_VERSION;
  bind_arrays(module);
  bind_pass(module);
  bind_results(module);
  bind_runner(module);
  bind_worker(module);
}
