// Which cases a run covers, and the one order that its results come in.
#pragma once

#include <gradgate/result.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/report.h"

namespace gradgate {

/// Cases that crash, hang or exit on purpose. They run only when asked for by this tag or by their full name.
inline constexpr const char* disruptive_tag = "disruptive";

inline bool contains(const std::vector<std::string>& words, const std::string& word) {
  return std::ranges::find(words, word) != words.end();
}

/// A glob that matches this name alone.
std::string exact_filter(const std::string& name);
bool has_wildcards(const std::string& glob);
/// As in a shell, but `*` crosses slashes. A name always matches itself.
bool matches(const std::string& glob, const std::string& name);

/// By filters and tags.
bool selects(const Selection& selection, const CaseRecord& record);
/// Throws, with the choices, if a filter or tag matches none of the cases or the selection is empty.
void require_matches(const Selection& selection, const std::vector<CaseRecord>& records);

/// The same on every machine and in every version, since shards and reports depend on it.
std::uint64_t stable_hash(std::string_view text);
/// Depends on the name alone, so adding a case moves no other.
bool in_shard(const std::optional<Shard>& shard, const std::string& case_name);

/// Sorts by case, engine (the reference first), contract (as in `contracts`) and seed.
void sort_results(std::vector<Result>& results, const std::vector<std::string>& contracts);

}  // namespace gradgate
