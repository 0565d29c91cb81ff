#include "harness/slopes/uncertainty.h"

#include <algorithm>

#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

double median_where(const Values& values, const std::vector<bool>& chosen) {
  Values kept;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (chosen[i]) kept.push_back(values[i]);
  }
  if (kept.empty()) return 0;
  const auto middle = kept.begin() + (std::ssize(kept) - 1) / 2;
  std::ranges::nth_element(kept, middle);
  return *middle;
}

}  // namespace

Uncertainty::Uncertainty(std::span<const Measurement> rungs, const Projector& projector)
    : rungs_(rungs), projector_(&projector), moved_(projector.rounding().size()) {
  for (const Measurement& rung : rungs) {
    for (std::size_t i = 0; i < moved_.size(); ++i) moved_[i] = moved_[i] || rung.central[i] != 0;
  }
  for (std::size_t k = 0; k + 1 < rungs.size(); ++k) {
    drift_.push_back(drift_between(rungs[k], rungs[k + 1]));
    if (k >= 2) noise_ = std::max(noise_, norm(drift_.back()));
  }
  // Outputs are in units of their response, so more than this is a jump or the domain's edge, not noise.
  noise_ = std::min(noise_, std::sqrt(projector.epsilon() * static_cast<double>(moved_.size())));
  rounding_ = norm(projector.rounding());
}

// An output that never moved would have shown a slope at the widest step,
// so only that step's rounding counts.
double Uncertainty::floor(std::size_t rung, std::size_t output) const {
  return projector_->rounding()[output] * (moved_[output] ? 1 : rungs_[rung].step / widest_step);
}

double Uncertainty::lasting_gap(std::size_t rung, std::size_t output, double noise) const {
  const double gap = rungs_[rung].gap[output];
  const auto keeps_it = [&](std::size_t k) {
    return std::abs(rungs_[k].gap[output] - gap) < coarsest * std::abs(gap);
  };
  const bool above_noise =
      std::abs(gap) * rungs_[rung + 2].step > margin * std::max(noise, floor(rung, output));
  return above_noise && keeps_it(rung + 1) && keeps_it(rung + 2) ? std::abs(gap) : 0;
}

// Narrower rungs show the noise that a wide one also has. The rung above shows its curvature, which falls
// with the cube of the step; a sixteenth leaves room.
Values Uncertainty::uncertainties(const Values& drift, const Values& floors) const {
  Values result(drift.size(), INFINITY);
  double below = 0;
  for (std::size_t k = drift.size() - 1; k > 0; --k) {
    below = std::max(below, drift[k]);
    result[k] = std::max({below, drift[k - 1] / 16, floors[k]}) / rungs_[k].step;
  }
  return result;
}

std::vector<Estimate> Uncertainty::at_each_rung() const {
  Values drift;
  Values floors;
  Values each(moved_.size());
  for (std::size_t k = 0; k < drift_.size(); ++k) {
    for (std::size_t i = 0; i < each.size(); ++i) each[i] = floor(k, i);
    drift.push_back(norm(drift_[k]));
    floors.push_back(norm(each));
  }
  const Values uncertainty = uncertainties(drift, floors);
  std::vector<Estimate> estimates;
  for (std::size_t k = 1; k < uncertainty.size(); ++k) {
    estimates.push_back({rungs_[k].weighed, rungs_[k].size, uncertainty[k], k});
  }
  return estimates;
}

Estimate Uncertainty::at_each_outputs_best() const {
  // One output's drift can be small by chance, so none counts as less than the usual one.
  Values usual;
  for (const Values& drift : drift_) usual.push_back(median_where(drift, moved_));

  const std::size_t count = drift_.size();
  Values central(moved_.size());
  Values least(moved_.size());
  Values drift(count);
  Values floors(count);
  for (std::size_t i = 0; i < central.size(); ++i) {
    for (std::size_t k = 0; k < count; ++k) {
      drift[k] = std::max(drift_[k][i], moved_[i] ? usual[k] : 0);
      floors[k] = floor(k, i);
    }
    Values uncertainty = uncertainties(drift, floors);
    // A step that contradicts a narrower one has jumped over something.
    for (std::size_t k = 1; k < count; ++k) {
      for (std::size_t narrower = k + 1; narrower < count; ++narrower) {
        const double apart = std::abs(rungs_[narrower].central[i] - rungs_[k].central[i]);
        uncertainty[k] = std::fmax(uncertainty[k], apart - margin * uncertainty[narrower]);
      }
    }
    // So has a step that is wider than those which show a kink.
    for (std::size_t narrower = 1; narrower + 1 < count; ++narrower) {
      const double half_width = lasting_gap(narrower, i, usual[narrower + 1]) / 2;
      for (std::size_t k = 1; k < narrower; ++k) uncertainty[k] = std::max(uncertainty[k], half_width);
    }
    const auto best = std::ranges::min_element(uncertainty);
    central[i] = rungs_[best - uncertainty.begin()].central[i];
    least[i] = *best;
  }
  return {projector_->weigh(central), norm(central), norm(least), rungs_.size()};
}

}  // namespace gradgate
