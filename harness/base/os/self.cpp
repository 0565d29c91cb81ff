#include "harness/base/os/self.h"

#include <malloc.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace gradgate {

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

int own_process_id() { return getpid(); }

void release_free_memory() { malloc_trim(0); }

std::map<std::string, std::string> own_environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) variables[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return variables;
}

bool is_a_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

std::string machine_name() {
  utsname system{};
  uname(&system);
  return system.machine;
}

void end_process_after(unsigned seconds) { alarm(seconds); }

void restart(char** arguments) { execv(own_program().c_str(), arguments); }

}  // namespace gradgate
