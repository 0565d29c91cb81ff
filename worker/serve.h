// The worker's side of the pipe to the gradgate command, shared by the C++ and Python workers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/case.h"

namespace gradgate {

/// What a kind of worker can load. Both throw with a message that names the target and the cause.
struct WorkerHost {
  std::function<std::vector<Case>(const std::string& target)> load;
  /// The layer classes that a package defines, named as by Subject::layer_classes. May be empty.
  std::function<std::vector<std::string>(const std::string& package)> layer_classes;
};

/// Answers the command's requests until it closes the pipe, and returns the process's exit code.
int serve(const WorkerHost& host);

}  // namespace gradgate
