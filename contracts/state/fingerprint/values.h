// The values that a fingerprint is taken at. They are drawn by name, so they stay the same when a refactor
// creates the tensors in another order or draws more random numbers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/base/fingerprint.h"
#include "harness/state/form.h"
#include "harness/state/rig.h"

namespace gradgate::fingerprints {

/// An instance after its first forward, and the values of its slots before it, where they had any.
struct Instance {
  Instance(const Trial& trial, Twin twin);

  Rig rig;
  std::vector<SnapshotPtr> initial;
};

enum class Draw {
  kept,         ///< A table, a mask or positions, as the case built them.
  weight,       ///< Of either sign, scaled by its fan-in.
  either_sign,  ///< Within (-1, 1).
  positive,     ///< Within (0, 1).
  statistic,    ///< A random buffer. It is positive, because it may be a variance.
  in_domain,    ///< Within [low, high], one of which may be infinite.
  in_form,      ///< Symmetric or triangular, with a dominant diagonal.
  two_valued,   ///< A random mask becomes a chequerboard of 0 and `high`.
  index,        ///< A whole number from 1 to `high`.
  permutation,  ///< Along the last axis.
};

/// How one slot gets its values.
struct Recipe {
  std::string name;  ///< Of a tied tensor, the first name in the alphabet.
  Draw draw = Draw::kept;
  double low = 0;
  double high = 0;
  Form form = Form::none;
  bool may_grow = true;  ///< False for an input that may have to stay within [-1, 1].
  bool random = false;   ///< Another seed, or another order of draws, may give it other values.
  std::string draws;     ///< A digest of the random values as built.
  InitialValues initial;
};

/// One for each slot of `own`. `other` comes from another seed.
std::vector<Recipe> recipes_for(const Instance& own, const Instance& other);

struct Setting {
  double scale = 1;
  bool positive = false;  ///< Draw only positive numbers, for a layer that is undefined elsewhere.
  bool as_built = false;
};

SnapshotPtr values_at(const Setting& setting, const Instance& instance, std::size_t slot,
                      const Recipe& recipe);

/// Equal for two runs whose values at this setting may be compared.
Key digest_of(const Setting& setting, const std::vector<Recipe>& recipes);

}  // namespace gradgate::fingerprints
