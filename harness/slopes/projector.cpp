#include "harness/slopes/projector.h"

#include <algorithm>

#include "harness/base/phrase.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

constexpr std::size_t row_count = 4;
/// Wide enough to rise above rounding in any type.
constexpr double response_step = 1.0 / 64;

}  // namespace

double distance(const Slopes& left, const Slopes& right) {
  Slopes difference(left.size());
  std::ranges::transform(left, right, difference.begin(), std::minus<>());
  const double result = root_mean_square(difference);
  return std::isnan(result) ? INFINITY : result;
}

Projector::Projector(Rig& rig, const Forward& centre, Key key, ProjectorOptions options)
    : rig_(&rig), key_(key), output_count_(centre.outputs.size()) {
  for (const std::size_t slot : rig.differentiable()) {
    precision_ = coarser(precision_, rig.slots()[slot].dtype);
  }
  if (precision_ != Dtype::float64) precision_ = coarser(precision_, rig.trial().traits.narrowest);
  epsilon_ = gradgate::epsilon(precision_);
  choose_outputs(centre, options.every_output);
  choose_units(options);
  if (is_single()) {
    // The backward of a loss may be right only for an upstream gradient of 1, or only for the others.
    weights_ = {{1.0}, {-0.75}};
    return;
  }
  weights_.assign(row_count, Values(centre_.size()));
  for (std::size_t row = 0; row < row_count; ++row) draw(key_.fork("row").fork(row), 0, weights_[row]);
}

void Projector::choose_outputs(const Forward& centre, bool every_output) {
  every_output = every_output || std::ranges::none_of(centre.outputs, &Output::claims_gradient);
  for (std::size_t i = 0; i < centre.outputs.size(); ++i) {
    const Output& output = centre.outputs[i];
    if (output.dtype == Dtype::integer) continue;
    if (!output.claims_gradient && !every_output) {
      left_out_.push_back(output.name + " (claims no gradient)");
      continue;
    }
    stretches_.push_back({i, {std::ssize(centre_), std::ssize(centre_) + std::ssize(output.values)}});
    centre_.insert(centre_.end(), output.values.begin(), output.values.end());
    const std::int64_t count = std::ranges::count_if(output.values, ordinary);
    measured_ += count;
    if (count < std::ssize(output.values)) {
      left_out_.push_back(
          phrase("{} elements of {} (masked or not finite)", std::ssize(output.values) - count, output.name));
    }
  }
  per_unit_.resize(centre_.size());
  std::ranges::transform(centre_, per_unit_.begin(),
                         [](double value) { return ordinary(value) ? 1.0 : 0.0; });
}

void Projector::choose_units(ProjectorOptions options) {
  Direction everything{key_.fork("response"), {}};
  for (const std::size_t slot : rig_->differentiable()) everything.parts.push_back(rig_->whole(slot));
  Values units = measured_ > 0 ? slopes(everything, response_step) : Values(centre_.size());
  double total = 0;
  for (double& unit : units) {
    unit = ordinary(unit) ? std::abs(unit) : 0;
    total += unit;
  }
  const double least =
      std::max(1e-20, options.balance || units.empty() ? 0 : total / static_cast<double>(units.size()));
  // An output that hardly moves beside its own height is mostly rounding, which a small unit would magnify.
  const double least_of_height = std::cbrt(std::max(epsilon_, options.units_for));
  rounding_.resize(centre_.size());
  for (const auto& [output, range] : stretches_) {
    const double usual =
        std::max(least, typical_magnitude(std::span(units).subspan(range.begin, range.size())));
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      if (per_unit_[i] == 0) continue;
      const double height = std::abs(centre_[i]);
      units[i] = std::max({units[i], usual, height * least_of_height});
      per_unit_[i] = 1 / units[i];
      rounding_[i] = epsilon_ * height * per_unit_[i];
    }
  }
  gain_ = typical_magnitude(units);
}

std::vector<Values> Projector::upstream(std::size_t row) const {
  std::vector<Values> result(output_count_);
  for (const auto& [output, range] : stretches_) {
    result[output].resize(range.size());
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      // A single output's gain is its unit, and a backward may compare its upstream with exactly 1.
      result[output][i - range.begin] = weights_[row][i] * (is_single() ? 1 : gain_ * per_unit_[i]);
    }
  }
  return result;
}

Values Projector::slopes(const Direction& direction, double step) const {
  Values result;
  try {
    result = offsets(rig_->forward(direction, step));
  } catch (const LayerError&) {
    result.assign(centre_.size(), NAN);
  }
  const double per_step = 1 / step;
  for (double& slope : result) slope *= per_step;
  return result;
}

Values Projector::offsets(const Forward& forward) const {
  Values result(centre_.size(), NAN);
  if (forward.outputs.size() != output_count_) return result;
  for (const auto& [output, range] : stretches_) {
    const Values& values = forward.outputs[output].values;
    if (std::ssize(values) != range.size()) continue;
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const double offset = (values[i - range.begin] - centre_[i]) * per_unit_[i];
      result[i] = per_unit_[i] == 0 ? 0 : offset;
    }
  }
  return result;
}

Values Projector::in_units(std::span<const Values> changes) const {
  Values result(centre_.size());
  for (const auto& [output, range] : stretches_) {
    if (output >= changes.size() || std::ssize(changes[output]) != range.size()) continue;
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      if (per_unit_[i] != 0) result[i] = changes[output][i - range.begin] * per_unit_[i];
    }
  }
  return result;
}

Slopes Projector::weigh(std::span<const double> slopes) const {
  Slopes weighed;
  for (const Values& row : weights_) weighed.push_back(dot(row, slopes));
  return weighed;
}

}  // namespace gradgate
