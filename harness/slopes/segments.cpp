#include "harness/slopes/segments.h"

#include <algorithm>
#include <cmath>

#include "harness/compare/error_model.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

double weighted_norm(const Values& values, const Values& weights) {
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (weights[i] != 0) squares += values[i] * values[i] * weights[i] * weights[i];
  }
  return std::sqrt(squares);
}

/// How far each element moves. A tensor without negative values may be a variance or a probability, and stays
/// on its side of zero.
SnapshotPtr scales_of(const Rig& rig, std::size_t slot) {
  const Snapshot& point = *rig.point(slot);
  const SnapshotPtr sizes = point.along({.least = 0});
  const SnapshotPtr below_zero = sizes->zip(Zip::difference, point)->zip(Zip::mask, *sizes);
  TensorDirection direction = rig.direction_in(std::nullopt, rig.whole(slot));
  if (sizes->summarise().largest > 0 && below_zero->summarise().largest == 0) direction.least = 0;
  return point.along(direction);
}

}  // namespace

Segments::Segments(Rig& rig, std::size_t slot, const SnapshotPtr& part)
    : rig_(rig), slot_(slot), scales_(scales_of(rig, slot)) {
  if (part) scales_ = scales_->zip(Zip::mask, *part);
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

SnapshotPtr Segments::direction(Key key) const {
  return scales_->zip(Zip::sign, *scales_->along({.key = key, .least = 0}));
}

Values Segments::outputs_at(const SnapshotPtr& centre, const SnapshotPtr& direction, double share) {
  rig_.move({slot_,
             {.motion = Motion::add,
              .direction = {.range = rig_.whole(slot_).range},
              .reach = share,
              .addend = direction}},
            centre);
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

SnapshotPtr Segments::differentiate(const Values& weights) {
  std::vector<Values> upstream;
  auto next = weights.begin();
  for (const std::size_t length : lengths_) {
    upstream.emplace_back(next, next + length);
    next += length;
  }
  rig_.backward(upstream);
  return rig_.gradient(slot_);
}

SnapshotPtr Segments::gradient(const Values& weights) {
  rig_.forward();
  return differentiate(weights);
}

template <class Walk>
auto Segments::walk(const Walk& along) -> std::optional<decltype(along(SnapshotPtr()))> {
  const SnapshotPtr kept = rig_.point(slot_);
  std::optional<decltype(along(SnapshotPtr()))> result;
  try {
    result = along(kept);
  } catch (const LayerError&) {
    result.reset();
  }
  rig_.assign(slot_, kept);
  return result;
}

std::optional<Values> Segments::response(const SnapshotPtr& direction, double reach) {
  return walk([&](const SnapshotPtr& centre) {
    Values change = outputs_at(centre, direction, reach);
    add_scaled(change, -1, outputs_at(centre, direction, -reach));
    return change;
  });
}

std::optional<Crossing> Segments::cross(const Line& line, double reach, int samples, Key key) {
  const double dither = dither_reach(rig_.precision());
  TemporaryMove away = displace(rig_, key, {.parameters = dither, .inputs = dither});
  std::optional<Crossing> crossing = walk([&](const SnapshotPtr& centre) {
    Values change = outputs_at(centre, line.direction, reach);
    const SnapshotPtr end = rig_.point(slot_);
    add_scaled(change, -1, outputs_at(centre, line.direction, -reach));
    const SnapshotPtr span = end->zip(Zip::difference, *rig_.point(slot_))->zip(Zip::mask, *scales_);

    // One place in each stratum, in mirrored pairs, which cancel the curvature.
    Values places(samples / 2);
    draw(key.fork("places"), 0, places);
    SnapshotPtr total;
    for (std::size_t stratum = 0; stratum < places.size(); ++stratum) {
      const double share = (static_cast<double>(stratum) + std::abs(places[stratum]) - 0.5) /
                           static_cast<double>(places.size());
      for (const double side : {-1.0, 1.0}) {
        outputs_at(centre, line.direction, side * share * reach);
        const SnapshotPtr gradient = differentiate(line.weights);
        total = total ? total->zip(Zip::sum, *gradient) : gradient;
      }
    }
    const SnapshotPtr claims = span->zip(Zip::product, *total);
    return Crossing{dot(change, line.weights),
                    claims->sums(claims->size(), /*by_row=*/true).front() / samples,
                    std::max(weighted_norm(change, line.weights), claims->summarise().norm / samples)};
  });
  away.go_back();
  return crossing && std::isfinite(crossing->claimed) ? crossing : std::nullopt;
}

// The squares of second differences add up to twice those of the jumps on any grid, while the share of
// rounding grows with the number of places, and that of curvature shrinks. So two grids tell jumps from
// rounding.
double Segments::jumps(const Line& line, double reach) {
  constexpr int fine = 48;
  const std::optional<double> found = walk([&](const SnapshotPtr& centre) {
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
