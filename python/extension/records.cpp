#include "python/extension/records.h"

#include <pybind11/stl.h>

#include <map>
#include <string>

#include "harness/base/json/codec.h"
#include "harness/subject/dlpack.h"
#include "python/extension/arrays.h"

namespace gradgate::python {
namespace {

using Names = std::vector<std::string>;

template <class T>
T field(py::handle record, const char* name) {
  return record.attr(name).cast<T>();
}

const std::map<std::string, Dtype> dtypes{{"float64", Dtype::float64},
                                          {"float32", Dtype::float32},
                                          {"float16", Dtype::float16},
                                          {"bfloat16", Dtype::bfloat16},
                                          {"integer", Dtype::integer}};

Traits to_traits(py::handle record) {
  if (record.is_none()) return {};
  return {.narrowest = dtypes.at(field<std::string>(record, "narrowest")),
          .granted = dtypes.at(field<std::string>(record, "granted")),
          .tangent_rule = field<bool>(record, "tangent_rule"),
          .batching_rule = field<bool>(record, "batching_rule"),
          .custom_operator = field<bool>(record, "custom_operator"),
          .compiler_bypassed = field<bool>(record, "compiler_bypassed"),
          .automatic_backward = field<bool>(record, "automatic_backward"),
          .detaches = field<Names>(record, "detaches"),
          .straight_through = field<Names>(record, "straight_through")};
}

std::optional<Cost> to_cost(py::handle record) {
  if (record.is_none()) return std::nullopt;
  return Cost{field<std::int64_t>(record, "operators"), field<std::int64_t>(record, "bytes"),
              field<bool>(record, "compiles")};
}

DroppedWork to_dropped_work(py::handle record) {
  return {.operation = field<std::string>(record, "operation"),
          .place = field<std::string>(record, "place"),
          .stage = field<std::string>(record, "stage"),
          .tensors = field<Names>(record, "tensors"),
          .by_wrapper = field<bool>(record, "by_wrapper")};
}

Output to_output(py::handle record) {
  const py::object capsule = record.attr("capsule");
  return {.name = field<std::string>(record, "name"),
          .shape = shape_of(tensor_in(capsule)),
          .dtype = field<bool>(record, "float8") ? Dtype::integer : dtype_of(tensor_in(capsule)),
          .claims_gradient = field<bool>(record, "claims_gradient"),
          .values = values_in(capsule)};
}

Share to_share(py::handle record) {
  const Values positions = values_in(record.attr("positions"));
  return {.slot = field<std::string>(record, "slot"),
          .name = field<std::string>(record, "name"),
          .positions = {positions.begin(), positions.end()},
          .gradient = values_in(record.attr("gradient"))};
}

}  // namespace

Slot to_slot(py::handle record) {
  static const std::map<std::string, Role> roles{{"parameter", Role::parameter}, {"frozen", Role::frozen},
                                                 {"buffer", Role::buffer},       {"input", Role::input},
                                                 {"constant", Role::constant},   {"tap", Role::tap}};
  const auto [begin, end] = field<std::pair<std::int64_t, std::int64_t>>(record, "held");
  return {.name = field<std::string>(record, "name"),
          .role = roles.at(field<std::string>(record, "role")),
          .shape = field<Shape>(record, "shape"),
          .dtype = dtypes.at(field<std::string>(record, "dtype")),
          .aliases = field<Names>(record, "aliases"),
          .held = {begin, end},
          .scale = field<double>(record, "scale"),
          .float8 = field<bool>(record, "float8")};
}

Forward to_forward(py::handle record) {
  return {.outputs = each(record.attr("outputs"), to_output),
          .overwritten = field<Names>(record, "overwritten"),
          .traits = to_traits(record.attr("traits")),
          .cost = to_cost(record.attr("cost")),
          .dropped = each(record.attr("dropped"), to_dropped_work)};
}

Declarations to_declarations(py::handle text) {
  return decode<Declarations>(Json::parse(text.cast<std::string>()), UnknownKeys::refuse);
}

HiddenTensor to_hidden_tensor(py::handle record) {
  const py::object capsule = record.attr("capsule");
  return {.name = field<std::string>(record, "name"),
          .shape = shape_of(tensor_in(capsule)),
          .trainable = field<bool>(record, "trainable"),
          .values = hold(values_in(capsule))};
}

Stage to_stage(py::handle record) {
  return {.name = field<std::string>(record, "name"),
          .inputs = field<std::vector<std::size_t>>(record, "inputs"),
          .outputs = field<std::vector<std::size_t>>(record, "outputs"),
          .custom = field<bool>(record, "custom"),
          .fed_by = field<std::vector<std::size_t>>(record, "fed_by")};
}

OperatorError to_operator_error(py::handle record) {
  return {.name = field<std::string>(record, "name"),
          .backward = field<bool>(record, "backward"),
          .error = field<double>(record, "error")};
}

Shared to_shared(py::handle record) {
  static const std::map<std::string, Shared::As> ways{{"upstream", Shared::As::upstream},
                                                      {"input", Shared::As::input},
                                                      {"returned_gradient", Shared::As::returned_gradient}};
  return {ways.at(field<std::string>(record, "way")), field<std::string>(record, "name")};
}

Finding to_operator_finding(py::handle record) {
  return {.message = field<std::string>(record, "message"),
          .hint = field<std::string>(record, "hint"),
          .stage = field<std::string>(record, "operator")};
}

Usage to_usage(py::handle record) {
  return {
      .allocated_bytes = field<std::int64_t>(record, "allocated_bytes"),
      .on_device = field<bool>(record, "on_device"),
      .uploads = field<std::int64_t>(record, "uploads"),
      .uploaded_bytes = field<std::int64_t>(record, "uploaded_bytes"),
      .downloads = field<std::int64_t>(record, "downloads"),
      .downloaded_bytes = field<std::int64_t>(record, "downloaded_bytes"),
      .fallbacks = py::getattr(record, "fallbacks", py::dict()).cast<std::map<std::string, std::int64_t>>()};
}

Rank to_rank(py::handle record) {
  return {.forward = to_forward(record.attr("forward")),
          .shares = each(record.attr("shares"), to_share),
          .unknown = field<Names>(record, "unknown"),
          .failure = field<std::string>(record, "failure")};
}

}  // namespace gradgate::python
