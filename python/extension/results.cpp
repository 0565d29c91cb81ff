#include "python/extension/results.h"

#include <gradgate/result.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "harness/subject/case.h"
#include "harness/verdict/table.h"
#include "reports/console.h"
#include "reports/exit_code.h"
#include "reports/html.h"
#include "reports/json.h"

namespace gradgate::python {
namespace {

template <class Sequence>
py::object tuple_or_none(const std::optional<Sequence>& values) {
  if (!values) return py::none();
  return py::tuple(py::cast(*values));
}

void bind_finding(py::module_& module) {
  py::class_<Finding>(module, "Finding", "One thing that a contract found.")
      .def_property_readonly("severity", [](const Finding& found) { return to_string(found.severity); })
      .def_readonly("tensor", &Finding::tensor)
      .def_readonly("kind", &Finding::kind)
      .def_readonly("message", &Finding::message)
      .def_readonly("hint", &Finding::hint)
      .def_readonly("mode", &Finding::mode)
      .def_readonly("stage", &Finding::stage)
      .def_readonly("follows", &Finding::follows)
      .def_readonly("example", &Finding::example)
      .def_readonly("point", &Finding::point)
      .def_readonly("exemption", &Finding::exemption)
      .def_property_readonly("shape", [](const Finding& found) { return tuple_or_none(found.shape); })
      .def_property_readonly("index", [](const Finding& found) { return tuple_or_none(found.index); })
      .def_readonly("error", &Finding::error)
      .def_readonly("analytic", &Finding::analytic)
      .def_readonly("numeric", &Finding::numeric)
      .def_property_readonly("bracket", [](const Finding& found) { return tuple_or_none(found.bracket); })
      .def("__repr__", [](const Finding& found) {
        return py::str("<Finding {} {!r} {!r}: {}>")
            .format(to_string(found.severity), found.kind, found.tensor, found.message);
      });
}

void bind_not_measured(py::module_& module) {
  py::class_<NotMeasured>(module, "NotMeasured", "Something that a contract set out to measure, and did not.")
      .def_readonly("what", &NotMeasured::what)
      .def_readonly("reason", &NotMeasured::reason)
      .def_readonly("detail", &NotMeasured::detail)
      .def("__repr__", [](const NotMeasured& gap) {
        return py::str("<NotMeasured {!r} ({}): {}>").format(gap.what, gap.reason, gap.detail);
      });
}

void bind_result(py::module_& module) {
  py::class_<Result>(module, "Result", "The verdict of one contract on one case, engine and seed.")
      .def_readonly("case", &Result::case_name)
      .def_readonly("engine", &Result::engine)
      .def_readonly("contract", &Result::contract)
      .def_readonly("seed", &Result::seed)
      .def_property_readonly("status", [](const Result& result) { return to_string(result.status); })
      .def_readonly("reason", &Result::reason)
      .def_readonly("resolution", &Result::resolution)
      .def_readonly("resolutions", &Result::resolutions)
      .def_readonly("evaluations", &Result::evaluations)
      .def_readonly("seconds", &Result::seconds)
      .def_readonly("parameters", &Result::parameters)
      .def_readonly("measures", &Result::measures)
      .def_readonly("findings", &Result::findings)
      .def_readonly("not_measured", &Result::not_measured)
      .def_readonly("stopped", &Result::stopped)
      .def("__str__", [](const Result& result) { return format_result(result); })
      .def("__repr__", [](const Result& result) {
        return py::str("<Result {} {} on {}: {}>")
            .format(result.case_name, result.contract, result.engine, to_string(result.status));
      });
}

/// For what the pytest plugin learns from outside a check. It keeps results as JSON.
void bind_verdicts(py::module_& module) {
  const auto result_of = [](std::string case_name, std::string contract, std::uint64_t seed,
                            std::string error, std::string mismatch) {
    Result result{std::move(case_name), std::string(host_engine), std::move(contract), seed};
    Outcome outcome{.error = std::move(error)};
    if (!mismatch.empty())
      outcome.findings.push_back({.kind = kinds::mismatch, .message = std::move(mismatch)});
    conclude(result, std::move(outcome));
    return to_json(result);
  };
  module.def("result_of", result_of, py::arg("case"), py::arg("contract"), py::arg("seed"), py::kw_only(),
             py::arg("error") = "", py::arg("mismatch") = "");
  module.def("declared_to_fail", [](std::string_view json, const std::string& reason) {
    Result result = result_from_json(json);
    decide(result, {.known = reason});
    return to_json(result);
  });
}

}  // namespace

void bind_results(py::module_& module) {
  bind_finding(module);
  bind_not_measured(module);
  bind_result(module);
  bind_verdicts(module);
  module.def("is_green", [](const std::vector<Result>& results) { return is_green(results); });
  module.def("format_results", [](const std::vector<Result>& results, bool explain) {
    return format_results(results, {.explain = explain, .gravest_first = true});
  });
  module.def("to_json", [](const std::vector<Result>& results, std::uint64_t seed, bool strict, bool flush) {
    return to_json(Report{.seed = seed, .strict = strict, .flush = flush, .results = results});
  });
  module.def("to_html", [](const std::vector<Result>& results, std::uint64_t seed, bool strict, bool flush) {
    return to_html(Report{.seed = seed, .strict = strict, .flush = flush, .results = results});
  });
}

}  // namespace gradgate::python
