#include "reports/gate/merge.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

Shard shard_of(const Report& report) { return report.shard.value_or(Shard{}); }

std::string label(const Shard& shard) { return phrase("{}/{}", shard.index, shard.count); }

/// What all shards of one run agree on, the plainest causes first. Devices may differ.
std::vector<std::pair<std::string, std::string>> identity_of(const Report& report) {
  std::vector<std::string> versions;
  versions.reserve(report.versions.size());
  for (const auto& [name, version] : report.versions) versions.push_back(phrase("{} {}", name, version));
  std::vector<std::string> flags;
  flags.reserve(report.flags.size());
  for (const auto& [name, values] : report.flags)
    flags.push_back(values.empty() ? name : name + " " + listed(values));
  return {{"the number of shards", std::to_string(shard_of(report).count)},
          {"--seed", std::to_string(report.seed)},
          {"--seeds", std::to_string(report.seeds)},
          {"--strict", report.strict ? "on" : "off"},
          {"--no-flush", report.flush ? "off" : "on"},
          {"their flags", listed(flags)},
          {"the release that wrote them", report.earlier_release ? "an earlier one" : "this one"},
          {"versions", listed(versions)},
          {"the plan, which is the selected cases, engines, contracts and known failures", report.plan}};
}

void require_one_run(const ShardFile& first, const ShardFile& other) {
  const auto ours = identity_of(first.report);
  const auto theirs = identity_of(other.report);
  const auto [one, two] = std::ranges::mismatch(ours, theirs);
  if (one == ours.end()) return;
  throw std::runtime_error(phrase("mismatched shards: {} and {} differ in {} ({} and {})",
                                  in_quotes(first.path), in_quotes(other.path), one->first,
                                  in_quotes(one->second), in_quotes(two->second)));
}

void require_intact(const ShardFile& file) {
  const Report& report = file.report;
  if (report.planned && *report.planned != report.results.size()) {
    throw std::runtime_error(phrase("{} holds {} of the {} that were planned", in_quotes(file.path),
                                    counted(report.results.size(), "result"), *report.planned));
  }
  std::set<std::tuple<std::string, std::string, std::string, std::uint64_t>> seen;
  for (std::size_t i = 0; i < report.results.size(); ++i) {
    const Result& result = report.results[i];
    const bool repeated = !seen.emplace(result.case_name, result.engine, result.contract, result.seed).second;
    if (!repeated && in_shard(report.shard, result.case_name)) continue;
    throw std::runtime_error(
        phrase("{}: results[{}], of {}, {}", in_quotes(file.path), i, in_quotes(result.case_name),
               repeated ? "is repeated" : "does not belong to shard " + label(shard_of(report))));
  }
}

void require_each_once(const std::vector<ShardFile>& files) {
  const std::uint32_t count = shard_of(files.front().report).count;
  std::map<std::uint32_t, std::string> paths;
  for (const ShardFile& file : files) {
    const Shard shard = shard_of(file.report);
    const auto [entry, fresh] = paths.emplace(shard.index, file.path);
    if (fresh) continue;
    throw std::runtime_error(phrase("shard {} is repeated: it is in both {} and {}", label(shard),
                                    in_quotes(entry->second), in_quotes(file.path)));
  }
  if (paths.size() == count) return;
  constexpr std::size_t most_named = 20;
  std::vector<std::string> missing;
  for (std::uint64_t index = 1; index <= count && missing.size() < most_named; ++index) {
    if (!paths.contains(index)) missing.push_back(phrase("{}/{}", index, count));
  }
  throw std::runtime_error(phrase("missing {} of the run in {}: {}", counted(count - paths.size(), "shard"),
                                  in_quotes(files.front().path), listed(missing)));
}

}  // namespace

Report merge_shards(std::vector<ShardFile> files, const std::vector<std::string>& contracts) {
  for (const ShardFile& file : files) require_one_run(files.front(), file);
  require_each_once(files);
  std::ranges::for_each(files, require_intact);
  std::ranges::sort(files, {}, [](const ShardFile& file) { return shard_of(file.report).index; });

  Report whole = std::move(files.front().report);
  std::set<EngineRecord> engines(whole.engines.begin(), whole.engines.end());
  for (ShardFile& file : std::span(files).subspan(1)) {
    engines.insert(file.report.engines.begin(), file.report.engines.end());
    std::ranges::move(file.report.cases, std::back_inserter(whole.cases));
    std::ranges::move(file.report.results, std::back_inserter(whole.results));
    if (!whole.coverage || (file.report.coverage && file.report.coverage->blocks()))
      whole.coverage = file.report.coverage;
  }
  whole.engines.assign(engines.begin(), engines.end());
  whole.shard.reset();
  whole.baseline.reset();
  whole.planned = whole.results.size();
  std::ranges::sort(whole.cases, {}, &CaseRecord::name);
  sort_results(whole.results, contracts);
  return whole;
}

}  // namespace gradgate
