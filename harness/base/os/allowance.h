// The share of the machine that this process may use, which under Slurm or in a container is not all of it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace gradgate {

struct MachineShare {
  std::optional<unsigned> cores;
  std::optional<std::uint64_t> memory;  ///< Bytes.
};

/// The tightest limits of this process's control groups and all those above them, in version 1 or 2.
/// `root` stands for "/".
MachineShare cgroup_allowance(const std::filesystem::path& root);

/// The same, with `cores` always set, and no more than the process is bound to.
const MachineShare& own_allowance();

}  // namespace gradgate
