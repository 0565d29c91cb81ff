#include "harness/compare/twins.h"

#include <algorithm>
#include <cmath>

#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Below this share of its neighbours' size, a float64 tensor is zero but for rounding.
constexpr double cancelled = 1e-9;
/// A kink or a tie that the two types take differently leaves this share of its noise in the mean.
constexpr double lasting_share_of_noise = 0.25;
/// Where the outputs differ a little for good, the gradients may differ this many times as much.
constexpr double growth_in_backward = 4;

/// Gradients are read one at a time, since all of them in both twins would outweigh the weights.
struct Pair {
  Reading expected;
  SnapshotPtr actual;
  std::size_t wide_slot = 0;
  std::size_t narrow_slot = 0;
};

class Comparer {
 public:
  Comparer(Rig& wide, Rig& narrow, const TwinOptions& options)
      : wide_(wide),
        narrow_(narrow),
        options_(options),
        precision_(options.precision.value_or(narrow.precision())) {}

  Twins run() {
    for (const Pair& pair : look()) enter(read(pair));
    weigh();
    bool open = false;
    for (Entry& entry : entries_) open = (entry.open && !settle_at_once(entry)) || open;

    std::size_t visited = 0;
    for (const std::size_t points : {6, 16, 48}) {
      if (!open || (points > 16 && elements_ > 5'000'000)) break;
      while (visited < points) visit(visited++);
      open = false;
      for (Entry& entry : entries_) open = (entry.open && !judge(entry)) || open;
    }
    if (visited > 0) narrow_.adopt(wide_);
    wide_.drop_gradients();

    Twins twins{precision_};
    for (Entry& entry : entries_)
      (is_output(entry) ? twins.outputs : twins.gradients).push_back(std::move(entry.tensor));
    return twins;
  }

 private:
  struct Entry {
    TwinTensor tensor;
    double level = 0;
    double neighbours =
        0;             ///< The level that it would have if it mattered as much as the largest of its kind.
    double scale = 1;  ///< Of a step in the slot of a gradient.
    Tally tally;
    bool open = true;
  };

  static bool is_output(const Entry& entry) { return entry.tensor.expected.quantity == Quantity::output; }

  std::vector<Values> upstream_for(const Forward& forward, const std::optional<Key>& dither) {
    std::vector<Values> upstream = random_upstream(forward, wide_.trial().key());
    for (std::size_t i = 0; i < upstream.size(); ++i) {
      // A sum of upstream gradients alone has roundings too.
      Values shares(upstream[i].size());
      if (dither) draw(dither->fork(i), 0, shares);
      for (std::size_t j = 0; j < shares.size(); ++j) {
        upstream[i][j] *= 1 + dither_reach(precision_) * shares[j];
        if (!dither && upstream[i][j] != 0) height_ = std::hypot(height_, forward.outputs[i].values[j]);
      }
      round_to(precision_, upstream[i]);
    }
    return upstream;
  }

  /// Outputs, in order, then gradients.
  std::vector<Pair> look(const std::optional<Key>& dither = std::nullopt) {
    narrow_.adopt(wide_);
    const Forward ours = wide_.forward();
    const std::vector<Values> upstream = upstream_for(ours, dither);
    const bool differentiates = std::ranges::any_of(ours.outputs, &Output::claims_gradient);
    // Each backward follows its own forward, in case the instances share some state.
    if (differentiates) wide_.backward(upstream);
    const Forward theirs = narrow_.forward();
    bool alike = ours.outputs.size() == theirs.outputs.size();
    std::vector<Pair> pairs;
    for (std::size_t i = 0; i < ours.outputs.size(); ++i) {
      const Output& output = ours.outputs[i];
      const bool fits = i < theirs.outputs.size() && theirs.outputs[i].shape == output.shape;
      alike = alike && fits;
      if (output.dtype == Dtype::integer) continue;
      pairs.push_back({{Quantity::output, fits ? theirs.outputs[i].name : output.name, output.shape,
                        output.dtype, hold(output.values)},
                       fits ? hold(theirs.outputs[i].values) : nullptr});
    }
    if (!alike || !differentiates) return pairs;

    narrow_.backward(upstream);
    for (const std::size_t slot : wide_.differentiable()) {
      const Slot& own = wide_.slots()[slot];
      const auto twin = narrow_.find(own.name);
      if (!twin || !narrow_.slots()[*twin].differentiable() || narrow_.slots()[*twin].shape != own.shape)
        continue;
      // An oracle says nothing of a tensor that it does not read.
      if (!wide_.has_gradient(slot) && (wide_.twin() == Twin::oracle || !narrow_.has_gradient(*twin)))
        continue;
      pairs.push_back({{Quantity::gradient, own.name, own.shape, own.dtype}, nullptr, slot, *twin});
    }
    return pairs;
  }

