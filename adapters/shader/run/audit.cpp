#include "adapters/shader/run/audit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <set>

#include "adapters/shader/run/machine.h"
#include "adapters/shader/spirv/guard.h"
#include "adapters/shader/text.h"
#include "core/phrase.h"

namespace gradgate::shader {
namespace {

using Positions = std::set<std::int64_t>;

/// Both signs, because max and min each hide one; and NaN, which survives a multiplication by zero.
constexpr std::array<double, 3> float_poisons{1021.25, -509.75, NAN};
/// Small, because a shader may loop up to an integer that it reads.
constexpr std::array<double, 3> integer_poisons{1021, 3, 64};

/// One forward and backward.
struct Outcome {
  /// By tensor: outputs and buffers as forward left them, and gradients as backward did.
  std::map<std::size_t, Words> results;
  const Step* stray_step = nullptr;  ///< The first to change the poisoned guards.
  Positions strays;                  ///< Where it aimed.
};

/// Such as "3 of the 45 elements of y, within y[4, 6..8]".
std::string describe(const Tensor& tensor, const Positions& positions) {
  if (std::ssize(positions) == tensor.size()) return "every element of " + tensor.name;
  Shape low = unravel(*positions.begin(), tensor.shape);
  Shape high = low;
  for (const std::int64_t position : positions) {
    const Shape index = unravel(position, tensor.shape);
    std::ranges::transform(low, index, low.begin(), std::ranges::min);
    std::ranges::transform(high, index, high.begin(), std::ranges::max);
  }
  std::vector<std::string> spans;
  spans.reserve(low.size());
  for (std::size_t axis = 0; axis < low.size(); ++axis) {
    spans.push_back(low[axis] == high[axis] ? std::to_string(low[axis])
                                            : phrase("{}..{}", low[axis], high[axis]));
  }
  return phrase("{} of the {} elements of {} ({}{})", positions.size(), tensor.size(), tensor.name,
                tensor.name, bracketed(spans));
}

Finding finding_at(const Tensor& tensor, const Positions& positions, const Step* step) {
  return {.tensor = tensor.name,
          .stage = step != nullptr ? step->name : "",
          .shape = tensor.shape,
          .index = unravel(*positions.begin(), tensor.shape)};
}

/// Infinite unless both are finite or both the same.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : INFINITY;
}

/// How far a result may move for no reason. Atomic sums round in any order, by more than two runs may show;
/// poison is far larger than that.
double noise(const Tensor& tensor, const Words& first, const Words& second) {
  double spread = 0;
  double magnitude = 1;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double value = tensor.decode(first[i]);
    spread = std::max(spread, distance(value, tensor.decode(second[i])));
    if (std::isfinite(value)) magnitude = std::max(magnitude, std::abs(value));
  }
  return 8 * spread + std::sqrt(epsilon(tensor.dtype())) * magnitude;
}

class Auditor {
 public:
  Auditor(const Program& program, std::span<const Words> slots, std::span<const Values> upstream)
      : program_(program), slots_(slots), upstream_(upstream), machine_(program), clean_(run(std::nullopt)) {
    for (const auto& [index, again] : run(std::nullopt).results) {
      noise_[index] = noise(program.tensors[index], clean_.results[index], again);
    }
  }

  std::optional<Finding> check_guards(std::size_t index) {
    const std::vector<Outcome> outcomes = run_poisoned(index, true);
    if (auto finding = stray_writes(index, outcomes)) return finding;
    const std::string& name = program_.tensors[index].name;
    return dependence(outcomes, index, "out_of_bounds_read", "memory outside " + name,
                      phrase("A shader reads before the start or past the end of {}. Test the index before "
                             "loading: multiplying by zero afterwards does not remove a NaN.",
                             name));
  }

  std::optional<Finding> check_contents(std::size_t index) {
    const std::vector<Outcome> outcomes = run_poisoned(index, false);
    const Tensor& tensor = program_.tensors[index];
    // A sum that lacks its clear may skip some elements too, but that is not its fault.
    const Positions untouched = unwritten(index, outcomes);
    if (!untouched.empty() && std::ranges::includes(untouched, moved(index, outcomes))) {
      Finding finding = finding_at(tensor, untouched, writer(index));
      finding.kind = "unwritten";
      finding.message = "no dispatch writes " + describe(tensor, untouched);
      finding.hint = phrase(
          "Round the group counts up, and check the bounds tests. If these elements are meant to be zero, "
          R"(add {{"clear": "{}"}} before the dispatch.)",
          tensor.name);
      return finding;
    }
    return dependence(outcomes, index, "uninitialised", phrase("what {} held before", tensor.name),
                      phrase("A shader reads or adds to {0} before it is written. If your engine zeroes "
                             R"(it first, add {{"clear": "{0}"}} before the dispatch.)",
                             tensor.name));
  }

 private:
  Outcome run(const std::optional<Poison>& poison) {
    Outcome outcome;
    machine_.reset(slots_, poison);
    run_steps(program_.forward, poison, outcome);
    for (std::size_t index = 0; index < program_.tensors.size(); ++index) {
      const Tensor& tensor = program_.tensors[index];
      const bool updated = tensor.use == Use::slot && tensor.role == Role::buffer;
      if (tensor.use == Use::output || updated) outcome.results[index] = machine_.read(index);
    }
    machine_.set_upstream(upstream_);
    run_steps(program_.backward, poison, outcome);
    for (const std::size_t index : program_.all(Use::gradient)) {
      // A gradient that no step binds is for `tape` to report.
      if (writer(index) != nullptr) outcome.results[index] = machine_.read(index);
    }
    return outcome;
  }

