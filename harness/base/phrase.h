// std::format, with its machinery compiled once instead of in every file.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace gradgate {

std::string fill_in(std::string_view pattern, std::format_args arguments);

template <class... Arguments>
std::string phrase(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return fill_in(pattern.get(), std::make_format_args(arguments...));
}

/// Such as "0.125%" or "1140%".
std::string percent(double fraction);

}  // namespace gradgate