  Pair read(Pair pair) {
    if (pair.expected.quantity == Quantity::gradient) {
      pair.expected.values = wide_.gradient(pair.wide_slot);
      pair.actual = narrow_.gradient(pair.narrow_slot);
    }
    return pair;
  }

  void enter(Pair pair) {
    Entry& entry = entries_.emplace_back(Entry{.tensor = {std::move(pair.expected), std::move(pair.actual)}});
    Reading& expected = entry.tensor.expected;
    entry.level = expected.values->summarise().level;
    entry.tensor.tolerance = wide_.trial().tolerance_of(is_output(entry) ? Slot{.name = expected.name}
                                                                         : wide_.slots()[pair.wide_slot]);
    elements_ += expected.values->size();
    if (is_output(entry)) return;
    entry.scale = wide_.typical(pair.wide_slot);
    // Weighing can only raise the level, so what agrees at its own level is done with.
    if (entry.level > 0 && settle_at_once(entry)) expected.values = entry.tensor.actual = nullptr;
  }

  void weigh() {
    double largest_value = 0;
    double largest_effect = 0;
    for (const std::size_t slot : wide_.differentiable())
      largest_value = std::max(largest_value, wide_.typical(slot));
    for (Entry& entry : entries_) {
      if (is_output(entry)) {
        largest_value = std::max(largest_value, entry.level);
      } else {
        largest_effect = std::max(largest_effect, entry.level * entry.scale);
      }
    }
    // Where every gradient cancels, the outputs' height is the only measure of the terms.
    if (largest_effect <= cancelled * height_) largest_effect = std::max(height_, largest_value);
    for (Entry& entry : entries_) {
      entry.neighbours = is_output(entry) ? largest_value : largest_effect / entry.scale;
      entry.tensor.cancels = entry.level <= cancelled * entry.neighbours;
      if (entry.tensor.cancels) entry.level = entry.neighbours;
    }
  }

  double floor_of(const Entry& entry) const {
    return std::max(bias_floor(precision_), entry.tensor.tolerance);
  }

  bool settle_at_once(Entry& entry) const {
    TwinTensor& tensor = entry.tensor;
    tensor.allowed = floor_of(entry);
    tensor.resolution = 2 * tensor.allowed;
    const double apart = tensor.actual
                             ? tensor.expected.values->compare(*tensor.actual, entry.level, INFINITY).overall
                             : INFINITY;
    tensor.found = {.apart = apart, .bias = apart};
    tensor.departs = !tensor.actual;
    entry.open = tensor.actual && !(apart <= tensor.allowed);
    return !entry.open;
  }

  /// A point outside the layer's domain is passed over.
  void visit(std::size_t number) {
    const double reach = dither_reach(precision_);
    const Key key = wide_.trial().key().fork("dither").fork(number);
    // Frozen layers that read only tokens would round alike at every point, which in 16 bits looks like a
    // bias.
    const bool frozen = epsilon(precision_) > epsilon(Dtype::float32) && wide_.twin() != Twin::oracle;
    TemporaryMove away = displace(
        wide_, key, {.parameters = options_.move_parameters ? reach : 0, .inputs = reach, .frozen = frozen});
    std::vector<Pair> pairs;
    try {
      pairs = look(key);
    } catch (const LayerError&) {
      // Then the first point is all that there is.
      pairs.clear();
    }
    for (Entry& entry : entries_) {
      const Reading& first = entry.tensor.expected;
      const auto pair = std::ranges::find_if(pairs, [&](const Pair& each) {
        return each.expected.quantity == first.quantity && each.expected.name == first.name;
      });
      if (!entry.open || pair == pairs.end() || pair->expected.shape != first.shape) continue;
      if (const Pair values = read(*pair); values.actual) add(entry, values);
    }
    away.go_back();
  }

