// A torch::optim optimiser, as a Trainer.
#pragma once

#include <gradgate/detail/description.h>

#include <memory>

#include "harness/subject/subject.h"

namespace gradgate::libtorch {

/// Whether it comes from gradgate::optimizer.
bool is_optimizer(const detail::Description& description);

/// Null unless it does.
std::unique_ptr<Subject> trainer_for(const detail::Description& description, c10::Device device);

}  // namespace gradgate::libtorch
