#include "cli/pool/launch.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <system_error>
#include <thread>

#include "cli/plan/target.h"
#include "worker/installation.h"

namespace gradgate {
namespace {

/// Those that this process may use, which under Slurm or in a container are fewer than the machine's.
unsigned cores() {
  cpu_set_t allowed;
  const unsigned visible = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                               ? CPU_COUNT(&allowed)
                               : std::thread::hardware_concurrency();
  double quota = 0;
  double period = 0;
  const bool rationed = static_cast<bool>(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period);
  return std::max(1U,
                  rationed ? std::min(visible, static_cast<unsigned>(std::ceil(quota / period))) : visible);
}

std::vector<std::string> worker_environment(const WorkerSettings& settings) {
  const std::string threads = std::to_string(std::max(1U, cores() / job_count(settings)));
  // The user's own values win over these. OpenMP's count is followed by LibTorch, MKL and OpenBLAS.
  // With no thread of its own lavapipe computes on the caller's, and saves a hand-over for each dispatch.
  std::map<std::string, std::string> variables{{"OMP_NUM_THREADS", threads},
                                               {"LP_NUM_THREADS", "0"},
                                               {"PYTHONHASHSEED", "0"},
                                               {"PYTHONUNBUFFERED", "1"}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) variables[text.substr(0, equals)] = text.substr(equals + 1);
  }
  for (const auto& [name, value] : settings.variables) variables[name] = value;
  if (!settings.device.empty()) variables["GRADGATE_DEVICE"] = settings.device;
  if (std::filesystem::exists(python_folder() / "gradgate")) {
    std::string& path = variables["PYTHONPATH"];
    path += (path.empty() ? "" : ":") + python_folder().string();
  }

  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.emplace_back(name).append("=").append(value);
  return environment;
}

}  // namespace

unsigned job_count(const WorkerSettings& settings) { return settings.jobs.value_or(cores()); }

std::unique_ptr<Process> launch_worker(const std::string& kind, const WorkerSettings& settings) {
  const std::vector<std::string> command =
      kind == python_worker ? std::vector<std::string>{python_program(settings), "-m", "gradgate.worker"}
                            : std::vector<std::string>{native_worker()};
  try {
    return std::make_unique<Process>(command, worker_environment(settings), settings.show_output);
  } catch (const std::system_error& error) {
    if (kind != python_worker) throw;
    throw std::runtime_error(std::string(error.what()) +
                             "; name the interpreter for Python targets with --python");
  }
}

void become_scaffold(const std::vector<std::string>& sources, const WorkerSettings& settings) {
  const bool shaders = std::filesystem::is_regular_file(sources.front()) && !sources.front().ends_with(".py");
  std::vector<std::string> command =
      shaders ? std::vector<std::string>{native_worker(), "scaffold"}
              : std::vector<std::string>{python_program(settings), "-m", "gradgate.scaffold"};
  command.insert(command.end(), sources.begin(), sources.end());
  replace_process(command, worker_environment(settings));
}

std::string python_program(const WorkerSettings& settings) {
  if (!settings.python.empty()) return settings.python;
  const char* const launcher = std::getenv("GRADGATE_PYTHON");
  return launcher != nullptr && *launcher != '\0' ? launcher : "python3";
}

}  // namespace gradgate
