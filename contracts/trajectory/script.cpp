#include "contracts/trajectory/script.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "harness/base/phrase.h"

namespace gradgate {
namespace {

/// The size of the gradients at each step. The deep troughs let a slow second moment fall, as AMSGrad needs.
constexpr std::array swell{0.5, 1.0, 0.25, 0.7, 0.01, 0.02, 0.6, 1.0, 0.1, 0.01, 0.4};

Values drawn(Key key, const Shape& shape) {
  Values numbers(element_count(shape));
  draw(key, 0, numbers);
  return numbers;
}

/// A loop's tensors may be large, and are kept for every step. Weighted sums stand in for the large ones.
void condense(State& state) {
  constexpr std::size_t most = 1024;
  for (StateEntry& entry : state) {
    if (entry.values.size() <= most) continue;
    const Values factors = drawn(Key(0), entry.shape);
    Values sums(most);
    for (std::size_t i = 0; i < factors.size(); ++i)
      sums[i % most] += factors[i] * std::clamp(entry.values[i], -1e30, 1e30);
    entry.values = std::move(sums);
  }
}

}  // namespace

Weight Script::weight(std::size_t number, const Shape& shape) const {
  Weight made{.name = phrase("parameter {}", number), .shape = shape};
  made.values = drawn(key.fork(made.name), shape);
  for (double& value : made.values) value = round_to(Dtype::float32, value / 2);
  return made;
}

Bowl Script::bowl(const Weight& weight, std::int64_t step) const {
  const auto first = first_gradient.find(weight.name);
  if (weight.frozen || (first != first_gradient.end() && step < first->second)) return {};
  double size = scale * (steady ? 1 : swell.at(step % swell.size()));
  if (scale_of.contains(weight.name)) size *= scale_of.at(weight.name);
  if (zero_gradients.begin <= step && step < zero_gradients.end) size = 0;

  const Key own = key.fork(weight.name);
  Bowl made{drawn(own.fork("curvature"), weight.shape), drawn(own.fork("centre"), weight.shape)};
  const Values drift = drawn(own.fork("drift").fork(step), weight.shape);
  const Values jitter = drawn(own.fork("nudge").fork(step), weight.shape);
  for (std::size_t i = 0; i < drift.size(); ++i) {
    made.curvature[i] = size * std::abs(made.curvature[i]) * (1 + nudge * jitter[i]);
    made.centre[i] += (steady ? 0 : drift[i]) + nudge * jitter[drift.size() - 1 - i] / 2;
  }
  return made;
}

Player::Player(Script script, std::int64_t* evaluations, std::int64_t position)
    : script_(std::move(script)),
      evaluations_(evaluations),
      position_(position),
      run_(script_.trainer->start(script_.setup)) {
  for (const Group& group : script_.setup.groups)
    weights_.insert(weights_.end(), group.weights.begin(), group.weights.end());
  if (!weights_.empty()) trajectory_.weights[position_] = run_->weights();
  if (!script_.warm_up) return;
  const GroupSettings settings = run_->settings();
  if (!settings.contains("lr")) throw Unsupported("the optimiser shows no learning rate");
  rate_ = settings.at("lr").at(0);
}

void Player::advance_to(std::int64_t position) {
  while (position_ < position) {
    try {
      take_step();
    } catch (const LayerError& error) {
      if (error.raised == Raised::unsupported) throw StepError(error.what(), error.raised);
      throw StepError(phrase("step {} throws {}", position_ + 1, error.what()), error.raised);
    }
    State& seen = trajectory_.weights[++position_] = run_->weights();
    if (weights_.empty()) condense(seen);
  }
}

void Player::take_step() {
  if (script_.added && position_ == late_step) {
    run_->add_group(*script_.added);
    weights_.insert(weights_.end(), script_.added->weights.begin(), script_.added->weights.end());
  }
  if (script_.warm_up && position_ <= late_step)
    run_->set_rate(rate_ * static_cast<double>(position_) / late_step);
  Step step{.index = position_, .seed = script_.key.fork(script_.step_seed).fork(position_).bits()};
  for (const Weight& weight : weights_) step.bowls.push_back(script_.bowl(weight, position_));
  ++*evaluations_;
  run_->step(step);
}

std::string name_of(const StateEntry& entry) {
  return entry.name.empty() ? entry.owner : phrase("`{}` of {}", entry.name, entry.owner);
}

const StateEntry* counterpart(const State& state, const StateEntry& entry) {
  const auto found = std::ranges::find_if(
      state, [&](const StateEntry& other) { return other.name == entry.name && other.owner == entry.owner; });
  return found == state.end() ? nullptr : &*found;
}

}  // namespace gradgate
