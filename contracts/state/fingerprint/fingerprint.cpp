// Records what a case computes. It verifies nothing by itself: the gate compares the record with a
// baseline's.
#include "harness/base/fingerprint.h"

#include <algorithm>
#include <map>
#include <set>

#include "contracts/state/fingerprint/sketch.h"
#include "contracts/state/fingerprint/values.h"
#include "contracts/state/state.h"
#include "harness/base/phrase.h"
#include "harness/state/jitter.h"
#include "harness/subject/variant.h"

namespace gradgate::fingerprints {
namespace {

constexpr double masks_from = 1e6;
constexpr std::size_t most_outputs = 8;
constexpr std::size_t most_places = 48;
/// Past this many elements, gradients take most of the time, and only the probes at the usual values read
/// them.
constexpr std::int64_t large_layer = 1 << 20;

/// In order of first use.
class Sketches {
 public:
  Sketch& operator[](const std::string& name) {
    const auto [place, fresh] = places_.try_emplace(name, all.size());
    if (fresh) all.emplace_back(name, Sketch());
    return all[place->second].second;
  }

  std::vector<std::pair<std::string, Sketch>> all;

 private:
  std::map<std::string, std::size_t> places_;
};

struct Reading {
  Sketches results;
  Sketches stages;
  Sketches gradients;
  bool has_scalars = false;
};

struct Nudged {
  Reading up;
  std::optional<Reading> down;
};

/// The buffers that a checkpoint holds. The others are caches, which a refactor may add or rename. Leaves
/// other values in the instance.
std::set<std::string> saved_buffers(Rig& rig) {
  std::map<std::size_t, SnapshotPtr> buffers;
  std::set<std::string> names;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    if (rig.slots()[i].role != Role::buffer) continue;
    names.insert(rig.slots()[i].name);
    if (rig.slots()[i].size() > 0) buffers[i] = rig.point(i);
  }
  Subject& subject = rig.subject();
  if (buffers.empty() || subject.saving() == nullptr) return names;
  try {
    const std::string checkpoint = subject.saving()->save();
    for (const auto& [slot, values] : buffers)
      subject.write(slot, 0, Values{values->at(0) == 0 ? 1.0 : 0.0}, Route::in_place);
    subject.saving()->load(checkpoint);
    for (const auto& [slot, values] : buffers) {
      if (!subject.holds(slot, *values)) names.erase(rig.slots()[slot].name);
    }
  } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the contract `serialize` reports it.
  }
  return names;
}

/// Evenly spaced, if there are too many.
std::vector<Projection> thinned(std::vector<Projection> places) {
  std::vector<Projection> kept;
  const std::size_t stride = (places.size() + most_places - 1) / most_places;
  for (std::size_t i = 0; i < places.size(); i += stride) {
    kept.push_back(std::move(places[i]));
    kept.back().norm = 0;
  }
  return kept;
}

class Recorder {
 public:
  Recorder(const Trial& trial, Twin twin) : own_(trial, twin) {
    Trial reseeded = trial;
    ++reseeded.seed;
    Instance other(reseeded, twin);
    recipes_ = recipes_for(own_, other);
    const std::optional<Sketch> elsewhere = outputs_at_drawn_values(other);
    const std::optional<Sketch> here = outputs_at_drawn_values(own_);
    // A closure or a plain attribute may hold random numbers that cannot be drawn by name.
    follows_seed_ = here && (!elsewhere || here->distance(*elsewhere) > 16 * epsilon_ * here->norm());
    saved_ = saved_buffers(other.rig);
  }

  Fingerprint record() {
    made_.precision = to_string(rig().precision());
    record_tensors();
    const bool defined = probe("eval", {}, Mode::eval);
    probe("small", {.scale = 1.0 / 64}, Mode::eval);
    probe("large", {.scale = 4}, Mode::eval);
    const Setting usual{.positive = !defined};
    if (!defined) probe("positive", usual, Mode::eval);
    probe(as_built, {.as_built = true}, Mode::eval);
    if (rig().trial().mode) record_training(usual);
    return std::move(made_);
  }

