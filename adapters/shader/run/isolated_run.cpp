#include "adapters/shader/run/isolated_run.h"

#include <algorithm>
#include <cmath>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// Infinite unless both are finite or both the same.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : INFINITY;
}

/// How far a result may move for no reason. Atomic sums round in any order, by more than two runs may show;
/// poison is far larger than that.
double noise(Dtype dtype, const Values& first, const Values& second) {
  double spread = 0;
  double magnitude = 1;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double value = first[i];
    spread = std::max(spread, distance(value, second[i]));
    if (std::isfinite(value)) magnitude = std::max(magnitude, std::abs(value));
  }
  return 8 * spread + std::sqrt(epsilon(dtype)) * magnitude;
}

}  // namespace

IsolatedRun::IsolatedRun(const Program& program, std::span<const Bytes> slots,
                         std::span<const Values> upstream)
    : program_(program), slots_(slots), upstream_(upstream), machine_(program), clean_(run()) {
  for (const auto& [index, again] : run()) {
    const Element& element = program.tensors[index].element;
    noise_[index] = noise(element.dtype(), element.decode(clean_[index]), element.decode(again));
  }
}

Results IsolatedRun::run(const std::optional<Poison>& poison, const RunStep& run_step) {
  const auto run_all = [&](std::span<const Step> steps) {
    for (const Step& step : steps) run_step ? run_step(machine_, step) : machine_.run(step);
  };
  Results results;
  machine_.reset(slots_, poison);
  run_all(program_.forward);
  for (std::size_t index = 0; index < program_.tensors.size(); ++index) {
    const Tensor& tensor = program_.tensors[index];
    const bool updated = tensor.use == Use::slot &&
                         (tensor.role == Role::buffer || (tensor.role == Role::parameter &&
                                                          last_writer(program_.forward, index) != nullptr));
    if (tensor.use == Use::output || updated) results[index] = machine_.read(index);
  }
  machine_.set_upstream(upstream_);
  run_all(program_.backward);
  for (const std::size_t index : program_.all(Use::gradient)) {
    // A gradient that no step binds is for `tape` to report.
    if (program_.gives(index)) results[index] = machine_.read(index);
  }
  return results;
}

Positions IsolatedRun::moved(std::size_t tensor, const Results& results) const {
  Positions positions;
  if (results.at(tensor) == clean_.at(tensor)) return positions;
  const Element& element = program_.tensors[tensor].element;
  const Values before = element.decode(clean_.at(tensor));
  const Values after = element.decode(results.at(tensor));
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (distance(before[i], after[i]) > noise_.at(tensor)) positions.insert(i);
  }
  return positions;
}

std::string describe(const Tensor& tensor, const Positions& positions) {
  if (std::ssize(positions) == tensor.size()) return "every element of " + tensor.name;
  Shape low = unravel(*positions.begin(), tensor.shape);
  Shape high = low;
  for (const std::int64_t position : positions) {
    const Shape index = unravel(position, tensor.shape);
    std::ranges::transform(low, index, low.begin(), std::ranges::min);
    std::ranges::transform(high, index, high.begin(), std::ranges::max);
  }
  std::vector<std::string> spans;
  spans.reserve(low.size());
  for (std::size_t axis = 0; axis < low.size(); ++axis) {
    spans.push_back(low[axis] == high[axis] ? std::to_string(low[axis])
                                            : phrase("{}..{}", low[axis], high[axis]));
  }
  return phrase("{} of the {} elements of {} ({}{})", positions.size(), tensor.size(), tensor.name,
                tensor.name, bracketed(spans));
}

}  // namespace gradgate::shader
