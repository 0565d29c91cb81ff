#include "adapters/shader/run/audit.h"

#include <algorithm>
#include <iterator>

#include "adapters/shader/run/hazards.h"
#include "adapters/shader/run/subgroups.h"
#include "adapters/shader/spirv/guard.h"
#include "adapters/shader/text.h"
#include "harness/base/phrase.h"
#include "harness/subject/kinds.h"

namespace gradgate::shader {
namespace {

/// One forward and backward over poison.
struct Outcome {
  Results results;
  const Step* stray_step = nullptr;  ///< The first to change the poisoned guards.
  Positions strays;                  ///< Where it aimed.
};

Finding finding_at(const Tensor& tensor, const Positions& positions, const Step* step) {
  return {.tensor = tensor.name,
          .stage = step != nullptr ? step->name : "",
          .shape = tensor.shape,
          .index = unravel(*positions.begin(), tensor.shape)};
}

class Auditor {
 public:
  Auditor(const Program& program, std::span<const Bytes> slots, std::span<const Values> upstream)
      : program_(program), isolated_(program, slots, upstream) {}

  std::optional<Finding> check_guards(std::size_t index) {
    const std::vector<Outcome> outcomes = run_poisoned(index, true);
    if (auto finding = stray_writes(index, outcomes)) return finding;
    const std::string& name = program_.tensors[index].name;
    return dependence(outcomes, index, kinds::out_of_bounds_read, "memory outside " + name,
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
      finding.kind = kinds::unwritten;
      finding.message = "no dispatch writes " + describe(tensor, untouched);
      finding.hint = phrase(
          "Round the group counts up, and check the bounds tests. If these elements are meant to be zero, "
          R"(add {{"clear": "{}"}} before the dispatch.)",
          tensor.name);
      return finding;
    }
    return dependence(outcomes, index, kinds::uninitialised, phrase("what {} held before", tensor.name),
                      phrase("A shader reads or adds to {0} before it is written. If your engine zeroes "
                             R"(it first, add {{"clear": "{0}"}} before the dispatch.)",
                             tensor.name));
  }

  /// A read whose value is dropped harms nothing, so poison decides.
  std::optional<Finding> confirm(const Hazard& read) {
    std::vector<Outcome> outcomes;
    for (std::size_t which = 0; which < Element().poisons().size(); ++which) {
      outcomes.push_back({isolated_.run(std::nullopt, [&](Machine& machine, const Step& step) {
        machine.run(step,
                    &step == read.step ? std::optional(SharedPoison{read.variable, which}) : std::nullopt);
      })});
    }
    const auto effect = dependence(outcomes, std::nullopt, kinds::uninitialised, "that", "");
    if (!effect) return std::nullopt;
    Finding finding = read.finding;
    finding.message += "; " + effect->message;
    return finding;
  }

  IsolatedRun& isolated() { return isolated_; }

 private:
  std::vector<Outcome> run_poisoned(std::size_t index, bool in_guards) {
    std::vector<Outcome> outcomes;
    for (const double value : program_.tensors[index].element.poisons()) {
      const Poison poison{index, in_guards, value};
      Outcome& outcome = outcomes.emplace_back();
      outcome.results = isolated_.run(poison, [&](Machine& machine, const Step& step) {
        machine.run(step);
        const std::optional<BoundTensor> bound = step.writes(index);
        if (!in_guards || !bound || outcome.stray_step != nullptr) return;
        outcome.strays = machine.strays(*bound, value);
        if (!outcome.strays.empty()) outcome.stray_step = &step;
      });
    }
    return outcomes;
  }

  const Step* writer(std::size_t index) const {
    return last_writer(program_.tensors[index].use == Use::gradient ? program_.backward : program_.forward,
                       program_.home(index));
  }

  /// The elements of a result that poison changed.
  Positions moved(std::size_t index, const std::vector<Outcome>& outcomes) const {
    Positions positions;
    for (const Outcome& outcome : outcomes) positions.merge(isolated_.moved(index, outcome.results));
    return positions;
  }

  /// The elements of a result that still hold each poison.
  Positions unwritten(std::size_t index, const std::vector<Outcome>& outcomes) const {
    Positions positions;
    if (!isolated_.clean().contains(index)) return positions;
    const Element& element = program_.tensors[index].element;
    const Bytes poisons = element.encode(element.poisons());
    const auto at = [&](const Bytes& bytes, std::size_t i) {
      return std::span(bytes).subspan(i * element.bytes(), element.bytes());
    };
    for (std::int64_t i = 0; i < program_.tensors[index].size(); ++i) {
      bool kept = true;
      for (std::size_t run = 0; run < outcomes.size(); ++run)
        kept = kept && std::ranges::equal(at(outcomes[run].results.at(index), i), at(poisons, run));
      if (kept) positions.insert(i);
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
      const std::int64_t exact = exact_bytes / tensor.element.bytes();
      const bool far = *first <= -exact || last >= tensor.size() + exact;
      sides.push_back(
          phrase("{} ({}{})", side,
                 *first == last ? phrase("position {}", last) : phrase("positions {} to {}", *first, last),
                 far ? ", or further" : ""));
    };
    add_side("before the start", widest.strays.begin(), widest.strays.lower_bound(0));
    add_side("past the end", widest.strays.lower_bound(0), widest.strays.end());
    return Finding{.tensor = tensor.name,
                   .kind = kinds::out_of_bounds,
                   .message = phrase("a shader writes outside the {} elements of {}: {}", tensor.size(),
                                     tensor.name, listing(sides)),
                   .hint =
                       "Test the index before storing. The last group, or the last vector, usually reaches "
                       "past the end of a tensor.",
                   .stage = widest.stray_step->name,
                   .shape = tensor.shape};
  }

  /// Names the poisoned tensor itself if it moved, and else the first result that did.
  std::optional<Finding> dependence(const std::vector<Outcome>& outcomes, std::optional<std::size_t> poisoned,
                                    Kind kind, const std::string& cause, const std::string& hint) const {
    std::vector<std::size_t> order;
    for (const auto& [index, bytes] : isolated_.clean()) {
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
  IsolatedRun isolated_;
};

}  // namespace

std::vector<Finding> audit(const Program& program, std::span<const Bytes> slots,
                           std::span<const Values> upstream) {
  Auditor auditor(program, slots, upstream);
  std::vector<Finding> findings;
  const std::vector<Hazard> hazards = find_hazards(program, auditor.isolated());
  // The results of a race may differ from run to run, and poison would get the blame.
  const bool racy = std::ranges::count(hazards, Hazard::Kind::race, &Hazard::kind) > 0;
  const auto add = [&](std::optional<Finding> finding) {
    if (!finding || (racy && finding->kind != kinds::out_of_bounds && finding->kind != kinds::unwritten))
      return;
    findings.push_back(std::move(*finding));
  };
  for (const Hazard& hazard : hazards) {
    if (hazard.kind == Hazard::Kind::unwritten) {
      add(auditor.confirm(hazard));
    } else {
      findings.push_back(hazard.finding);
    }
  }
  for (std::size_t index = 0; index < program.tensors.size(); ++index) {
    const Tensor& tensor = program.tensors[index];
    if (tensor.alias) continue;
    add(auditor.check_guards(index));
    if (tensor.use != Use::slot && tensor.use != Use::upstream) add(auditor.check_contents(index));
  }
  if (auto warning = subgroup_dependence(program, slots, hazards)) findings.push_back(std::move(*warning));
  return findings;
}

}  // namespace gradgate::shader
