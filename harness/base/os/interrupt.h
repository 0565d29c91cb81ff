// Ctrl-C and its kin, turned into an exception at a moment when the command can still tidy up.
#pragma once

namespace gradgate {

/// Not a std::exception, so that no handler of errors takes it for one.
struct Interrupted {
  int signal = 0;
  /// As a shell reports a death by signal.
  int exit_code() const { return 128 + signal; }
};

/// From now on SIGINT, SIGTERM and SIGHUP are only noted, and a closed stdout does not end the command.
void defer_interrupts();
void throw_if_interrupted();

}  // namespace gradgate
