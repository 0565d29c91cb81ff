#include "runner/worker/sanitize.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <utility>

#include "harness/base/os/channel.h"
#include "harness/base/os/self.h"
#include "harness/base/text.h"
#include "runner/worker/protocol.h"

namespace gradgate {
namespace {

bool asked_for() { return std::getenv("GRADGATE_SANITIZE") != nullptr; }
bool runtime_is_loaded() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

bool is_instrumented(const std::string& plugin) {
  // The table of dynamic symbols lies near the start, even of a very large library.
  std::string start(4 << 20, '\0');
  std::ifstream(plugin, std::ios::binary).read(start.data(), std::ssize(start));
  return start.find("__asan_version_mismatch_check") != std::string::npos;
}

/// The request stays in the socket, for the process that takes over.
std::string first_target() try {
  return request_from_line(peek_first_line()).target;
} catch (const std::exception&) {
  return "";
}

/// The one that the plugin links, as GCC's do, or else that of a compiler.
std::string find_runtime(const std::string& plugin) {
  // By way of variables, so that the shell reads no name as code.
  setenv("GRADGATE_PLUGIN", std::filesystem::absolute(plugin).c_str(), 1);
  setenv("GRADGATE_MACHINE", machine_name().c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor): the text is fixed.
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(R"sh(exec 2>/dev/null
      ldd "$GRADGATE_PLUGIN" | sed -n 's/.*asan.* => \(.*\) (0x.*/\1/p'
      for compiler in "${CC:-cc}" clang cc; do
        for name in "libclang_rt.asan-$GRADGATE_MACHINE.so" libclang_rt.asan.so; do $compiler -print-file-name="$name"; done
      done
      for compiler in "${CC:-cc}" cc gcc; do $compiler -print-file-name=libasan.so; done)sh",
                                                           "r"),
                                                     pclose);
  for (std::string line(4096, '\0');
       output && std::fgets(line.data(), std::ssize(line), output.get()) != nullptr;) {
    const std::filesystem::path file = line.substr(0, line.find('\n'));
    if (file.is_absolute() && std::filesystem::exists(file)) return file;
  }
  return "";
}

void prepend(const char* variable, const std::string& value) {
  const char* present = std::getenv(variable);
  setenv(variable, (present != nullptr ? value + ":" + present : value).c_str(), 1);
}

}  // namespace

void restart_under_sanitizer(char** arguments) {
  if (!asked_for() || runtime_is_loaded()) return;
  const std::string target = first_target();
  if (std::getenv("GRADGATE_PLUGIN") != nullptr || !is_instrumented(target)) return;
  const std::string runtime = find_runtime(target);
  if (runtime.empty()) return;
  prepend("LD_PRELOAD", runtime);
  prepend("ASAN_OPTIONS", "detect_leaks=0:print_legend=0:alloc_dealloc_mismatch=0");
  restart(arguments);
}

void require_matching_sanitizer(const std::string& plugin) {
  static bool first = true;
  // A reference, which is loaded later, need not be instrumented.
  const bool wanted = std::exchange(first, false) && asked_for();
  if (!is_instrumented(plugin)) {
    if (wanted)
      throw std::runtime_error("--sanitize needs a plugin built with -fsanitize=address, and " +
                               in_quotes(plugin) + " is not");
  } else if (!runtime_is_loaded()) {
    throw std::runtime_error(in_quotes(plugin) + " was built with AddressSanitizer" +
                             (asked_for()
                                  ? ", whose runtime was not found; set CC to the compiler that built it"
                                  : ", so check it with --sanitize"));
  }
}

}  // namespace gradgate