  void run_steps(std::span<const Step> steps, const std::optional<Poison>& poison, Outcome& outcome) {
    for (const Step& step : steps) {
      machine_.run(step);
      if (!poison || !poison->in_guards || outcome.stray_step != nullptr) continue;
      const std::optional<BoundTensor> bound = step.writes(poison->tensor);
      if (!bound) continue;
      const Words guards = machine_.read_guards(poison->tensor);
      for (std::size_t word = 0; word < guards.size(); ++word) {
        if (guards[word] == poison->word) continue;
        outcome.strays.insert(aimed_position(word, program_.tensors[poison->tensor].bytes(), bound->array));
        outcome.stray_step = &step;
      }
    }
  }

  Words poison_words(std::size_t index) const {
    const Tensor& tensor = program_.tensors[index];
    return tensor.encode(tensor.element == Element::float32 ? float_poisons : integer_poisons);
  }

  std::vector<Outcome> run_poisoned(std::size_t index, bool in_guards) {
    std::vector<Outcome> outcomes;
    for (const std::uint32_t word : poison_words(index))
      outcomes.push_back(run(Poison{index, in_guards, word}));
    return outcomes;
  }

  const Step* writer(std::size_t index) const {
    return last_writer(program_.tensors[index].use == Use::gradient ? program_.backward : program_.forward,
                       index);
  }

  /// The elements of a result that poison changed.
  Positions moved(std::size_t index, const std::vector<Outcome>& outcomes) const {
    const Tensor& tensor = program_.tensors[index];
    const Words& clean = clean_.results.at(index);
    Positions positions;
    for (const Outcome& outcome : outcomes) {
      const Words& poisoned = outcome.results.at(index);
      for (std::size_t i = 0; i < clean.size(); ++i) {
        if (distance(tensor.decode(clean[i]), tensor.decode(poisoned[i])) > noise_.at(index))
          positions.insert(i);
      }
    }
    return positions;
  }

  /// The elements of a result that still hold each poison.
  Positions unwritten(std::size_t index, const std::vector<Outcome>& outcomes) const {
    Positions positions;
    if (!clean_.results.contains(index)) return positions;
    const Words poisons = poison_words(index);
    for (std::int64_t i = 0; i < program_.tensors[index].size(); ++i) {
      const auto kept = [&](const Outcome& outcome, std::uint32_t word) {
        return outcome.results.at(index)[i] == word;
      };
      if (std::ranges::equal(outcomes, poisons, kept)) positions.insert(i);
    }
    return positions;
  }

  std::optional<Finding> stray_writes(std::size_t index, const std::vector<Outcome>& outcomes) const {
    const Outcome& widest =
        *std::ranges::max_element(outcomes, {}, [](auto& one) { return one.strays.size(); });
    if (widest.strays.empty()) return std::nullopt;
    const Tensor& tensor = program_.tensors[index];
    std::vector<std::string> sides;
    const auto add_side = [&](std::string_view side, auto first, auto end) {
      if (first == end) return;
      const std::int64_t last = *std::prev(end);
      const bool far = *first <= -exact_positions || last >= tensor.size() + exact_positions;
      sides.push_back(
          phrase("{} ({}{})", side,
                 *first == last ? phrase("position {}", last) : phrase("positions {} to {}", *first, last),
                 far ? ", or further" : ""));
    };
    add_side("before the start", widest.strays.begin(), widest.strays.lower_bound(0));
    add_side("past the end", widest.strays.lower_bound(0), widest.strays.end());
    return Finding{.tensor = tensor.name,
                   .kind = "out_of_bounds",
                   .message = phrase("a shader writes outside the {} elements of {}: {}", tensor.size(),
                                     tensor.name, listing(sides)),
                   .hint =
                       "Test the index before storing. The last group, or the last vector, usually reaches "
                       "past the end of a tensor.",
                   .stage = widest.stray_step->name,
                   .shape = tensor.shape};
  }

  /// Names the poisoned tensor itself if it moved, and else the first result that did.
  std::optional<Finding> dependence(const std::vector<Outcome>& outcomes, std::size_t poisoned,
                                    const std::string& kind, const std::string& cause,
                                    const std::string& hint) const {
    std::vector<std::size_t> order;
    for (const auto& [index, words] : clean_.results) {
      order.insert(index == poisoned ? order.begin() : order.end(), index);
    }
    for (const std::size_t index : order) {
      const Positions positions = moved(index, outcomes);
      if (positions.empty()) continue;
      Finding finding = finding_at(program_.tensors[index], positions, writer(index));
      finding.kind = kind;
      finding.message = phrase("{} changes {}", cause, describe(program_.tensors[index], positions));
      finding.hint = hint;
      return finding;
    }
    return std::nullopt;
  }

  const Program& program_;
  std::span<const Words> slots_;
  std::span<const Values> upstream_;
  Machine machine_;
  Outcome clean_;
  std::map<std::size_t, double> noise_;
};

}  // namespace

std::vector<Finding> audit(const Program& program, std::span<const Words> slots,
                           std::span<const Values> upstream) {
  Auditor auditor(program, slots, upstream);
  std::vector<Finding> findings;
  for (std::size_t index = 0; index < program.tensors.size(); ++index) {
    if (auto finding = auditor.check_guards(index)) findings.push_back(std::move(*finding));
    const Use use = program.tensors[index].use;
    if (use == Use::slot || use == Use::upstream) continue;
    if (auto finding = auditor.check_contents(index)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace gradgate::shader
