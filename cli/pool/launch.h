// How a worker is started: its program, and its share of the machine.
#pragma once

#include <memory>
#include <string>

#include "cli/options/settings.h"
#include "harness/base/os/allowance.h"
#include "harness/base/os/process.h"

namespace gradgate {

/// A Python worker that imports and tries what the user did not name: the modules of a package, and guessed
/// constructors. It gives up the right to write outside its scratch folder, so it never checks a case.
inline constexpr const char* guarded_worker = ":guarded";

/// How many workers may run at once.
unsigned job_count(const WorkerSettings& settings);
unsigned job_count(const WorkerSettings& settings, const MachineShare& allowance);

/// `kind` is a Target::worker, or `guarded_worker`.
std::unique_ptr<Process> launch_worker(const std::string& kind, const WorkerSettings& settings);

/// Replaces this process with the program that prints a manifest for these shaders.
[[noreturn]] void become_shader_scaffold(const std::vector<std::string>& sources,
                                         const WorkerSettings& settings);

/// The interpreter for Python targets: --python, else the one that launched the command, else PATH's.
std::string python_program(const WorkerSettings& settings);

}  // namespace gradgate
