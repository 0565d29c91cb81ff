// A program on the Vulkan device, as a Subject.
#pragma once

#include <memory>

#include "adapters/shader/program.h"

namespace gradgate::shader {

std::unique_ptr<Subject> make_subject(std::shared_ptr<const Program> program, const Build& build);

}  // namespace gradgate::shader
