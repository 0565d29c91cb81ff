#include "harness/subject/case.h"

#include <utility>

namespace gradgate {
namespace {

std::vector<Case>& registry() {
  // Never destroyed: the factories' code lives in plugins, which may be gone by then.
  static auto* const cases = new std::vector<Case>;
  return *cases;
}

}  // namespace

void register_case(Case added) { registry().push_back(std::move(added)); }

const std::vector<Case>& registered_cases() { return registry(); }

}  // namespace gradgate
