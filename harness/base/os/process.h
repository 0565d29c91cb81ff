// One worker process, seen from the command.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/base/os/channel.h"
#include "harness/base/os/descriptor.h"

namespace gradgate {

/// Runs the command in place of this process. Throws if it cannot be started.
[[noreturn]] void replace_process(std::vector<std::string> command, std::vector<std::string> environment);

/// Spawned, never forked, as the leader of a process group of its own.
/// Nothing in that group, and no descendant of the process, outlives this object.
class Process {
 public:
  /// `environment` is the whole of it, as NAME=VALUE. Throws if the program cannot be started.
  Process(std::vector<std::string> command, std::vector<std::string> environment, bool echo_output);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Sends a request, and forgets what was printed before it.
  void send(const std::string& line);
  /// Tells the worker that no more requests will come.
  void dismiss();

  /// Waits until one of them replies or prints, and takes that in.
  static void listen(std::span<Process* const> processes, std::chrono::milliseconds patience);

  std::optional<std::string> take_reply() { return replies_.take(); }
  /// How it ended, such as "was killed by SIGSEGV (Segmentation fault)"; empty while it runs.
  std::optional<std::string> ending() const;
  /// The most resident memory that it has held.
  std::uint64_t peak_bytes() const;
  /// The end of what was printed to stdout or stderr since the latest request, as it was printed.
  std::string output_tail();

 private:
  /// Reads only what is there now, so a layer that prints for ever cannot hold the command.
  void read_output();

  int id_ = 0;
  Descriptor socket_;
  Descriptor output_;
  bool echo_output_;
  bool socket_ended_ = false;
  LineBuffer replies_;
  std::string tail_;
};

}  // namespace gradgate
