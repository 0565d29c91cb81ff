#include "harness/explain/diagnose.h"

#include <algorithm>

#include "harness/base/phrase.h"
#include "harness/explain/extent.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/kinds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Predictions and measurements for one slot over all the projector's rows and directions.
struct Evidence {
  Slopes predicted;
  Slopes measured;
  double error = 0;
  /// A pattern explains the failure if it leaves no more than this.
  double explained = 0;
};

/// The judged step suits one direction. Along another it may cross a kink, which a narrower one rarely does.
Slopes measure_clear_of_kinks(const Projector& projector, const Direction& direction,
                              const Judgement& judgement) {
  const Measurement usual = measure(projector, direction, judgement.step);
  if (!is_float64(projector.epsilon()) || norm(usual.gap) < 0.01 * judgement.error * usual.size)
    return usual.weighed;
  const Measurement narrow = measure(projector, direction, judgement.step / 16);
  return norm(narrow.gap) < norm(usual.gap) ? narrow.weighed : usual.weighed;
}

Evidence gather(Point& point, std::size_t slot, const Judgement& judgement) {
  Evidence evidence;
  for (std::size_t number = 0; number < point.projector.directions(); ++number) {
    std::ranges::copy(point.predictions.along({&slot, 1}, number), std::back_inserter(evidence.predicted));
    std::ranges::copy(measure_clear_of_kinks(point.projector, point.through({&slot, 1}, number), judgement),
                      std::back_inserter(evidence.measured));
  }
  evidence.error = distance(evidence.predicted, evidence.measured);
  evidence.explained = std::clamp(margin * judgement.uncertainty * judgement.size, 0.01 * evidence.error,
                                  0.1 * evidence.error);
  return evidence;
}

std::optional<double> common_factor(const Evidence& evidence) {
  const double factor =
      dot(evidence.predicted, evidence.measured) / dot(evidence.measured, evidence.measured);
  Slopes fitted = evidence.measured;
  for (double& slope : fitted) slope *= factor;
  if (!(distance(evidence.predicted, fitted) <= evidence.explained)) return std::nullopt;
  return factor;
}

/// Whether the gradient would be right if each matrix in it were read as `rows` by `columns` and transposed.
bool right_when_transposed(Point& point, std::size_t slot, const Evidence& evidence, std::int64_t rows,
                           std::int64_t columns) {
  // Element (r, c) of the gradient meets component (c, r),
  // so a band of its rows meets a piece of each row there.
  constexpr std::int64_t band_elements = 1 << 20;
  const std::int64_t band = std::max<std::int64_t>(1, band_elements / columns);
  const Snapshot& base = *point.rig.point(slot);
  const std::vector<SnapshotPtr>& gradients = point.predictions.gradients(slot);
  Slopes predicted(point.projector.directions() * gradients.size());
  Values scratch;
  for (std::size_t number = 0; number < point.projector.directions(); ++number) {
    const TensorDirection direction =
        point.rig.direction_in(point.projector.direction_key(number), point.rig.whole(slot));
    for (std::int64_t matrix = 0; matrix < base.size(); matrix += rows * columns) {
      for (std::int64_t top = 0; top < rows; top += band) {
        const std::int64_t height = std::min(band, rows - top);
        Values piece(height);
        Values components(height * columns);
        for (std::int64_t c = 0; c < columns; ++c) {
          const std::int64_t start = matrix + c * rows + top;
          direction.components(start, base.chunk({start, start + height}, scratch), piece);
          for (std::int64_t r = 0; r < height; ++r) components[r * columns + c] = piece[r];
        }
        const Range range{matrix + top * columns, matrix + (top + height) * columns};
        for (std::size_t row = 0; row < gradients.size(); ++row) {
          predicted[number * gradients.size() + row] +=
              dot(gradients[row]->chunk(range, scratch), components) / point.projector.gain();
        }
      }
    }
  }
  return distance(predicted, evidence.measured) <= evidence.explained;
}

bool transposed(Point& point, std::size_t slot, const Evidence& evidence) {
  const Shape& shape = point.rig.slots()[slot].shape;
  if (shape.size() < 2) return false;
  const std::int64_t rows = shape[shape.size() - 2];
  return right_when_transposed(point, slot, evidence, rows, shape.back()) ||
         (rows != shape.back() && right_when_transposed(point, slot, evidence, shape.back(), rows));
}

