#include "harness/base/os/interrupt.h"

#include <csignal>

namespace gradgate {
namespace {

volatile std::sig_atomic_t received = 0;

void note(int signal) { received = signal; }

}  // namespace

void defer_interrupts() {
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Started under nohup.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it is inherited as ignored, a worker's end cannot be seen.
}

void throw_if_interrupted() {
  if (received != 0) throw Interrupted{received};
}

}  // namespace gradgate
