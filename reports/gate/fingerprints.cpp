#include "reports/gate/fingerprints.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "harness/base/fingerprint.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/verdict/table.h"
#include "reports/findings.h"

namespace gradgate {
namespace {

constexpr double tolerances_to_fail = 10;
constexpr const char* if_meant = "if the change is meant, accept it with --accept";

template <class Item>
const Item* named(const std::vector<Item>& items, const std::string& name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

std::string where(const std::string& probe) {
  const std::map<std::string, std::string> places{{"eval", "at drawn values"},
                                                  {"small", "at values 64 times smaller than usual"},
                                                  {"large", "at values 4 times larger than usual"},
                                                  {"positive", "at positive values"},
                                                  {"train", "in train mode"},
                                                  {"trained", "in eval mode after one training step"}};
  return places.contains(probe) ? places.at(probe) : probe;
}

bool is_gradient(const std::string& result) {
  return result == fingerprints::parameter_gradients || result == fingerprints::input_gradients;
}

bool is_output(const std::string& result) { return !is_gradient(result) && result != fingerprints::buffers; }

/// How far one result of a probe is from the baseline's.
struct Departure {
  std::string probe;
  std::string result;
  double excess = 0;    ///< In tolerances.
  double relative = 0;  ///< To the norm. NaN if only one side is a number.
};

/// Compares the fingerprints of one example at one point.
class Comparison {
 public:
  Comparison(const Fingerprint& now, const Fingerprint& before) : now_(now), before_(before) {
    compare_tensors();
    for (const ProbeRecord& earlier : before.probes) compare_probe(earlier);
    if (!renamed_.empty()) report_renaming();
    if (!reshaped_) report_departures();
  }

  std::vector<Finding> findings;
  std::vector<std::string> lost;  ///< The probes that the layer now refuses.
  std::size_t compared = 0;       ///< Probes.
  double resolution = INFINITY;   ///< Of the outputs, at their sharpest probe.

 private:
  void report(const TensorRecord& tensor, Kind kind, std::string message, std::string hint = if_meant) {
    findings.push_back({.tensor = tensor.name,
                        .kind = kind,
                        .message = std::move(message),
                        .hint = std::move(hint),
                        .shape = tensor.shape});
  }

  void compare_tensor(const TensorRecord& is, const TensorRecord& was) {
    const auto role = [](const TensorRecord& tensor) {
      return tensor.role == "parameter" ? "trainable" : tensor.role;
    };
    if (is.shape != was.shape) {
      reshaped_ = true;
      report(is, kinds::signature, "its shape was " + to_string(was.shape));
    } else if (is.role != was.role || is.dtype != was.dtype) {
      const bool same_role = is.role == was.role;
      report(is, kinds::signature,
             phrase("it was {}, and is now {}", same_role ? was.dtype : role(was),
                    same_role ? is.dtype : role(is)));
    } else if (is.initial && was.initial && differ(*is.initial, *was.initial)) {
      const std::string figures[]{
          phrase("mean {:.3g} and spread {:.3g}", is.initial->mean, is.initial->spread),
          phrase("mean {:.3g} and spread {:.3g}", was.initial->mean, was.initial->spread)};
      report(is, kinds::initial_values,
             figures[0] == figures[1]
                 ? "its initial values are others, with the same mean and spread"
                 : phrase("its initial values have {}, and had {}", figures[0], figures[1]));
      reinitialised_ = true;
    }
  }

  void compare_tensors() {
    std::vector<const TensorRecord*> added;
    for (const TensorRecord& tensor : now_.tensors) {
      if (named(before_.tensors, tensor.name) == nullptr) added.push_back(&tensor);
    }
    for (const TensorRecord& was : before_.tensors) {
      const auto successor = std::ranges::find_if(added, [&](const TensorRecord* is) {
        return is->role == was.role && is->shape == was.shape && is->dtype == was.dtype;
      });
      if (const TensorRecord* is = named(now_.tensors, was.name)) {
        compare_tensor(*is, was);
      } else if (successor != added.end()) {
        renamed_.emplace_back(*successor, &was);
        added.erase(successor);
      } else {
        reshaped_ = true;
        report(was, kinds::signature, phrase("the baseline has this {}, and it is gone", noun(was)));
      }
    }
    for (const TensorRecord* tensor : added)
      report(*tensor, kinds::signature, phrase("this {} is new since the baseline", noun(*tensor)));
  }

  static std::string noun(const TensorRecord& tensor) {
    return tensor.role == "frozen" || tensor.role == "tied" ? tensor.role + " parameter" : tensor.role;
  }

  /// Nothing if neither side is a number. A result that is left out is zero.
  std::optional<Departure> departure(const Projection* is, const Projection* was) const {
    const Projection zero{.values = {0, 0}};
    const Projection& one = is != nullptr ? *is : zero;
    const Projection& other = was != nullptr ? *was : zero;
    const bool same_precision = now_.precision == before_.precision;
    Departure found{.result = is != nullptr ? one.name : other.name};
    if (const int numbers = std::isfinite(one.values[0]) + std::isfinite(other.values[0]); numbers < 2) {
      // Another type overflows at other values.
      if (numbers == 0 || !same_precision) return std::nullopt;
      found.excess = INFINITY;
      found.relative = NAN;
      return found;
    }
    double apart = 0;
    for (std::size_t i = 0; i < std::min(one.values.size(), other.values.size()); ++i)
      apart = std::max(apart, std::abs(one.values[i] - other.values[i]));
    const double tolerance =
        same_precision && other.tolerance > 0 ? other.tolerance : std::max(one.tolerance, other.tolerance);
    found.excess = apart == 0 ? 0 : apart / tolerance;
    found.relative = apart == 0 ? 0 : apart / std::max(one.norm, other.norm);
    return found;
  }

  void compare_probe(const ProbeRecord& was) {
    const ProbeRecord* const is = named(now_.probes, was.name);
    if (is == nullptr) return lost.push_back(where(was.name));
    // Values are drawn by name, so after a renaming only the outputs as built can be compared.
    if (renamed_.empty() ? is->values != was.values : was.name != fingerprints::as_built) return;
    std::vector<std::pair<const Projection*, const Projection*>> pairs;
    pairs.reserve(was.results.size());
    for (const Projection& result : was.results) pairs.emplace_back(named(is->results, result.name), &result);
    for (const Projection& result : is->results) {
      if (named(was.results, result.name) == nullptr) pairs.emplace_back(&result, nullptr);
    }
    bool measured = false;
    for (const auto& [present, earlier] : pairs) {
      std::optional<Departure> found = departure(present, earlier);
      if (!found || (!renamed_.empty() && !is_output(found->result))) continue;
      measured = true;
      found->probe = was.name;
      if (found->excess > 1) departures_.push_back(*found);
      if (present != nullptr && earlier != nullptr && is_output(found->result) && earlier->norm > 0)
        resolution = std::min(resolution, std::max(present->tolerance, earlier->tolerance) / earlier->norm);
    }
    compared += measured ? 1 : 0;
  }

  void report_renaming() {
    const bool only_names = compared > 0 && departures_.empty() && findings.empty();
    for (const auto& [is, was] : renamed_) {
      report(*is, kinds::signature,
             phrase("it was named {}. {}", was->name,
                    only_names
                        ? "Only the name changed: the outputs as built are the same"
                        : "Whether the layer computes the same could not be told, because values are drawn "
                          "by name"),
             phrase("{}{}", is->initial ? "checkpoints with the old name no longer load; " : "", if_meant));
    }
    departures_.clear();
  }

  /// The places that differ clearly, or failing that faintly.
  std::vector<std::string> departed(const std::vector<Projection>& now,
                                    const std::vector<Projection>& before) const {
    std::vector<std::string> names;
    if (now_.probes.empty() || before_.probes.empty() || now_.probes[0].values != before_.probes[0].values ||
        now_.probes[0].name != before_.probes[0].name)
      return names;
    for (const double least : {tolerances_to_fail, 1.0}) {
      for (const Projection& is : now) {
        const Projection* const was = named(before, is.name);
        if (was != nullptr && departure(&is, was).value_or(Departure()).excess > least)
          names.push_back(is.name);
      }
      if (!names.empty()) break;
    }
    return names;
  }

  /// Changed outputs change the rest too, so only the first kind of result that fails is reported.
  void report_departures() {
    if (reinitialised_)
      std::erase_if(departures_, [](const Departure& each) { return each.probe == fingerprints::as_built; });
    if (departures_.empty()) return;
    const Departure& found = *std::ranges::min_element(departures_, {}, [](const Departure& each) {
      return std::tuple(each.excess <= tolerances_to_fail, !is_output(each.result), is_gradient(each.result));
    });
    const bool fails = found.excess > tolerances_to_fail;
    const bool in_first_probe = found.probe == before_.probes.front().name;
    Finding finding{.kind = fails ? kinds::changed : kinds::shifted, .hint = if_meant};
    if (std::isfinite(found.relative)) finding.error = found.relative;
    const std::string how = finding.error
                                ? phrase("by about {} of {} size", percent(std::min(found.relative, 2.0)),
                                         is_output(found.result) ? "its" : "their")
                                : "in being finite or not";
    if (is_output(found.result)) {
      finding.tensor = found.result;
      finding.message = phrase("it differs from the baseline's {}, {}", how, where(found.probe));
      const std::vector<std::string> stages = departed(now_.stages, before_.stages);
      if (in_first_probe && !stages.empty()) {
        finding.stage = stages.front();
        finding.hint = phrase(
            "{} is the first submodule whose result differs: look at it, and at the code that feeds it; {}",
            finding.stage, if_meant);
      }
    } else {
      finding.message = phrase("the {} differ from the baseline's {}, {}, though the outputs do not",
                               found.result, how, where(found.probe));
      const std::vector<std::string> tensors = departed(now_.gradients, before_.gradients);
      if (is_gradient(found.result) && in_first_probe && !tensors.empty()) {
        finding.tensor = tensors.front();
        if (tensors.size() > 1) finding.message += "; they are those of " + listed(tensors, 8);
      }
    }
    findings.push_back(std::move(finding));
  }

  const Fingerprint& now_;
  const Fingerprint& before_;
  std::vector<std::pair<const TensorRecord*, const TensorRecord*>> renamed_;
  std::vector<Departure> departures_;
  bool reshaped_ = false;
  bool reinitialised_ = false;
};

const Finding* counterpart(const Finding& note, const Result& result) {
  const auto found = std::ranges::find_if(result.findings, [&](const Finding& other) {
    return other.fingerprint && other.example.value_or(1) == note.example.value_or(1) &&
           other.point == note.point;
  });
  return found == result.findings.end() ? nullptr : &*found;
}

/// Such as "the fingerprint of example 2 at n=3".
std::string name_of(const Finding& note) {
  return "the fingerprint" + (note.example ? phrase(" of example {}", *note.example) : "") +
         (note.point.empty() ? "" : " at " + format_point(note.point));
}

}  // namespace

bool has_fingerprint(const Result& result) {
  return std::ranges::any_of(result.findings,
                             [](const Finding& each) { return each.fingerprint != nullptr; });
}

void forget_comparison(Result& result) {
  if (!has_fingerprint(result) || result.status == Status::error) return;
  std::erase_if(result.findings, [](const Finding& finding) { return !finding.fingerprint; });
  std::erase_if(result.not_measured, [](const NotMeasured& gap) { return gap.reason == "incomparable"; });
  decide(result, {.vacuous = fingerprints::only_recorded});
  result.resolution.reset();
}

void compare_fingerprints(Result& now, const Result& before, bool strict, const std::string& versions) {
  if (now.status == Status::error) return;
  std::vector<Finding> findings;
  std::size_t comparable = 0;
  std::size_t incomparable = 0;
  const auto leave_out = [&](std::string what, const char* why) {
    now.not_measured.push_back({std::move(what), "incomparable", why});
  };
  for (const Finding& earlier : before.findings) {
    if (!earlier.fingerprint) continue;
    const Finding* const note = counterpart(earlier, now);
    if (note == nullptr) {
      // Another seed, or --set, picks other points of a sweep.
      if (now.seed == before.seed && now.parameters == before.parameters)
        leave_out(name_of(earlier), "the case no longer has it");
      continue;
    }
    Comparison comparison(*note->fingerprint, *earlier.fingerprint);
    ++(comparison.compared > 0 ? comparable : incomparable);
    if (comparison.compared == 0 && comparison.findings.empty())
      leave_out(name_of(*note), "the case now gives other values to a tensor that cannot be drawn by name");
    for (const std::string& probe : comparison.lost)
      leave_out(name_of(*note) + " " + probe, "the layer no longer runs there");
    if (std::isfinite(comparison.resolution))
      now.resolution = std::max(now.resolution.value_or(0), comparison.resolution);
    for (Finding& finding : comparison.findings) {
      // One edit shows in every example, and at every point.
      if (std::ranges::any_of(findings, [&](const Finding& known) {
            return known.kind == finding.kind && known.tensor == finding.tensor;
          }))
        continue;
      finding.example = note->example;
      finding.point = note->point;
      finding.hint += versions;
      findings.push_back(std::move(finding));
    }
  }
  if (comparable + incomparable == 0) return;
  add_findings(now, std::move(findings), strict);
  Outcome grounds{.verified = true};
  if (incomparable > 0) grounds.undecided = {Obstacle::incomparable};
  decide(now, grounds);
  if (now.status == Status::fail) now.resolution.reset();
}

bool same_fingerprints(const Result& now, const Result& before) {
  const auto count = [](const Result& result) {
    return std::ranges::count_if(result.findings,
                                 [](const Finding& each) { return each.fingerprint != nullptr; });
  };
  return count(now) > 0 && count(now) == count(before) &&
         std::ranges::all_of(now.findings, [&](const Finding& note) {
           if (!note.fingerprint) return true;
           const Finding* const earlier = counterpart(note, before);
           if (earlier == nullptr) return false;
           const auto alike = [](const ProbeRecord& one, const ProbeRecord& other) {
             return one.name == other.name && one.values == other.values;
           };
           return std::ranges::equal(note.fingerprint->probes, earlier->fingerprint->probes, alike) &&
                  Comparison(*note.fingerprint, *earlier->fingerprint).findings.empty();
         });
}

}  // namespace gradgate
