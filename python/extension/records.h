// Reads the records of gradgate._adapter.subject into the harness's types of the same names.
#pragma once

#include <gradgate/result.h>

#include <vector>

#include "harness/subject/subject.h"
#include "python/extension/calls.h"

namespace gradgate::python {

Slot to_slot(py::handle record);
Forward to_forward(py::handle record);
/// From JSON.
Declarations to_declarations(py::handle text);
HiddenTensor to_hidden_tensor(py::handle record);
Stage to_stage(py::handle record);
OperatorError to_operator_error(py::handle record);
Shared to_shared(py::handle record);
Finding to_operator_finding(py::handle record);
Usage to_usage(py::handle record);
Rank to_rank(py::handle record);

template <class T>
std::vector<T> each(py::handle records, T (*convert)(py::handle)) {
  std::vector<T> converted;
  for (const py::handle record : records) converted.push_back(convert(record));
  return converted;
}

}  // namespace gradgate::python
