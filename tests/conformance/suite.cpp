#include "suite.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "harness/subject/magnitude.h"

namespace gradgate::conformance {
namespace {

bool close(const Values& left, const Values& right, double tolerance) {
  if (left.size() != right.size()) return false;
  Values difference = left;
  add_scaled(difference, -1, right);
  return norm(difference) <= tolerance * norm(left);
}

/// Knows only how to read and write, so that its bulk verbs are the defaults.
class Plain final : public Subject {
 public:
  explicit Plain(Subject& inner) : inner_(inner) {}
  std::vector<Slot> slots() override { return inner_.slots(); }
  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    inner_.read(slot, offset, values);
  }
  void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) override {
    inner_.write(slot, offset, values, route);
  }
  Forward forward(const Pass& pass) override { return inner_.forward(pass); }
  void backward(std::span<const Values> upstream, const Backward& options) override {
    inner_.backward(upstream, options);
  }
  bool has_gradient(std::size_t slot) override { return inner_.has_gradient(slot); }
  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    inner_.read_gradient(slot, offset, values);
  }
  void flush_caches() override { inner_.flush_caches(); }
  void hold_constant(std::size_t slot) override { inner_.hold_constant(slot); }
  std::optional<Mode> mode() override { return inner_.mode(); }
  Declarations declarations() override { return inner_.declarations(); }

 private:
  Subject& inner_;
};

class Suite {
 public:
  Suite(const Case& checked, const std::string& engine)
      : checked_(checked),
        engine_(engine),
        subject_(checked.build({.engine = engine, .seed = 5})),
        slots_(subject_->slots()) {}

