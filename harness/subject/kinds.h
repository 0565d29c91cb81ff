// The kinds of finding, from their registry in kinds.def.
#pragma once

#include <gradgate/result.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace gradgate {

/// Finding::kind is text, as reports hold it. Code names it by one of these.
struct Kind {
  std::string_view name;
  Severity severity = Severity::failure;  ///< Unless a row of the verdict table makes it milder.

  operator std::string() const { return std::string(name); }
  friend bool operator==(Kind kind, const std::string& text) { return kind.name == text; }
};

namespace kinds {
#define GRADGATE_KIND(name, severity, sentence) inline constexpr Kind name{#name, Severity::severity};
#include "harness/subject/kinds.def"
#undef GRADGATE_KIND
}  // namespace kinds

inline constexpr auto every_kind = std::to_array<Kind>({
#define GRADGATE_KIND(name, severity, sentence) kinds::name,
#include "harness/subject/kinds.def"
#undef GRADGATE_KIND
});

/// Null if there is none of this name.
inline const Kind* kind_named(std::string_view name) {
  const auto found = std::ranges::find(every_kind, name, &Kind::name);
  return found == every_kind.end() ? nullptr : &*found;
}

}  // namespace gradgate
