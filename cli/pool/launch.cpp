#include "cli/pool/launch.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <system_error>

#include "cli/plan/target.h"
#include "harness/base/os/allowance.h"
#include "harness/base/os/self.h"
#include "runner/worker/installation.h"

namespace gradgate {
namespace {

/// What a worker takes with PyTorch and a modest layer.
constexpr std::uint64_t usual_worker_bytes = 1 << 30;

/// Huge pages, and freed memory kept for the next tensor. Otherwise a third of a large model's check would go
/// into page faults. The worker gives the memory back between cases.
constexpr const char* warm_heap =
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x200000000";

unsigned cores() { return own_allowance().cores.value_or(1); }

std::vector<std::string> worker_environment(const WorkerSettings& settings) {
  const std::string threads = std::to_string(std::max(1U, cores() / job_count(settings)));
  // The user's own values win over these. OpenMP's count is followed by LibTorch, MKL and OpenBLAS.
  // With no thread of its own lavapipe computes on the caller's, and saves a hand-over for each dispatch.
  std::map<std::string, std::string> variables{{"GLIBC_TUNABLES", warm_heap},
                                               {"OMP_NUM_THREADS", threads},
                                               {"LP_NUM_THREADS", "0"},
                                               {"PYTHONFAULTHANDLER", "1"},
                                               {"PYTHONHASHSEED", "0"},
                                               {"PYTHONUNBUFFERED", "1"},
                                               {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}};
  for (const auto& [name, value] : own_environment()) variables[name] = value;
  for (const auto& [name, value] : settings.variables) variables[name] = value;
  if (!settings.device.empty()) variables["GRADGATE_DEVICE"] = settings.device;
  const auto import_from = [&](const std::string& folder) {
    std::string& path = variables["PYTHONPATH"];
    path += (path.empty() ? "" : ":") + folder;
  };
  if (!settings.project.empty()) import_from(settings.project);
  if (std::filesystem::exists(python_folder() / "gradgate")) import_from(python_folder());

  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.emplace_back(name).append("=").append(value);
  return environment;
}

}  // namespace

unsigned job_count(const WorkerSettings& settings) { return job_count(settings, own_allowance()); }

unsigned job_count(const WorkerSettings& settings, const MachineShare& allowance) {
  if (settings.jobs) return *settings.jobs;
  std::uint64_t jobs = allowance.cores.value_or(1);
  if (allowance.memory)
    jobs = std::min(jobs, *allowance.memory / settings.memory_limit.value_or(usual_worker_bytes));
  // Each worker holds a context and a model on each device.
  if (settings.devices > 0) jobs = std::min<std::uint64_t>(jobs, 2 * settings.devices);
  return std::max<unsigned>(1, jobs);
}

std::unique_ptr<Process> launch_worker(const std::string& kind, const WorkerSettings& settings) {
  const bool python = kind == python_worker || kind == guarded_worker;
  const std::vector<std::string> command =
      python ? std::vector<std::string>{python_program(settings), "-m", "gradgate.worker"}
             : std::vector<std::string>{native_worker()};
  WorkerSettings own = settings;
  // The stacks and buffers of a thread for each core would count against the guard's memory limit.
  if (kind == guarded_worker) own.variables["OMP_NUM_THREADS"] = "1";
  try {
    return std::make_unique<Process>(command, worker_environment(own), settings.show_output);
  } catch (const std::system_error& error) {
    if (!python) throw;
    throw std::runtime_error(std::string(error.what()) +
                             "; name the interpreter for Python targets with --python");
  }
}

void become_shader_scaffold(const std::vector<std::string>& sources, const WorkerSettings& settings) {
  std::vector<std::string> command{native_worker(), "scaffold"};
  command.insert(command.end(), sources.begin(), sources.end());
  replace_process(command, worker_environment(settings));
}

std::string python_program(const WorkerSettings& settings) {
  if (!settings.python.empty()) return settings.python;
  const char* const launcher = std::getenv("GRADGATE_PYTHON");
  return launcher != nullptr && *launcher != '\0' ? launcher : "python3";
}

}  // namespace gradgate
