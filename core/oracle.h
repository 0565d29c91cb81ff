// Another adapter's case, standing in for a program as its float64 reference.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "adapters/shader/program.h"

namespace gradgate::shader {

struct Reference {
  Case source;
  std::size_t example = 0;
};

/// The example of one of the cases whose tensors have the program's names and shapes.
/// Throws Unsupported, saying how each differs, if there is none, and std::invalid_argument if two cases fit.
Reference find_reference(const Program& program, std::span<const Case> candidates);

/// Shows the reference under the program's names and roles, holding the program's values.
std::unique_ptr<Subject> make_reference_subject(std::shared_ptr<const Program> program,
                                                const Reference& reference, const Build& build);

}  // namespace gradgate::shader
