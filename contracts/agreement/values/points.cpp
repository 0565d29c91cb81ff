#include "contracts/agreement/values/points.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "contracts/agreement/values/domain.h"
#include "contracts/support/redraw.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Of more inputs than this, the rest change only together with the others.
constexpr std::int64_t most_alone = 4;
constexpr double largest_fair = 200;

struct Variable {
  Slot slot;
  Values example;
  std::optional<detail::Domain> declared;

  bool is_within_bounds(const Values& values) const {
    return !declared || std::ranges::all_of(values, [&](double value) {
      return !ordinary(value) ||
             (value >= declared->low.value_or(-INFINITY) && value <= declared->high.value_or(INFINITY));
    });
  }
};

std::vector<Variable> variables_of(const Trial& trial, const ExampleTensors& example) {
  std::vector<Variable> variables;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < example.slots.size(); ++i) {
    const Slot& slot = example.slots[i];
    if (!slot.is_input()) continue;
    names.push_back(slot.name);
    names.insert(names.end(), slot.aliases.begin(), slot.aliases.end());
    Variable variable{slot, values_of(*example.values[i])};
    for (const detail::Domain& domain : trial.declared.domains) {
      if (slot.is_among({domain.input})) variable.declared = domain;
    }
    if (!variable.is_within_bounds(variable.example))
      throw std::invalid_argument(phrase("the example's {} lies outside its declared domain", slot.name));
    const bool varies = slot.dtype == Dtype::integer
                            ? !slot.float8 && !is_mask(variable.example) &&
                                  !is_offsets(slot, example.slots, *example.values[i])
                            : variable.declared || (slot.role == Role::input && !is_whole(variable.example));
    if (varies && slot.size() > 0) variables.push_back(std::move(variable));
  }
  for (const detail::Domain& domain : trial.declared.domains) {
    if (trial.declared.examples == 1 && std::ranges::count(names, domain.input) == 0)
      throw std::invalid_argument(
          phrase("domain names the input {}; choose from {}", in_quotes(domain.input), listed(names)));
  }
  return variables;
}

/// Adds an input's new values to a point. Returns false if they are the example's, or cannot be given.
bool add(ValuePoint& point, const Variable& variable, Values values, const std::string& choice) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!ordinary(variable.example[i])) values[i] = variable.example[i];
  }
  round_to(variable.slot.dtype, values);
  const auto unusual = [](const Values& all) {
    return std::ranges::count(all, false, [](double value) { return ordinary(value); });
  };
  if (values == variable.example || unusual(values) > unusual(variable.example) ||
      !variable.is_within_bounds(values))
    return false;
  const double largest = largest_magnitude(values);
  point.is_huge =
      point.is_huge || (largest > 1.01 * largest_fair && largest > largest_magnitude(variable.example));
  point.in_domain =
      point.in_domain && (variable.declared || is_in_domain(variable.slot, variable.example, values));
  point.choices[phrase("{}{}", values_prefix, variable.slot.name)] = choice;
  point.inputs.push_back({variable.slot.name, variable.slot.shape, hold(values)});
  return true;
}

/// Just inside a declared range, from end to end.
void add_spread(std::vector<ValuePoint>& points, const Variable& variable) {
  if (!variable.declared || !variable.declared->low || !variable.declared->high ||
      variable.slot.dtype == Dtype::integer)
    return;
  const auto [least, most] = std::ranges::minmax(variable.example);
  Values values = variable.example;
  for (double& value : values)
    value = std::lerp(*variable.declared->low, *variable.declared->high,
                      0.005 + 0.99 * (value - least) / (most - least));
  ValuePoint point{.situation = phrase("when {} spans its declared domain", variable.slot.name),
                   .asks = ValueClass::Asks::slopes};
  if (!add(point, variable, values, "whole_domain")) return;
  point.is_huge = false;
  points.push_back(std::move(point));
}

}  // namespace

std::vector<ValuePoint> value_points(const Trial& trial, const ExampleTensors& example) {
  const std::vector<Variable> variables = variables_of(trial, example);
  const std::int64_t alone = is_costly(example.slots) ? 0 : most_alone * trial.search.effort;
  std::vector<ValuePoint> points;
  for (std::size_t second = 0; second < variables.size(); ++second) {
    for (const Variable& first : std::span(variables).first(std::min<std::size_t>(second, alone))) {
      const Slot& slot = variables[second].slot;
      ValuePoint point{.situation = phrase("when {} equals {}", slot.name, first.slot.name),
                       .asks = ValueClass::Asks::defined};
      if (slot.dtype != Dtype::integer && first.slot.dtype != Dtype::integer &&
          slot.shape == first.slot.shape &&
          add(point, variables[second], first.example, "equal_to:" + first.slot.name))
        points.push_back(std::move(point));
    }
  }
  for (const ValueClass& each : value_classes()) {
    const auto situation = [&](const std::string& name) {
      return "when " + fill_in(each.description, std::make_format_args(name));
    };
    ValuePoint together{.asks = each.asks};
    std::vector<std::string> names;
    for (const Variable& variable : variables) {
      if (each.for_integers != (variable.slot.dtype == Dtype::integer)) continue;
      Values values = variable.example;
      each.apply(values, variable.slot.shape);
      ValuePoint point{.situation = situation(variable.slot.name), .asks = each.asks};
      if (!add(point, variable, values, std::string(each.name))) continue;
      const bool joins = point.in_domain && add(together, variable, values, std::string(each.name));
      if (joins) names.push_back(variable.slot.name);
      if (&variable - variables.data() < alone) points.push_back(std::move(point));
    }
    together.situation = situation(names.size() == 1 ? names.front() : "each of " + listing(names));
    if (!names.empty() &&
        (points.empty() || std::ranges::count(points, together.choices, &ValuePoint::choices) == 0))
      points.push_back(std::move(together));
  }
  for (const Variable& variable : variables) add_spread(points, variable);
  return points;
}

}  // namespace gradgate
