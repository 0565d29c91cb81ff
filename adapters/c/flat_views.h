// A plugin's own count of its parameters, and its views of them as one vector.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "adapters/c/layer.h"

namespace gradgate::c {

class FlatViews final : public Surface {
 public:
  FlatViews(Layer& layer, const std::vector<Slot>& slots) : layer_(layer), slots_(slots) {}

  bool are_offered() const;

  std::optional<std::int64_t> declared_count() override;
  std::optional<Values> flat_vector() override;
  std::optional<Values> flat_gradient() override;
  std::optional<std::vector<Values>> chunks() override { return std::nullopt; }
  bool set_flat_vector(std::span<const double> values) override;

 private:
  std::optional<Values> vector(std::string_view name, decltype(GradgateCase::flat_parameters) getter);

  Layer& layer_;
  const std::vector<Slot>& slots_;
};

}  // namespace gradgate::c
