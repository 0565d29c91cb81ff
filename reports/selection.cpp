#include "reports/selection.h"

#include <fnmatch.h>

#include <set>
#include <stdexcept>
#include <tuple>

#include "harness/base/text.h"
#include "harness/subject/case.h"
#include "reports/target_name.h"

namespace gradgate {
namespace {

bool share_any(const std::vector<std::string>& one, const std::vector<std::string>& other) {
  return std::ranges::find_first_of(one, other) != one.end();
}

bool asks_for_disruption(const Selection& selection, const std::string& name) {
  return contains(selection.tags, disruptive_tag) || contains(selection.filters, name) ||
         contains(selection.filters, exact_filter(name)) ||
         std::ranges::any_of(selection.targets,
                             [&](const std::string& word) { return TargetName(word).case_name() == name; });
}

}  // namespace

std::string exact_filter(const std::string& name) {
  std::string glob;
  for (const char letter : name) {
    const bool looks_like_a_flag = glob.empty() && letter == '-';
    if (looks_like_a_flag || std::string_view("*?[\\").find(letter) != std::string_view::npos) glob += '\\';
    glob += letter;
  }
  return glob;
}

bool has_wildcards(const std::string& glob) {
  for (std::size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '*' || glob[i] == '?') return true;
    if (glob[i] == '\\') ++i;
  }
  return false;
}

bool matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

bool selects(const Selection& selection, const CaseRecord& record) {
  const auto matches_name = [&](const std::string& glob) { return matches(glob, record.name); };
  if (!selection.filters.empty() && std::ranges::none_of(selection.filters, matches_name)) return false;
  if (!selection.tags.empty() && !share_any(record.tags, selection.tags)) return false;
  if (share_any(record.tags, selection.skip_tags)) return false;
  return !contains(record.tags, disruptive_tag) || asks_for_disruption(selection, record.name);
}

void require_matches(const Selection& selection, const std::vector<CaseRecord>& records) {
  std::vector<std::string> names;
  std::set<std::string> tag_set;
  for (const CaseRecord& record : records) {
    names.push_back(record.name);
    tag_set.insert(record.tags.begin(), record.tags.end());
  }
  const std::vector<std::string> tags(tag_set.begin(), tag_set.end());
  for (const std::string& glob : selection.filters) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return matches(glob, name); })) continue;
    throw std::runtime_error("the filter " + in_quotes(glob) + " matches no case; the cases are " +
                             listed(names) + " (see gradgate list)");
  }
  for (const std::string& tag : selection.tags) {
    if (tag_set.contains(tag)) continue;
    throw std::runtime_error("no case has the tag " + in_quotes(tag) + "; " +
                             (tags.empty() ? "none has a tag" : "the tags are " + listed(tags)));
  }
  if (std::ranges::none_of(records, [&](const CaseRecord& record) { return selects(selection, record); })) {
    throw std::runtime_error("the selection is empty: no case is left by the filters [" +
                             listed(selection.filters) + "], tags [" + listed(selection.tags) +
                             "] and skipped tags [" + listed(selection.skip_tags) + "]" +
                             (tag_set.contains(disruptive_tag)
                                  ? "; disruptive cases run only with --tag disruptive or their full name"
                                  : ""));
  }
}

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  // Its low bits depend only on the low bits of each byte, so mix the rest in.
  hash = (hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32U);
}

bool in_shard(const std::optional<Shard>& shard, const std::string& case_name) {
  return !shard || stable_hash(case_name) % shard->count + 1 == shard->index;
}

void sort_results(std::vector<Result>& results, const std::vector<std::string>& contracts) {
  std::ranges::sort(results, {}, [&](const Result& result) {
    const std::ptrdiff_t contract = std::ranges::find(contracts, result.contract) - contracts.begin();
    return std::tuple(std::string_view(result.case_name), result.engine != host_engine,
                      std::string_view(result.engine), contract, result.seed);
  });
}

}  // namespace gradgate
