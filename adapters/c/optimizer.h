// An optimiser of a C plugin, as a Trainer.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "adapters/c/subject.h"
#include "harness/subject/trainer.h"

namespace gradgate::c {

/// What is wrong with a case that has `update`; empty if nothing is.
std::string why_no_optimizer(const GradgateCase& listed);

using StartRun = std::function<std::unique_ptr<TrainingRun>(Setup)>;

/// `build` has a value for every setting.
std::unique_ptr<Trainer> make_trainer(Recipe recipe, Build build, StartRun start_reference);

}  // namespace gradgate::c
