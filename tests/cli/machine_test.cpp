// What the command reads of its machine and of a dead worker.
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <fstream>
#include <map>

#include "cli/pool/last_words.h"
#include "cli/pool/launch.h"
#include "harness/base/os/allowance.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

MachineShare allowance_under(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("gradgate-cgroups-" + std::to_string(getpid()));
  for (const auto& [path, text] : files) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  const MachineShare found = cgroup_allowance(root);
  fs::remove_all(root);
  return found;
}

BOOST_AUTO_TEST_CASE(the_tightest_of_nested_version_2_groups_counts) {
  const MachineShare found = allowance_under({
      {"proc/self/cgroup", "0::/slurm/job/step"},
      {"proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw"},
      {"sys/fs/cgroup/slurm/cpu.max", "800000 100000"},
      {"sys/fs/cgroup/slurm/job/cpu.max", "250000 100000"},
      {"sys/fs/cgroup/slurm/job/step/cpu.max", "max 100000"},
      {"sys/fs/cgroup/slurm/memory.max", "4294967296"},
      {"sys/fs/cgroup/slurm/job/step/memory.max", "max"},
      {"sys/fs/cgroup/other/memory.max", "1048576"},
  });
  BOOST_TEST(found.cores.value() == 3U);
  BOOST_TEST(found.memory.value() == 4ULL << 30U);
}

BOOST_AUTO_TEST_CASE(version_1_is_read_where_a_container_mounts_only_its_own_part) {
  const MachineShare found = allowance_under({
      {"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc/inner\n3:memory:/docker/abc/inner\n0::/"},
      {"proc/self/mountinfo",
       "40 30 0:31 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
       "41 30 0:32 /docker/abc /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
      {"sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_quota_us", "50000"},
      {"sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_period_us", "100000"},
      {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2147483648"},
      {"sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "9223372036854771712"},
  });
  BOOST_TEST(found.cores.value() == 1U);
  BOOST_TEST(found.memory.value() == 2ULL << 30U);
}

BOOST_AUTO_TEST_CASE(without_control_groups_there_is_no_limit) {
  const MachineShare found = allowance_under({{"proc/self/cgroup", "nonsense"}});
  BOOST_TEST((!found.cores && !found.memory));
}

BOOST_AUTO_TEST_CASE(the_default_count_of_jobs_fits_the_cores_the_memory_and_the_devices) {
  BOOST_TEST(job_count({}, {16}) == 16U);
  BOOST_TEST(job_count({}, {16, 3ULL << 30U}) == 3U);
  BOOST_TEST(job_count({.memory_limit = 4ULL << 30U}, {16, 9ULL << 30U}) == 2U);
  BOOST_TEST(job_count({}, {16, 1ULL << 20U}) == 1U);
  BOOST_TEST(job_count({.devices = 2}, {16}) == 4U);
  BOOST_TEST(job_count({.jobs = 7}, {1, 1ULL << 20U}) == 7U);
}

BOOST_AUTO_TEST_CASE(a_crash_shows_its_cause_and_not_the_backtrace_after_it) {
  for (const std::string cause : {"a.out: kernel.c:7: scale: Assertion `n > 0' failed.",
                                  "SUMMARY: AddressSanitizer: heap-buffer-overflow kernel.c:12 in scale",
                                  "what():  index 9 is out of range", "free(): invalid pointer"}) {
    std::string output = "chatter\nterminate called after throwing\n  " + cause + "\n";
    if (cause.starts_with("SUMMARY")) output = "chatter\n" + cause + "\n";
    for (int frame = 0; frame < 200; ++frame) output += "frame #1: <unknown function> + 0x2a\n";
    BOOST_TEST(last_words(output) == "\nit reported: " + cause);
  }
  BOOST_TEST(last_words("one\ntwo\n") == "; its last output:\none\ntwo");
  BOOST_TEST(last_words("").empty());
}

}  // namespace
}  // namespace gradgate
