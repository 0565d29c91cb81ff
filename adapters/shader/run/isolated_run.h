// Whole runs of forward and backward from one set of values, held against a clean one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "adapters/shader/run/machine.h"

namespace gradgate::shader {

/// By tensor: outputs and buffers as forward left them, and gradients as backward did.
using Results = std::map<std::size_t, Bytes>;

class IsolatedRun {
 public:
  using RunStep = std::function<void(Machine&, const Step&)>;

  /// All three must outlive it.
  IsolatedRun(const Program& program, std::span<const Bytes> slots, std::span<const Values> upstream);

  /// `run_step` takes the place of Machine::run, unless it is empty.
  Results run(const std::optional<Poison>& poison = std::nullopt, const RunStep& run_step = {});
  const Results& clean() const { return clean_; }
  /// The elements of a result that differ from the clean ones by more than rounding.
  Positions moved(std::size_t tensor, const Results& results) const;
  Machine& machine() { return machine_; }

 private:
  const Program& program_;
  std::span<const Bytes> slots_;
  std::span<const Values> upstream_;
  Machine machine_;
  Results clean_;
  std::map<std::size_t, double> noise_;
};

/// Such as "3 of the 45 elements of y (y[4, 6..8])".
std::string describe(const Tensor& tensor, const Positions& positions);

}  // namespace gradgate::shader
