#include "adapters/c/flat_views.h"

#include <utility>

#include "harness/base/phrase.h"

namespace gradgate::c {

bool FlatViews::are_offered() const {
  const GradgateCase& callbacks = layer_.callbacks();
  return callbacks.parameter_count != nullptr || callbacks.flat_parameters != nullptr ||
         callbacks.set_flat_parameters != nullptr || callbacks.flat_gradients != nullptr;
}

std::optional<std::int64_t> FlatViews::declared_count() {
  if (layer_.callbacks().parameter_count == nullptr) return std::nullopt;
  std::int64_t count = 0;
  layer_.invoke("parameter_count", layer_.callbacks().parameter_count, &count);
  return count;
}

std::optional<Values> FlatViews::flat_vector() {
  return vector("flat_parameters", layer_.callbacks().flat_parameters);
}

std::optional<Values> FlatViews::flat_gradient() {
  return vector("flat_gradients", layer_.callbacks().flat_gradients);
}

bool FlatViews::set_flat_vector(std::span<const double> values) {
  if (layer_.callbacks().set_flat_parameters == nullptr || slots_.empty()) return false;
  const DLDataType type = layer_.tensor(slots_.front().name).dtype;
  HostTensor memory({type, {std::ssize(values)}, {values.begin(), values.end()}}, Layout::contiguous);
  const DLTensor flat = memory.tensor();
  layer_.invoke("set_flat_parameters", layer_.callbacks().set_flat_parameters, &flat);
  return true;
}

std::optional<Values> FlatViews::vector(std::string_view name,
                                        decltype(GradgateCase::flat_parameters) getter) {
  if (getter == nullptr) return std::nullopt;
  std::vector<NamedTensor> given = layer_.invoke(name, getter).tensors;
  if (given.size() != 1) {
    throw LayerError(phrase("{} gave {} tensors instead of one", name, given.size()));
  }
  if (given[0].copy.axes.size() != 1) {
    throw LayerError(
        phrase("{} gave a tensor of shape {} instead of a vector", name, to_string(given[0].copy.axes)));
  }
  return std::move(given[0].copy.values);
}

}  // namespace gradgate::c
