// A layer of a C plugin, as a Subject.
#pragma once

#include <gradgate/c.h>

#include <memory>

#include "harness/subject/case.h"

namespace gradgate::c {

/// `callbacks` has every required one. Throws Unsupported if float64 is asked for and the layer has none.
std::unique_ptr<Subject> make_subject(const GradgateCase& callbacks, const Declarations& declared,
                                      const Build& build);

}  // namespace gradgate::c
