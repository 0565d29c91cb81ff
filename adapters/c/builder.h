// Makes the subjects of one case of a plugin: on each of its engines, and as its reference.
#pragma once

#include <gradgate/c.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "adapters/authored/optimizer.h"
#include "adapters/c/declarations.h"
#include "adapters/c/engines.h"
#include "adapters/c/subject.h"
#include "harness/subject/oracle.h"

namespace gradgate::c {

class Builder {
 public:
  /// Calls `load` if the case names a reference in another target. Throws std::invalid_argument if it names
  /// an engine that is not among `engines`.
  Builder(const GradgateCase& callbacks, Declared declared, std::shared_ptr<Engines> engines,
          const LoadTarget& load);

  std::unique_ptr<Subject> build(Build build);

 private:
  std::size_t engine_of(const Build& build) const;
  Recipe recipe_for(std::size_t engine, const Build& build);
  bool lacks_backward(const Recipe& recipe, const Build& build);
  std::unique_ptr<Subject> oracle(const Build& build);
  std::unique_ptr<Subject> trainer(const Build& build);

  GradgateCase callbacks_;
  Declared declared_;
  std::shared_ptr<Engines> engines_;
  std::optional<Reference> reference_;
  std::optional<OptimizerReference> optimizer_reference_;
  /// It is the reference of the others if the case has no other, and makes the float64 builds.
  std::size_t reference_engine_ = 0;
  /// The one under test. A reference takes its shapes and values from there, since another engine may not
  /// support the case.
  std::size_t latest_engine_ = 0;
  std::map<std::tuple<std::size_t, bool, Parameters>, bool> lacks_backward_;
};

}  // namespace gradgate::c
