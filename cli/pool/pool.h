// The long-lived workers, and which of them gets what.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/options/settings.h"
#include "cli/pool/worker_slot.h"
#include "harness/base/os/scratch.h"

namespace gradgate {

/// Jobs that are best run in one process, in order.
struct Batch {
  std::string worker;  ///< A Target::worker.
  std::deque<Job> jobs;
};

/// Starts workers only as they are needed, and keeps them between calls.
class Pool {
 public:
  explicit Pool(WorkerSettings settings);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  const WorkerSettings& settings() const { return settings_; }

  /// Calls `done` once for each job, as it ends. Throws Interrupted.
  void run(std::vector<Batch> batches, const std::function<void(Completion)>& done);
  /// A package is only ever imported by a guarded worker, whichever is asked for.
  Completion ask(const std::string& worker, const Request& request);

 private:
  using Backlog = std::map<std::string, std::deque<std::deque<Job>>>;

  const std::filesystem::path& scratch();
  void hand_out(Backlog& backlog);
  void share_out(WorkerSlot& idle);
  void retire_if_starved(std::size_t index, Backlog& backlog);
  void wait_for_workers();

  WorkerSettings settings_;
  std::size_t most_slots_;
  std::optional<ScratchFolder> scratch_;  ///< Removed after the workers have ended.
  std::vector<WorkerSlot> slots_;
};

}  // namespace gradgate