 private:
  Rig& rig() { return own_.rig; }

  Pass pass(Mode mode) {
    Pass made = rig().trial().pass();
    if (rig().trial().mode) made.mode = mode;
    return made;
  }

  void set(Rig& target, const Setting& setting) {
    for (std::size_t i = 0; i < recipes_.size(); ++i) {
      const auto slot = target.find(rig().slots()[i].name);
      if (slot && target.slots()[*slot].shape == rig().slots()[i].shape)
        target.assign(*slot, values_at(setting, own_, i, recipes_[i]));
    }
  }

  static Sketch sketch_of(const Forward& forward) {
    Sketch sketch;
    for (const Output& output : forward.outputs) sketch.add(output.name, 0, output.values, masks_from);
    return sketch;
  }

  std::optional<Sketch> outputs_at_drawn_values(Instance& instance) {
    for (const bool positive : {false, true}) {
      try {
        set(instance.rig, {.positive = positive});
        const Forward forward = instance.rig.forward(pass(Mode::eval));
        const Sketch sketch = sketch_of(forward);
        outputs_.clear();
        for (const Output& output : forward.outputs) outputs_.push_back({output.name, output.shape});
        if (std::isfinite(sketch.norm())) return sketch;
      } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): it is undefined there.
      }
    }
    return std::nullopt;
  }

  void record_tensors() {
    constexpr std::array roles{"parameter", "frozen", "buffer", "input", "constant", "tap"};
    for (std::size_t i = 0; i < recipes_.size(); ++i) {
      const Slot& slot = rig().slots()[i];
      const Recipe& recipe = recipes_[i];
      const bool is_buffer = slot.role == Role::buffer;
      if (is_buffer && !saved_.contains(slot.name)) continue;
      const Dtype dtype = slot.dtype == Dtype::integer ? slot.dtype : rig().trial().shipped_type(slot);
      TensorRecord record{recipe.name, roles.at(static_cast<std::size_t>(slot.role)),
                          is_buffer ? "" : std::string(to_string(dtype)), slot.shape};
      // An example's values are no part of the layer, unless the probes use them.
      if (!slot.is_input() || (recipe.draw == Draw::kept && !recipe.random)) record.initial = recipe.initial;
      made_.tensors.push_back(record);
      std::set<std::string> names(slot.aliases.begin(), slot.aliases.end());
      names.insert(slot.name);
      names.erase(recipe.name);
      for (const std::string& name : names) made_.tensors.push_back({name, "tied", record.dtype, slot.shape});
    }
    // Those of the example as built may have a shape that follows its random values.
    for (const Output& output : outputs_) made_.tensors.push_back({output.name, "output", "", output.shape});
  }

  void read_gradients(const Forward& forward, Reading& reading, bool each) {
    if (rig().trial().declared.forward_only ||
        std::ranges::none_of(forward.outputs, &Output::claims_gradient))
      return;
    std::vector<Values> upstream;
    for (const Output& output : forward.outputs) {
      Values& values = upstream.emplace_back(output.claims_gradient ? output.values.size() : 0);
      draw(Key(0).fork("upstream").fork(output.name), 0, values);
      round_to(Dtype::bfloat16, values);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] *= std::isfinite(output.values[i]) ? 1 : 0;
    }
    try {
      rig().backward(upstream);
    } catch (const LayerError&) {
      reading.results[parameter_gradients].add("", 0, Values{NAN});
      return;
    }
    for (const std::size_t slot : rig().differentiable()) {
      Sketch sketch;
      if (rig().has_gradient(slot)) sketch.add(recipes_[slot].name, *rig().gradient(slot));
      reading.results[rig().slots()[slot].is_input() ? input_gradients : parameter_gradients] += sketch;
      if (each) reading.gradients[recipes_[slot].name] = sketch;
    }
  }

  Reading read(const Pass& pass, bool with_places) {
    Reading reading;
    const Forward forward = rig().forward(pass);
    for (const Output& output : forward.outputs) {
      const std::string name = forward.outputs.size() > most_outputs ? "outputs" : output.name;
      reading.results[name].add(output.name, 0, output.values, masks_from);
      reading.has_scalars = reading.has_scalars || output.values.size() < 4;
    }
    updated_.clear();
    for (std::size_t i = 0; i < recipes_.size(); ++i) {
      if (!saved_.contains(rig().slots()[i].name) || rig().holds_point(i)) continue;
      updated_[i] = rig().read(i);
      reading.results[buffers].add(recipes_[i].name, *updated_[i]);
      reading.results[buffers].add(recipes_[i].name, *rig().point(i), -1);
    }
    if (with_gradients_) read_gradients(forward, reading, with_places);
    if (!with_places) return reading;
    try {
      ++*rig().trial().evaluations;
      for (const Output& stage : rig().subject().intermediates(pass))
        reading.stages[stage.name].add(stage.name, 0, stage.values, masks_from);
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): a change then has no place.
    }
    return reading;
  }

  /// In float64, a nudge of one float32 unit shows what rounding would do. In a narrow type it would miss
  /// what is lost as in 1 - tanh(x)^2, where the rounded tanh does not move. So the nudge is larger there,
  /// and goes both ways, so that the slope cancels.
  std::vector<Nudged> read_nudged(const Pass& pass, bool with_places) {
    const bool wide = rig().precision() == Dtype::float64;
    const double reach = wide ? epsilon_ : std::max(0x1p-10, 2 * epsilon_);
    std::vector<Nudged> all;
    // One number may be left alone by one nudge.
    while (all.size() < (!all.empty() && all.front().up.has_scalars ? 3 : 1)) {
      const Key key(all.size());
      Nudged& nudged = all.emplace_back();
      with_nudge(rig(), reach, key, [&] { nudged.up = read(pass, with_places); });
      if (!wide) with_nudge(rig(), -reach, key, [&] { nudged.down = read(pass, with_places); });
    }
    return all;
  }

  /// `part` of the exact reading, with tolerances from the nudged ones.
  std::vector<Projection> project(Sketches Reading::* part, const Reading& exact, std::vector<Nudged>& nudged,
                                  int count, double coarsening = 1) const {
    std::vector<Projection> projections;
    for (const auto& [name, sketch] : (exact.*part).all) {
      double rounding = 0;
      for (auto& [up, down] : nudged) {
        Sketch moved = (up.*part)[name];
        Sketch expected = sketch;
        if (down) {
          moved += (*down.*part)[name];
          expected += sketch;
        }
        rounding = std::max(rounding, moved.distance(expected));
      }
      rounding += 2 * epsilon_ * coarsening * sketch.norm();
      projections.push_back(sketch.projection(name, 8 * rounding, count));
    }
    return projections;
  }

  /// Records the layer at the rig's point. Returns whether it is defined there.
  bool probe_here(const std::string& name, const Setting& setting, Mode mode) {
    const bool with_places = made_.probes.empty();
    std::int64_t elements = 0;
    for (const std::size_t slot : rig().differentiable()) elements += rig().slots()[slot].size();
    // Behind a checkpoint, the backward would recompute the forward with real dropout.
    with_gradients_ = (!undropped_ || mode == Mode::eval) &&
                      (elements <= large_layer || (setting.scale == 1 && !setting.as_built));
    std::vector<Nudged> nudged = read_nudged(pass(mode), with_places);
    const Reading exact = read(pass(mode), with_places);
    // In a narrow type, small numbers may vanish when they are added to constants, and no nudge shows that.
    const double coarsening =
        setting.scale < 1 && rig().precision() != Dtype::float64 ? 1 / setting.scale : 1;
    Key digest = digest_of(setting, recipes_);
    if (follows_seed_) digest = digest.fork(digest_of({.as_built = true}, recipes_).bits());
    made_.probes.push_back({name, phrase("{:06x}", digest.fork("digest").bits() >> 40U),
                            project(&Reading::results, exact, nudged, 2, coarsening)});
    if (with_places) {
      made_.stages = thinned(project(&Reading::stages, exact, nudged, 1));
      made_.gradients = thinned(project(&Reading::gradients, exact, nudged, 1));
    }
    return std::ranges::all_of(exact.results.all,
                               [](const auto& each) { return std::isfinite(each.second.norm()); });
  }

  /// A layer may refuse values that gradgate chose. The probe is then left out.
  bool probe(const std::string& name, const Setting& setting, Mode mode) {
    try {
      set(rig(), setting);
      return probe_here(name, setting, mode);
    } catch (const LayerError&) {
      return false;
    }
  }

  /// Dropout that keeps every element still shows its rate, whatever the order of the draws.
  void keep_every_element(const Setting& setting) {
    try {
      set(rig(), setting);
      Pass other_draws = pass(Mode::train);
      ++other_draws.seed;
      const Sketch plain = sketch_of(rig().forward(pass(Mode::train)));
      if (plain.distance(sketch_of(rig().forward(other_draws))) == 0) return;
      rig().alter([run = pass(Mode::train)](Subject& subject) { subject.variant(variants::undropped, run); });
      undropped_ = plain.distance(sketch_of(rig().forward(pass(Mode::train)))) != 0;
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the draws then come from the pass's seed.
    }
  }

  void record_training(const Setting& setting) {
    keep_every_element(setting);
    if (!probe("train", setting, Mode::train) || updated_.empty()) return;
    // A mean of 0 and a variance of 1 would hide how eval mode uses them.
    for (const auto& [slot, values] : updated_) rig().assign(slot, values);
    try {
      probe_here("trained", setting, Mode::eval);
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): as in `probe`.
    }
  }

  Instance own_;
  double epsilon_ = std::max(epsilon(own_.rig.precision()), epsilon(Dtype::float32));
  std::vector<Recipe> recipes_;
  std::vector<Output> outputs_;  ///< At the drawn values, without their elements.
  std::set<std::string> saved_;
  bool follows_seed_ = false;
  bool undropped_ = false;
  bool with_gradients_ = true;                  ///< In the present probe.
  std::map<std::size_t, SnapshotPtr> updated_;  ///< The buffers that the last forward changed.
  Fingerprint made_;
};

Fingerprint record(Trial trial) {
  // It is the same under every --seed.
  trial.seed = 0;
  if (trial.engine == host_engine && trial.no_float64.empty()) {
    try {
      return Recorder(trial, Twin::float64).record();
    } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): a kernel may exist in its own type only.
    }
  }
  return Recorder(trial, Twin::shipped).record();
}

}  // namespace
}  // namespace gradgate::fingerprints

namespace gradgate {

Outcome check_fingerprint(const Trials& trials) {
  // One record covers both modes of an example.
  Trials examples = trials;
  std::erase_if(examples, [&](const Trial& trial) { return trial.mode != trials.front().mode; });
  Outcome outcome = over(examples, [](const Trial& trial) -> Outcome {
    auto fingerprint = std::make_shared<const Fingerprint>(fingerprints::record(trial));
    if (fingerprint->probes.empty()) return not_measured(Reason::threw, "the layer throws at every probe");
    return {.findings = {{.kind = kinds::fingerprint,
                          .point = trial.parameters,
                          .fingerprint = std::move(fingerprint)}},
            .vacuous = fingerprints::only_recorded};
  });
  for (Finding& note : outcome.findings) note.mode.clear();
  return outcome;
}

}  // namespace gradgate
