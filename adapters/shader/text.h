// Lists in messages.
#pragma once

#include <string>

#include "harness/base/phrase.h"

namespace gradgate::shader {

/// The items with commas between them, or `if_empty`.
std::string listing(auto&& items, const char* if_empty = "none") {
  std::string text;
  for (const auto& item : items) text += phrase("{}{}", text.empty() ? "" : ", ", item);
  return text.empty() ? if_empty : text;
}

/// A shape or an index, such as "[4, 7]".
std::string bracketed(auto&& items) { return "[" + listing(items, "") + "]"; }

}  // namespace gradgate::shader
