#include "contracts/support/registered_state.h"

#include <algorithm>
#include <cmath>
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

std::optional<Finding> compare_values(const Slot& slot, const Snapshot& expected, const Snapshot& found,
                                      const std::string& copy_is) {
  const std::optional<std::int64_t> position = expected.first_difference(found);
  if (!position) return std::nullopt;
  const Shape index = unravel(*position, slot.shape);
  Finding finding = about(slot, kinds::differs,
                          phrase("{} holds {:.7g} at {} instead of {:.7g}", copy_is, found.at(*position),
                                 to_string(index), expected.at(*position)));
  finding.index = index;
  return finding;
}

std::vector<HiddenTensor> hidden_tensors(Rig& rig) {
  HiddenState* state = rig.subject().hidden_state();
  return state == nullptr ? std::vector<HiddenTensor>() : state->hidden_tensors();
}

}  // namespace

std::vector<Finding> compare_registered(const Rig& original, const Rig& copy, const std::string& copy_is) {
  std::vector<Finding> findings;
  std::vector<std::string> known;
  for (std::size_t i = 0; i < original.slots().size(); ++i) {
    const Slot& slot = original.slots()[i];
    if (slot.is_input()) continue;
    known.push_back(slot.name);
    known.insert(known.end(), slot.aliases.begin(), slot.aliases.end());
    const auto twin = copy.find(slot.name);
    if (!twin) {
      findings.push_back(about(slot, kinds::missing, copy_is + " has no tensor of this name"));
    } else if (const Shape& shape = copy.slots()[*twin].shape; shape != slot.shape) {
      findings.push_back(
          about(slot, kinds::shape, phrase("in {} it has shape {}", copy_is, to_string(shape))));
    } else if (auto finding = compare_values(slot, *original.point(i), *copy.point(*twin), copy_is)) {
      findings.push_back(std::move(*finding));
    }
  }
  for (const Slot& slot : copy.slots()) {
    if (slot.is_input() || std::ranges::count(known, slot.name) > 0) continue;
    findings.push_back(about(slot, kinds::extra, "only " + copy_is + " has this tensor"));
  }
  return findings;
}

std::vector<HiddenTensor> differing_hidden_tensors(Rig& one, Rig& other) {
  std::vector<HiddenTensor> ours = hidden_tensors(one);
  const std::vector<HiddenTensor> theirs = hidden_tensors(other);
  std::erase_if(ours, [&](const HiddenTensor& tensor) {
    return std::ranges::any_of(theirs, [&](const HiddenTensor& twin) {
      return twin.name == tensor.name && twin.shape == tensor.shape &&
             !tensor.values->first_difference(*twin.values);
    });
  });
  return ours;
}

std::vector<Finding> blame_unregistered(Rig& original, Rig& copy, const Difference& difference,
                                        const std::string& lead) {
  const std::string how = original.trial().how_to("register");
  const std::string hint =
      original.trial().stale || original.trial().throws_when_warm
          ? "the layer keeps state from one forward to the next, such as a stale cache, which is the likely "
            "cause; see the contracts cache and purity"
          : "every registered tensor is equal, so the difference lies in unregistered state" +
                (how.empty() ? "" : "; " + how);
  std::vector<Finding> findings;
  for (const HiddenTensor& tensor : differing_hidden_tensors(original, copy)) {
    findings.push_back(
        {.tensor = tensor.name,
         .kind = kinds::unregistered,
         .message = phrase("this tensor is not registered, and {}: {}", lead, difference.description),
         .hint = hint,
         .shape = tensor.shape});
  }
  if (findings.empty()) findings.push_back(about(difference, kinds::unregistered, lead, hint));
  return findings;
}

}  // namespace gradgate
