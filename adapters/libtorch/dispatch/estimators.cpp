#include "adapters/libtorch/dispatch/estimators.h"

#include <algorithm>

namespace gradgate::libtorch {
namespace {

constexpr int deepest_sum = 6;

using Nodes = std::vector<const Computed*>;

struct Term {
  const Computed* node;
  int sign = 1;
  bool cut_off = false;
  int depth = 0;
  bool last = true;  ///< Its own terms are not listed.
};

/// Each term at each level of a sum.
std::vector<Term> expanded(const Computed& total, const Computed* stop = nullptr) {
  std::vector<Term> terms{{&total}};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Term outer = terms[i];
    if (outer.depth == deepest_sum || outer.node == stop) continue;
    for (const auto& [sign, inner] : outer.node->terms) {
      terms[i].last = false;
      terms.push_back({inner, outer.sign * sign, outer.cut_off || outer.node->cut, outer.depth + 1});
    }
  }
  return terms;
}

/// Smaller values are passed over, so that a quantiser may take its scale from the data.
std::set<const Computed*> behind(Nodes pending, std::int64_t size) {
  std::set<const Computed*> found(pending.begin(), pending.end());
  while (!pending.empty()) {
    const Computed* next = pending.back();
    pending.pop_back();
    for (const Computed* parent : next->parents) {
      if (parent->size >= size && found.insert(parent).second) pending.push_back(parent);
    }
  }
  return found;
}

bool are_flat_in(const Nodes& others, const Computed& passed) {
  if (std::ranges::none_of(others, &Computed::stepped)) return false;
  const std::set<const Computed*> followed = behind(others, passed.size);
  return std::ranges::none_of(behind({&passed}, passed.size), [&](const Computed* source) {
    return source->size == passed.size && followed.contains(source);
  });
}

}  // namespace

std::set<std::size_t> estimator_cuts(const Computed& total) {
  const std::vector<Term> terms = expanded(total);
  for (const Term& passed : terms) {
    const auto cancels = [&](const Term& other) {
      return other.cut_off && other.node == passed.node && other.sign == -passed.sign;
    };
    if (passed.cut_off || std::ranges::none_of(terms, cancels)) continue;
    Nodes others;
    std::set<std::size_t> cuts;
    for (const Term& term : expanded(total, passed.node)) {
      if (term.node == passed.node) continue;
      if (term.last) others.push_back(term.node);
      if (term.node->cut) cuts.insert(*term.node->cut);
    }
    if (are_flat_in(others, *passed.node)) return cuts;
  }
  return {};
}

}  // namespace gradgate::libtorch
