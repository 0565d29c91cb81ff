// Recognises a straight-through estimator in the dataflow of a forward.
//
// The idiom is `a + (b - a).detach()` or `b + a - a.detach()`, in any order, where `b` is flat in `a`.
// python/gradgate/_adapter/estimators.py has the same rule.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace gradgate::libtorch {

/// One value that the forward computed.
struct Computed {
  std::int64_t size = 0;
  bool stepped = false;  ///< A rounding, a comparison, a lookup or a draw lies somewhere behind it.
  std::vector<const Computed*> parents;                ///< Those that it follows smoothly.
  std::vector<std::pair<int, const Computed*>> terms;  ///< If it is a sum, with their signs.
  std::optional<std::size_t> cut;                      ///< The number of the cut that made it from its term.
};

/// The cuts to hold if this sum is a straight-through estimator; else none.
std::set<std::size_t> estimator_cuts(const Computed& total);

}  // namespace gradgate::libtorch
