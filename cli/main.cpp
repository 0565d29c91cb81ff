#include <exception>

#include "cli/commands.h"
#include "cli/conclusion.h"
#include "cli/options/arguments.h"
#include "cli/pool/parts.h"
#include "cli/ranks.h"
#include "cli/scaffold.h"
#include "cli/terminal.h"
#include "harness/base/os/interrupt.h"

namespace gradgate {
namespace {

int dispatch(Invocation invocation) {
  prepare_parts(invocation.settings);
  switch (invocation.command) {
    case Command::check:
      return run_check_as_rank(invocation.settings);
    case Command::list:
      return run_list(invocation.settings);
    case Command::engines:
      return run_engines(invocation.settings);
    case Command::merge:
      return run_merge(invocation.operands, invocation.settings);
    case Command::scaffold:
      return run_scaffold(invocation.operands, invocation.settings.workers);
  }
  return exit_cannot_run;
}

}  // namespace
}  // namespace gradgate

int main(int count, char** arguments) {
  try {
    const auto invocation = gradgate::parse_arguments(count, arguments);
    const int code = invocation ? gradgate::dispatch(*invocation) : gradgate::exit_verified;
    if (gradgate::print_failure().empty()) return code;
    gradgate::log_error("cannot write to stdout: " + gradgate::print_failure());
    return gradgate::exit_cannot_run;
  } catch (const gradgate::Interrupted& interruption) {
    gradgate::log_error("interrupted; the run is incomplete");
    return interruption.exit_code();
  } catch (const std::exception& error) {
    gradgate::log_error(error.what());
    return gradgate::exit_cannot_run;
  }
}
