#include "harness/base/os/allowance.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace gradgate {
namespace {

namespace fs = std::filesystem;

/// Version 1 writes "no limit" as a number near 2^63.
constexpr double unlimited_bytes = 0x1p60;

bool lists(const std::string& commas, const std::string& word) {
  return ("," + commas + ",").find("," + word + ",") != std::string::npos;
}

/// From lines such as "4:cpu,cpuacct:/slurm/job_7". Version 2 names no controller.
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (lists(controllers, controller)) return path;
  }
  return std::nullopt;
}

/// The folders of this process's group and of those above it. A container mounts only a part of the tree.
std::vector<fs::path> folders_of(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  const std::optional<fs::path> group = own_group(root, controller);
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; group && std::getline(mounts, line);) {
    std::istringstream stream(line);
    const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAGS...] - TYPE SOURCE CONTROLLERS
    if (words.size() < 10) continue;
    const std::string& type = words[words.size() - 3];
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(words.back(), controller))
      continue;
    folders.push_back(root / fs::path(words[4]).relative_path());
    for (const fs::path& step : group->lexically_relative(words[3])) {
      if (step == "..") break;
      folders.push_back(folders.back() / step);
    }
  }
  return folders;
}

/// Zero where there is no limit: the file is missing, or says "max" or -1.
double number_in(const fs::path& file, int position = 0) {
  std::ifstream stream(file);
  double number = 0;
  for (int i = 0; i <= position; ++i) stream >> number;
  return stream && number > 0 ? number : 0;
}

template <class Number>
void tighten(std::optional<Number>& limit, double found) {
  if (!(found > 0 && found < unlimited_bytes)) return;
  if (!limit || found < static_cast<double>(*limit)) limit = static_cast<Number>(std::ceil(found));
}

}  // namespace

MachineShare cgroup_allowance(const fs::path& root) {
  MachineShare allowance;
  const auto ration = [&](double quota, double period) {
    if (period > 0) tighten(allowance.cores, std::min(quota / period, 1e6));
  };
  for (const fs::path& folder : folders_of(root, "")) {
    ration(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    tighten(allowance.memory, number_in(folder / "memory.max"));
  }
  for (const fs::path& folder : folders_of(root, "cpu"))
    ration(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  for (const fs::path& folder : folders_of(root, "memory"))
    tighten(allowance.memory, number_in(folder / "memory.limit_in_bytes"));
  return allowance;
}

const MachineShare& own_allowance() {
  static const MachineShare allowance = [] {
    MachineShare found = cgroup_allowance("/");
    cpu_set_t bound;
    const unsigned visible = sched_getaffinity(0, sizeof bound, &bound) == 0
                                 ? CPU_COUNT(&bound)
                                 : std::thread::hardware_concurrency();
    tighten(found.cores, std::max(1U, visible));
    return found;
  }();
  return allowance;
}

}  // namespace gradgate
