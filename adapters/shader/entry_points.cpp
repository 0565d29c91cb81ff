// What runner/worker/load.cpp looks up by name, once a target needs this library.
#include <algorithm>
#include <iterator>

#include "adapters/shader/cases.h"
#include "adapters/shader/scaffold.h"

extern "C" void gradgate_add_manifest_cases(const std::string& path,
                                            const gradgate::LoadTarget& load_reference,
                                            std::vector<gradgate::Case>& cases) {
  std::ranges::move(gradgate::manifest_cases(path, load_reference), std::back_inserter(cases));
}

extern "C" void gradgate_scaffold_manifest(const std::vector<std::string>& shaders, std::string& manifest) {
  manifest = gradgate::scaffold_manifest(shaders);
}
