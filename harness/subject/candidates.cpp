#include "harness/subject/candidates.h"

#include <algorithm>
#include <stdexcept>

#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {

std::vector<Case> load_candidates(const ReferenceTarget& reference, const LoadTarget& load) {
  std::vector<Case> cases = load(reference.target);
  const auto is_other = [&](const Case& one) {
    // A Python case is called STEM:function, and the stem is plain from the target.
    return one.name != reference.case_name && !one.name.ends_with(":" + reference.case_name);
  };
  if (!reference.case_name.empty()) std::erase_if(cases, is_other);
  if (cases.empty()) {
    throw std::runtime_error(phrase("{} has no case{}", reference.target,
                                    reference.case_name.empty() ? "" : " \"" + reference.case_name + "\""));
  }
  for (const Case& one : cases) {
    if (reference.engine.empty() || std::ranges::count(one.framework->engines, reference.engine) > 0)
      continue;
    throw std::runtime_error(phrase("{} has no engine {}; it has {}", reference.target,
                                    in_quotes(reference.engine), listed(one.framework->engines)));
  }
  return cases;
}

}  // namespace gradgate
