#include "contracts/support/registered_state.h"

#include <algorithm>
#include <cmath>
#include "core/phrase.h"

namespace gradgate {
namespace {

bool same_number(double left, double right) {
  return left == right || (std::isnan(left) && std::isnan(right));
}

std::optional<Finding> compare_values(const Slot& slot, const Values& expected, const Values& found,
                                      const std::string& copy_is) {
  const auto [want, have] = std::ranges::mismatch(expected, found, same_number);
  if (want == expected.end()) return std::nullopt;
  const Shape index = unravel(want - expected.begin(), slot.shape);
  Finding finding =
      about(slot, Severity::failure, "differs",
            phrase("{} holds {:.7g} at {} instead of {:.7g}", copy_is, *have, to_string(index), *want));
  finding.index = index;
  return finding;
}

std::vector<HiddenTensor> hidden_tensors(Rig& rig) {
  HiddenState* state = rig.subject().hidden_state();
  return state == nullptr ? std::vector<HiddenTensor>() : state->hidden_tensors();
}

}  // namespace

bool same_numbers(const Values& original, const Values& copy) {
  return std::ranges::equal(original, copy, same_number);
}

std::vector<Finding> compare_registries(const Rig& original, const Rig& copy, const std::string& copy_is) {
  std::vector<Finding> findings;
  std::vector<std::string> known;
  for (std::size_t i = 0; i < original.slots().size(); ++i) {
    const Slot& slot = original.slots()[i];
    if (slot.is_input()) continue;
    known.push_back(slot.name);
    known.insert(known.end(), slot.aliases.begin(), slot.aliases.end());
    const auto twin = copy.find(slot.name);
    if (!twin) {
      findings.push_back(about(slot, Severity::failure, "missing", copy_is + " has no tensor of this name"));
    } else if (const Shape& shape = copy.slots()[*twin].shape; shape != slot.shape) {
      findings.push_back(about(slot, Severity::failure, "shape",
                               phrase("in {} it has shape {}", copy_is, to_string(shape))));
    } else if (auto finding = compare_values(slot, original.values(i), copy.values(*twin), copy_is)) {
      findings.push_back(std::move(*finding));
    }
  }
  for (const Slot& slot : copy.slots()) {
    if (slot.is_input() || std::ranges::count(known, slot.name) > 0) continue;
    findings.push_back(about(slot, Severity::failure, "extra", "only " + copy_is + " has this tensor"));
  }
  return findings;
}

std::vector<HiddenTensor> differing_hidden_tensors(Rig& one, Rig& other) {
  std::vector<HiddenTensor> ours = hidden_tensors(one);
  const std::vector<HiddenTensor> theirs = hidden_tensors(other);
  std::erase_if(ours, [&](const HiddenTensor& tensor) {
    return std::ranges::any_of(theirs, [&](const HiddenTensor& twin) {
      return twin.name == tensor.name && same_numbers(tensor.values, twin.values);
    });
  });
  return ours;
}

std::vector<Finding> blame_unregistered(Rig& original, Rig& copy, const Difference& difference,
                                        const std::string& lead) {
  const std::string how = original.trial().how_to("register");
  const std::string hint = "every registered tensor is equal, so the difference lies in unregistered state" +
                           (how.empty() ? "" : "; " + how);
  std::vector<Finding> findings;
  for (const HiddenTensor& tensor : differing_hidden_tensors(original, copy)) {
    findings.push_back(
        {.tensor = tensor.name,
         .kind = "unregistered",
         .message = phrase("this tensor is not registered, and {}: {}", lead, difference.description),
         .hint = hint,
         .shape = tensor.shape});
  }
  if (findings.empty()) findings.push_back(about(difference, "unregistered", lead, hint));
  return findings;
}

}  // namespace gradgate
