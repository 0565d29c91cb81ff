#include "harness/slopes/segments.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "core/magnitude.h"
#include "harness/compare/error_model.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

double weighted_norm(const Values& values, const Values& weights) {
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (weights[i] != 0) squares += values[i] * values[i] * weights[i] * weights[i];
  }
  return std::sqrt(squares);
}

}  // namespace

Segments::Segments(Rig& rig, std::size_t slot, const std::vector<bool>& part)
    : rig_(rig), slot_(slot), scales_(values_of(*rig.point(slot))) {
  // A tensor without negative values may be a variance or a probability, and stays on its side of zero.
  const auto [least, most] = std::ranges::minmax(scales_);
  const double floor = least >= 0 && most > 0 ? 0 : rig.typical(slot);
  const Range held = rig.slots()[slot].held;
  for (std::int64_t i = 0; i < std::ssize(scales_); ++i) {
    const bool moves = ordinary(scales_[i]) && (i < held.begin || i >= held.end) && (part.empty() || part[i]);
    scales_[i] = moves ? std::max(std::abs(scales_[i]), floor) : 0;
  }

  for (const Output& output : rig.forward().outputs) {
    const double mask = mask_ratio * hold(output.values)->summarise().level;
    lengths_.push_back(output.values.size());
    for (const double value : output.values) {
      const bool counts = output.claims_gradient && std::abs(value) <= mask;
      measured_.push_back(counts ? 1 : 0);
      heights_.push_back(counts ? value : 0);
    }
  }
}

double Segments::height(const Values& weights) const { return weighted_norm(heights_, weights); }

Values Segments::direction(Key key) const {
  Values signs(scales_.size());
  draw(key, 0, signs);
  std::ranges::transform(scales_, signs, signs.begin(),
                         [](double scale, double sign) { return std::copysign(scale, sign); });
  return signs;
}

Values Segments::outputs_at(const Values& centre, const Values& direction, double share) {
  Values moved = centre;
  add_scaled(moved, share, direction);
  round_to(rig_.slots()[slot_].dtype, moved);
  rig_.assign(slot_, hold(moved));
  Values all;
  for (const Output& output : rig_.forward().outputs)
    all.insert(all.end(), output.values.begin(), output.values.end());
  if (all.size() != measured_.size()) throw LayerError("the outputs change their shape");
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (measured_[i] == 0) all[i] = 0;
    if (!ordinary(all[i])) throw LayerError("an output is not finite");
  }
  return all;
}

Values Segments::differentiate(const Values& weights) {
  std::vector<Values> upstream;
  auto next = weights.begin();
  for (const std::size_t length : lengths_) {
    upstream.emplace_back(next, next + length);
    next += length;
  }
  rig_.backward(upstream);
  return values_of(*rig_.gradient(slot_));
}

Values Segments::gradient(const Values& weights) {
  rig_.forward();
  return differentiate(weights);
}

template <class Walk>
auto Segments::walk(const Walk& along) -> std::optional<decltype(along(Values()))> {
  const Held kept = rig_.point(slot_);
  std::optional<decltype(along(Values()))> result;
  try {
    result = along(values_of(*kept));
  } catch (const LayerError&) {
    result.reset();
  }
  rig_.assign(slot_, kept);
  return result;
}

std::optional<Values> Segments::response(const Values& direction, double reach) {
  return walk([&](const Values& centre) {
    Values change = outputs_at(centre, direction, reach);
    add_scaled(change, -1, outputs_at(centre, direction, -reach));
    return change;
  });
}

std::optional<Crossing> Segments::cross(const Line& line, double reach, int samples, Key key) {
  const double dither = dither_reach(rig_.precision());
  Excursion away = displace(rig_, key, {.parameters = dither, .inputs = dither});
  std::optional<Crossing> crossing = walk([&](const Values& centre) {
    Values change = outputs_at(centre, line.direction, reach);
    Values span = values_of(*rig_.point(slot_));
    add_scaled(change, -1, outputs_at(centre, line.direction, -reach));
    const Values start = values_of(*rig_.point(slot_));
    for (std::size_t i = 0; i < span.size(); ++i) span[i] = scales_[i] == 0 ? 0 : span[i] - start[i];

    // One place in each stratum, in mirrored pairs, which cancel the curvature.
    Values places(samples / 2);
    draw(key.fork("places"), 0, places);
    Values mean(span.size());
    for (std::size_t stratum = 0; stratum < places.size(); ++stratum) {
      const double share = (static_cast<double>(stratum) + std::abs(places[stratum]) - 0.5) /
                           static_cast<double>(places.size());
      for (const double side : {-1.0, 1.0}) {
        outputs_at(centre, line.direction, side * share * reach);
        add_scaled(mean, 1.0 / samples, differentiate(line.weights));
      }
    }
    return Crossing{dot(change, line.weights), slope_along(mean, span),
                    std::max(weighted_norm(change, line.weights), weighted_norm(mean, span))};
  });
  away.go_back();
  return crossing && std::isfinite(crossing->claimed) ? crossing : std::nullopt;
}

// The squares of second differences add up to twice those of the jumps on any grid, while the share of
// rounding grows with the number of places, and that of curvature shrinks. So two grids tell jumps from
// rounding.
double Segments::jumps(const Line& line, double reach) {
  constexpr int fine = 48;
  const std::optional<double> found = walk([&](const Values& centre) {
    std::vector<Values> outputs;
    for (int place = 0; place <= fine; ++place)
      outputs.push_back(outputs_at(centre, line.direction, reach * (2.0 * place / fine - 1)));
    const auto roughness = [&](int stride) {
      double squares = 0;
      for (int place = stride; place < fine; place += stride) {
        Values bend = outputs[place - stride];
        add_scaled(bend, -2, outputs[place]);
        add_scaled(bend, 1, outputs[place + stride]);
        squares += std::pow(weighted_norm(bend, line.weights), 2);
      }
      return squares;
    };
    return std::sqrt(std::max(0.0, 3 * roughness(3) - roughness(1)) / 4);
  });
  return found.value_or(INFINITY);
}

}  // namespace gradgate