/// Whether backward gives under both rows of a single output what is right under the first, an upstream of 1.
bool ignores_upstream(const Evidence& evidence) {
  Slopes under_one;
  for (std::size_t i = 0; i < evidence.measured.size(); i += 2)
    under_one.insert(under_one.end(), 2, evidence.measured[i]);
  return distance(evidence.predicted, under_one) <= evidence.explained;
}

void name(Finding& finding, Kind kind, std::string message, std::string hint) {
  finding.kind = kind;
  finding.message = std::move(message);
  finding.hint = std::move(hint);
}

/// Names the patterns that cover a whole tensor. Returns false if none fits.
bool name_whole_pattern(Finding& finding, const Evidence& evidence, const Projector& projector) {
  if (norm(evidence.measured) <= 1e-6 * norm(evidence.predicted)) {
    name(finding, kinds::flat, "backward gives a gradient, but the outputs do not move with this tensor",
         "the forward may use a copy of it that is never refreshed, or round it");
    return true;
  }
  if (norm(evidence.predicted) <= 1e-6 * norm(evidence.measured)) {
    name(finding, kinds::zero, "backward gives zeros, but the outputs move with this tensor", hints::zero);
    return true;
  }
  if (projector.is_single() && ignores_upstream(evidence)) {
    name(
        finding, kinds::scaled, "backward ignores its upstream gradient, so it is right only when that is 1",
        "multiply by the upstream gradient, which loss weights, accumulation and mixed precision all change");
    return true;
  }
  const std::optional<double> factor = common_factor(evidence);
  if (!factor) return false;
  if (std::abs(*factor + 1) < 0.01) {
    name(finding, kinds::sign, "backward is the negative of the measured slope on every element",
         "look for a missing minus, or swapped operands of a subtraction");
    return true;
  }
  // Enough digits to tell the factor from 1.
  const int digits = std::clamp(3 - static_cast<int>(std::floor(std::log10(std::abs(*factor - 1)))), 4, 12);
  name(finding, kinds::scaled,
       phrase("backward is {:.{}g} times the measured slope on every element", *factor, digits),
       hints::scaled);
  return true;
}

}  // namespace

Finding diagnose(Point& point, std::size_t slot, const Judgement& judgement, Depth depth) {
  const Slot& tensor = point.rig.slots()[slot];
  Finding finding{
      .tensor = tensor.name, .shape = tensor.shape, .ladder = judgement.ladder, .error = judgement.error};
  name(finding, kinds::mismatch,
       phrase("backward differs from the measured slope by {}", percent(judgement.error)),
       point.rig.trial().how_to("mismatch", hints::mismatch));
  if (depth == Depth::listed) return finding;

  const Evidence evidence = gather(point, slot, judgement);
  const bool named = name_whole_pattern(finding, evidence, point.projector);
  if (depth == Depth::pattern) return finding;

  const std::optional<WrongElement> element = locate(point, slot, judgement);
  if (element) {
    finding.index = unravel(element->position, tensor.shape);
    finding.analytic = element->analytic;
    finding.numeric = element->numeric;
    finding.bracket = element->bracket;
    if (finding.ladder.empty()) finding.ladder = element->judgement.ladder;
  }
  const bool alone = element && element->alone && tensor.size() > 1;
  const std::int64_t cells = point.is_large() && !alone ? 16 : 144;
  std::optional<Extent> extent;
  if (alone) {
    extent = extent_of(tensor, *element, cells);
  } else if (depth == Depth::extent) {
    extent = map_extent(point, slot, judgement, cells);
  }
  if (extent) finding.heat_map = extent->map;
  if (named) return finding;

  if (!alone && transposed(point, slot, evidence)) {
    name(finding, kinds::transposed, "backward is the measured slope with its last two axes swapped",
         "look for swapped operands of a matrix product, or a reshape in place of a transpose");
  } else if (extent && !extent->description.empty()) {
    name(finding, kinds::localised, "backward is wrong " + extent->description,
         "look at borders, tails and repeated indices: a partial tile, an index off by one, or a write in "
         "place of a sum");
  }
  return finding;
}

}  // namespace gradgate
