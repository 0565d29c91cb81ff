// Joining the reports of shards.
#pragma once

#include <string>
#include <vector>

#include "reports/report.h"

namespace gradgate {

struct ShardFile {
  std::string path;
  Report report;
};

/// The report that one run without --shard would have written. Throws, naming the files, if a shard is
/// missing, repeated, cut short or from another run. A single whole report counts as shard 1/1.
Report merge_shards(std::vector<ShardFile> files, const std::vector<std::string>& contracts);

}  // namespace gradgate
