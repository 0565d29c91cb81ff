// A torch::optim optimiser, as a Trainer.
#pragma once

#include <gradgate/detail/description.h>

#include <memory>

#include "harness/subject/subject.h"

namespace gradgate::libtorch {

/// Null unless the description comes from gradgate::optimizer.
std::unique_ptr<Subject> trainer_for(const detail::Description& description, c10::Device device);

}  // namespace gradgate::libtorch
