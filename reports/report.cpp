#include "reports/report.h"

namespace gradgate {

std::vector<ChangeGroup> change_groups(const BaselineChanges& comparison) {
  return {{"new failure", comparison.new_failures},
          {"missing", comparison.missing},
          {"newly skipped", comparison.newly_skipped},
          {"newly unverified", comparison.newly_unverified},
          {"weakened", comparison.weakened},
          {"new warning", comparison.new_warnings},
          {"known", comparison.known},
          {"fixed", comparison.fixed}};
}

std::map<Status, std::uint64_t> count_statuses(std::span<const Result> results) {
  std::map<Status, std::uint64_t> counts;
  for (const Status status : every_status) counts[status] = 0;
  for (const Result& result : results) ++counts[result.status];
  return counts;
}

}  // namespace gradgate
