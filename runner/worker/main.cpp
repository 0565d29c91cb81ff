#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/base/text.h"
#include "runner/worker/load.h"
#include "runner/worker/sanitize.h"
#include "runner/worker/serve.h"

namespace {

int scaffold(const std::vector<std::string>& files) try {
  return std::fputs(gradgate::manifest_for(files).c_str(), stdout) < 0 ? 2 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gradgate: %s\n", gradgate::printable(error.what()).c_str());
  return 2;
}

}  // namespace

int main(int count, char** arguments) {
  if (count > 2 && std::string_view(arguments[1]) == "scaffold")
    return scaffold({arguments + 2, arguments + count});
  gradgate::restart_under_sanitizer(arguments);
  return gradgate::serve(
      {.load = [](const std::string& target) { return gradgate::load_native(target, {}); }});
}
