// The colours of the console.
#pragma once

#include <string>
#include <string_view>

#include "reports/console.h"

namespace gradgate {

/// The values are ANSI's.
enum class Ink { bold = 1, faint = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

inline std::string paint(std::string_view text, Ink ink, const ConsoleStyle& style) {
  if (!style.colour) return std::string(text);
  return "\x1b[" + std::to_string(static_cast<int>(ink)) + "m" + std::string(text) + "\x1b[0m";
}

inline Ink ink_of(Status status) {
  if (is_failure(status)) return Ink::red;
  if (status == Status::pass) return Ink::green;
  return status == Status::skipped ? Ink::faint : Ink::yellow;
}

}  // namespace gradgate
