// What runner/worker/load.cpp looks up by name, once a target needs this library.
#include <algorithm>
#include <iterator>

#include "adapters/c/cases.h"

extern "C" void gradgate_add_c_cases(void* library, const std::string& path,
                                     const gradgate::LoadTarget& load_reference,
                                     std::vector<gradgate::Case>& cases) {
  std::ranges::move(gradgate::c_plugin_cases(library, path, load_reference), std::back_inserter(cases));
}
