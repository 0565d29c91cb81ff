// The worker's side of the pipe to the gradgate command, shared by the C++ and Python workers.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate {

/// Thrown by a worker that cannot load a target's Python reference. The command then asks one that can.
struct NeedsPython : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What a kind of worker can load. Both throw with a message that names the target and the cause.
struct WorkerHost {
  std::function<std::vector<Case>(const std::string& target)> load;
  /// The layer classes that a package defines, named as by Subject::layer_classes. May be empty.
  std::function<std::vector<std::string>(const std::string& package)> layer_classes;

  // The rest may be empty too.

  /// Called before each request that follows one for another target. Returns false if the targets that this
  /// process has loaded would change what this one computes. It is asked again after the first load.
  std::function<bool(const std::string& target)> enter;
  /// Whether a file's text shows cases. Does not run it.
  std::function<bool(const std::string& file)> shows_cases;
  /// A sentence for each thing in the target that is named like a case and is not run.
  std::function<std::vector<std::string>(const std::string& target)> passed_over;
};

/// Answers the command's requests until it closes the pipe, and returns the process's exit code.
int serve(const WorkerHost& host);

}  // namespace gradgate