  /// Masks count for nothing if they are masks on both sides.
  static void add(Entry& entry, const Pair& pair) {
    const std::int64_t size = pair.actual->size();
    const double mask = mask_ratio * entry.level;
    Sketch expected(size);
    Sketch actual(size);
    for_each_chunk({0, size}, [&](Range range) {
      Values ours(range.size());
      Values theirs(range.size());
      pair.expected.values->read(range.begin, ours);
      pair.actual->read(range.begin, theirs);
      for (std::size_t i = 0; i < ours.size(); ++i) {
        const bool masked = is_output(entry) && std::abs(ours[i]) > mask && theirs[i] / ours[i] > 0.5;
        if (masked || !ordinary(ours[i])) ours[i] = theirs[i] = 0;
      }
      expected.add(range.begin, ours);
      actual.add(range.begin, theirs);
    });
    if (std::isfinite(norm(actual.values()))) entry.tally.add(expected.values(), actual.values());
  }

  /// Returns whether more points would change nothing. Outputs are judged first.
  bool judge(Entry& entry) {
    TwinTensor& tensor = entry.tensor;
    if (entry.tally.points() < 3) {
      tensor.finite = std::isfinite(tensor.found.apart);
      tensor.departs = !tensor.finite || tensor.found.apart > widest_agreement;
      tensor.resolution = std::max(tensor.resolution, 2 * tensor.found.apart);
      entry.open = false;
      return true;
    }
    const double root = std::sqrt(static_cast<double>(tensor.actual->size()));
    const Discrepancy& found = tensor.found = entry.tally.read(tensor.cancels ? entry.level * root : 0);
    // A tensor far below its neighbours may be what is left of terms of their size, and keep their bias.
    const double of_terms = std::min(found.noise, epsilon(precision_) * entry.neighbours / entry.level / 8);
    const double inherited = is_output(entry) ? 0 : growth_in_backward * drift_;
    // In a few elements the dither meets only a few roundings.
    const double of_few = 2 * found.noise / root;
    const double least = std::max({floor_of(entry), of_terms, of_few, inherited}) + found.noise * found.noise;
    const double systematic = std::max(least, lasting_share_of_noise * found.noise);
    tensor.allowed = std::hypot(systematic, found.chance);
    tensor.resolution = 2 * tensor.allowed;
    const double excess =
        std::max(found.bias / tensor.allowed, std::abs(found.growth) / (least + found.growth_chance));
    tensor.departs = !(excess <= 1);
    tensor.below_rounding =
        is_output(entry) ? precision_ == Dtype::float32 &&
                               found.apart * entry.level <= epsilon(precision_) * entry.neighbours
                         : found.bias * entry.tally.size() * entry.scale <= 2 * epsilon(precision_) * height_;
    if (is_output(entry) && !tensor.departs && found.bias > found.chance)
      drift_ = std::max(drift_, found.bias);
    entry.open = tensor.departs ? excess < 3 : found.chance > systematic || excess > 0.7;
    return !entry.open;
  }

  Rig& wide_;
  Rig& narrow_;
  TwinOptions options_;
  Dtype precision_;
  std::vector<Entry> entries_;
  std::int64_t elements_ = 0;
  double height_ = 0;  ///< The norm of the outputs that are differentiated.
  double drift_ = 0;   ///< The most that an output which agrees differs for good.
};

}  // namespace

std::optional<double> TwinTensor::factor() const {
  const bool explains =
      finite && actual && std::abs(found.factor - 1) > std::max(0.9 * found.bias, allowed / 2);
  return explains ? std::optional(found.factor) : std::nullopt;
}

bool Twins::outputs_agree() const { return std::ranges::none_of(outputs, &TwinTensor::departs); }

Twins compare_twins(Rig& wide, Rig& narrow, const TwinOptions& options) {
  return Comparer(wide, narrow, options).run();
}

}  // namespace gradgate