  std::vector<std::string> run() {
    builds();
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (!slots_[slot].differentiable()) continue;
      windows(slot);
      displacements(slot);
      unusual_values(slot);
      gradients(slot);
    }
    passes();
    float64();
    constants();
    return breaches_;
  }

 private:
  void require(bool holds, const std::string& promise) {
    if (!holds) breaches_.push_back(checked_.name + ": " + promise);
  }

  Values read(Subject& subject, std::size_t slot) const {
    Values values(slots_[slot].size());
    subject.read(slot, 0, values);
    return values;
  }

  static Values outputs(Subject& subject, const Pass& pass = {.seed = 7}) {
    subject.flush_caches();
    return subject.forward(pass).outputs.at(0).values;
  }

  static void differentiate(Subject& subject, bool accumulate = false) {
    std::vector<Values> upstream;
    subject.flush_caches();
    for (const Output& output : subject.forward({.seed = 7}).outputs)
      draw(Key(1), 0, upstream.emplace_back(output.values.size()));
    subject.backward(upstream, {.accumulate = accumulate});
  }

  Values gradient(Subject& subject, std::size_t slot) const {
    return values_of(*subject.snapshot_gradient(slot, slots_[slot].size()));
  }

  TensorDirection direction_in(std::size_t slot, Range range) const {
    const Shape& shape = slots_[slot].shape;
    return {.key = Key(3),
            .range = range,
            .least = 0.25,
            .held = {1, 2},
            .columns = Range{0, 2},
            .width = shape.empty() ? 1 : shape.back()};
  }

  void builds() {
    const auto again = checked_.build({.engine = engine_, .seed = 5});
    const auto reseeded = checked_.build({.engine = engine_, .seed = 5, .layer_seed = 6});
    require(again->slots().size() == slots_.size() && reseeded->slots().size() == slots_.size(),
            "builds list the same slots");
    require(std::ranges::is_partitioned(slots_, [](const Slot& slot) { return !slot.is_input(); }),
            "inputs come last");
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      require(read(*again, slot) == read(*subject_, slot), "one request gives the same values");
      if (slots_[slot].is_input())
        require(read(*reseeded, slot) == read(*subject_, slot), "a layer's seed leaves the inputs alone");
    }
  }

  void windows(std::size_t slot) {
    const std::int64_t last = slots_[slot].size() - 1;
    Values expected = read(*subject_, slot);
    expected.back() = round_to(slots_[slot].dtype, 0.1);
    subject_->write(slot, last, Values{0.1}, Route::raw);
    require(read(*subject_, slot) == expected, "a write is rounded to the type, and changes only its window");
    bool refused = false;
    try {
      subject_->write(slot, last, Values{1, 2}, Route::raw);
    } catch (const std::exception&) {
      refused = true;
    }
    require(refused && read(*subject_, slot) == expected, "a write past the end is refused");
  }

  void comparisons(const Snapshot& before, const Snapshot& after) {
    const auto numbers = [](const Snapshot& expected, const Snapshot& actual) {
      const Summary summary = actual.summarise();
      const Gap gap = expected.compare(actual, 0.5, 0.01);
      // In float32 several elements may tie for the worst, so the place is judged by what is there.
      const double wanted = expected.at(gap.position);
      const double there = std::abs(actual.at(gap.position) - wanted) / std::max(std::abs(wanted), 0.5);
      return std::pair(Values{summary.level, summary.largest, summary.norm, gap.worst, there, gap.overall},
                       Shape{summary.nonzero.count, summary.nonzero.first, gap.beyond,
                             expected.first_difference(actual).value_or(-1)});
    };
    const auto [sizes, places] = numbers(before, after);
    const auto [host_sizes, host_places] = numbers(*hold(values_of(before)), *hold(values_of(after)));
    const auto near = [](double a, double b) { return close({a}, {b}, 4 * epsilon(Dtype::float32)); };
    require(std::ranges::equal(sizes, host_sizes, near), "summaries and gaps have the specified sizes");
    require(places == host_places, "summaries and gaps have the specified counts and places");
  }

  void arithmetic(const Snapshot& point, const Snapshot& other, const TensorDirection& direction) {
    const SnapshotPtr on_host = hold(values_of(point));
    const auto agree = [&](const SnapshotPtr& expected, const SnapshotPtr& found) {
      return close(values_of(*expected), values_of(*found), 4 * epsilon(Dtype::float32));
    };
    const SnapshotPtr components = on_host->along(direction);
    require(agree(components, point.along(direction)), "a direction has the specified components");
    for (const Zip how : {Zip::sum, Zip::difference, Zip::product, Zip::mask, Zip::sign}) {
      require(agree(on_host->zip(how, *hold(values_of(other))), point.zip(how, other)) &&
                  agree(on_host->zip(how, *components), point.zip(how, *components)),
              "a zip is the specified one, wherever the other tensor lies");
    }
    for (const std::int64_t width : {direction.width, point.size()}) {
      for (const bool by_row : {true, false}) {
        require(close(on_host->zip(Zip::product, point)->sums(width, by_row),
                      point.zip(Zip::product, point)->sums(width, by_row), 1e-4),
                "rows and columns have the specified sums");
      }
    }
  }

  void displacements(std::size_t slot) {
    const Range whole{0, slots_[slot].size()};
    const SnapshotPtr point = subject_->snapshot(slot, whole.size());
    const Values kept = read(*subject_, slot);
    const SnapshotPtr on_host = hold(kept);
    require(point->typical() == on_host->typical(), "the typical magnitude is the specified one");
    for (const Motion motion :
         {Motion::step, Motion::shrink, Motion::nudge, Motion::nudge_inwards, Motion::add}) {
      const Displacement by{motion, direction_in(slot, {whole.end / 3, whole.end}), 0.125, 1, Dtype::float64,
                            point};
      Plain(*subject_).displace(slot, *on_host, by, Route::in_place);
      const Values expected = read(*subject_, slot);
      subject_->restore(slot, *on_host, whole, Route::in_place);
      require(subject_->holds(slot, *point), "a snapshot from elsewhere can be restored");
      subject_->displace(slot, *point, by, Route::in_place);
      require(close(expected, read(*subject_, slot), 4 * epsilon(slots_[slot].dtype)),
              "a displacement is the specified one");
      require(subject_->holds(slot, *point) == (expected == kept), "a change is noticed");
      comparisons(*point, *subject_->snapshot(slot, whole.size()));
      if (motion == Motion::step)
        arithmetic(*point, *subject_->snapshot(slot, whole.size()), direction_in(slot, whole));
      require(values_of(*point) == kept, "a snapshot never changes");
      subject_->restore(slot, *point, whole, Route::in_place);
    }
  }

  /// A device's own kernels may drop a NaN, or flush what is tiny.
  void unusual_values(std::size_t slot) {
    const Range whole{0, slots_[slot].size()};
    const SnapshotPtr point = subject_->snapshot(slot, whole.size());
    for (const double value : {double{NAN}, -double{INFINITY}, -1e9}) {
      subject_->write(slot, whole.end / 2, Values{value}, Route::raw);
      const SnapshotPtr spoilt = subject_->snapshot(slot, whole.size());
      const SnapshotPtr on_host = hold(values_of(*spoilt));
      require(point->first_difference(*spoilt) == whole.end / 2 && !subject_->holds(slot, *point) &&
                  point->compare(*spoilt, 0.5, 0.01).beyond == 1,
              "an unusual value is a difference");
      require(subject_->holds(slot, *spoilt) &&
                  !spoilt->first_difference(*subject_->snapshot(slot, whole.size())),
              "an unusual value equals itself");
      const Summary found = spoilt->summarise();
      const Summary expected = on_host->summarise();
      require(found.not_finite.count == expected.not_finite.count && found.level == expected.level,
              "a summary counts what is not finite, and leaves masks out");
      subject_->displace(slot, *spoilt, {.direction = {.key = Key(5), .range = whole}, .reach = 0.1},
                         Route::raw);
      const double moved = read(*subject_, slot)[whole.end / 2];
      require(std::isnan(value) ? std::isnan(moved) : (moved == value) == std::isinf(value),
              "a step moves only ordinary values");
      subject_->restore(slot, *point, whole, Route::in_place);
    }
  }

  void projections(std::size_t slot, const Snapshot& point, const TensorDirection& along) {
    const SnapshotPtr held = subject_->snapshot_gradient(slot, point.size());
    Values terms(point.size());
    along.components(0, values_of(point), terms);
    std::ranges::transform(terms, values_of(*held), terms.begin(), std::multiplies());
    // A device may have no float64 to add them in.
    const double rounding = (engine_ == host_engine ? 1e-12 : 4 * epsilon(Dtype::float32)) * norm(terms);
    const double expected = hold(values_of(*held))->project(*hold(values_of(point)), along);
    for (const double found :
         {subject_->project_gradient(slot, point, {&along, 1}).front(), held->project(point, along)}) {
      require(std::abs(found - expected) <= rounding, "a projection is the specified one");
    }
  }

  void gradients(std::size_t slot) {
    differentiate(*subject_);
    if (!subject_->has_gradient(slot)) return require(false, slots_[slot].name + " gets a gradient");
    const SnapshotPtr point = subject_->snapshot(slot, slots_[slot].size());
    const Values once = gradient(*subject_, slot);
    projections(slot, *point, direction_in(slot, {0, point->size()}));
    projections(slot, *point, {.key = Key(4), .range = {point->size() / 3, point->size()}, .least = 0.25});
    differentiate(*subject_, /*accumulate=*/true);
    require(close(values_of(*hold(once)->scaled(2)), gradient(*subject_, slot), 1e-5),
            "gradients accumulate on request");
    differentiate(*subject_);
    require(close(once, gradient(*subject_, slot), 1e-5), "a backward clears the gradients first");
  }

  void passes() {
    require(outputs(*subject_) == outputs(*subject_), "a forward repeats under one seed");
    const Forward quiet = subject_->forward({.autograd = false});
    require(std::ranges::none_of(quiet.outputs, &Output::claims_gradient),
            "with autograd off no output claims a gradient");
    if (!subject_->has_layouts()) return;
    require(close(outputs(*subject_), outputs(*subject_, {.seed = 7, .inputs = Layout::permuted}), 1e-5),
            "every layout gets the same values and draws");
  }

  /// The values have been changed by now, so a tie that the cast undid would show.
  void float64() {
    std::unique_ptr<Subject> wide;
    try {
      wide = checked_.build({.seed = 5, .float64 = true});
    } catch (const Unsupported&) {
      return;
    }
    if (wide->slots().size() != slots_.size()) return require(false, "float64 has the same slots");
    for (std::size_t slot = 0; slot < slots_.size(); ++slot)
      wide->write(slot, 0, read(*subject_, slot), Route::in_place);
    require(close(outputs(*wide), outputs(*subject_), 1e-5), "float64 has the same ties and draws");
    differentiate(*wide);
    differentiate(*subject_);
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].differentiable())
        require(close(gradient(*wide, slot), gradient(*subject_, slot), 1e-4),
                "float64 has the same gradients");
    }
  }

  void constants() {
    const std::size_t input = std::ranges::find(slots_, Role::input, &Slot::role) - slots_.begin();
    subject_->hold_constant(input);
    require(subject_->slots().at(input).role == Role::constant, "an input can be held constant");
  }

  const Case& checked_;
  std::string engine_;
  std::unique_ptr<Subject> subject_;
  std::vector<Slot> slots_;
  std::vector<std::string> breaches_;
};

}  // namespace

std::vector<std::string> breaches(const Case& checked, const std::string& engine) {
  return Suite(checked, engine).run();
}

std::string thrown_by_forward(const Case& checked, const std::string& engine) {
  try {
    checked.build({.engine = engine})->forward({.inspect = true});
    return "";
  } catch (const OutOfMemory&) {
    return "OutOfMemory";
  } catch (const DeviceLost&) {
    return "DeviceLost";
  } catch (const Refusal&) {
    return "Refusal";
  } catch (const LayerError&) {
    return "LayerError";
  }
}

}  // namespace gradgate::conformance
