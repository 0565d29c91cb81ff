#include "reports/html.h"

#include <string_view>

#include "page.h"
#include "reports/console.h"
#include "reports/json.h"

namespace gradgate {
namespace {

std::string replace_all(std::string_view text, char character, std::string_view replacement) {
  std::string replaced;
  for (const char each : text) replaced += each == character ? replacement : std::string_view(&each, 1);
  return replaced;
}

}  // namespace

std::string to_html(const Report& report) {
  // With no '<' in them, neither the data nor the text can end the element that holds it.
  const std::string data = replace_all(to_json(report), '<', "\\u003c");
  const std::string text =
      replace_all(replace_all(format_results(report.results), '&', "&amp;"), '<', "&lt;");
  constexpr std::string_view marker = "<!-- report -->";
  std::string html(page);
  return html.replace(html.find(marker), marker.size(),
                      "<noscript><pre>" + text + "</pre></noscript>\n" +
                          R"(<script type="application/json" id="report">)" + data + "</script>");
}

}  // namespace gradgate
