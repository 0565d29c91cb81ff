// A layer of a C plugin, as a Subject.
#pragma once

#include <gradgate/c.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "harness/subject/case.h"

namespace gradgate::c {

/// How often each operator ran on the host.
using Fallbacks = std::map<std::string, std::int64_t>;

/// A case on one of its plugin's engines.
struct Recipe {
  GradgateCase callbacks;  ///< Has every required one.
  Declarations declared;
  std::size_t engine = 0;
  std::shared_ptr<Fallbacks> fallbacks;  ///< Null if they are not counted.
};

/// Throws Unsupported if float64 is asked for and the layer has none.
std::unique_ptr<Subject> make_subject(const Recipe& recipe, const Build& build);

/// The case's reference_forward and reference_backward, as a subject whose inputs are all the slots of
/// `layer`, which make_subject made.
std::unique_ptr<Subject> reference_callbacks_of(Subject& layer);

}  // namespace gradgate::c
