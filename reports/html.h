// One self-contained HTML page. Its markup, style and script are in page/.
#pragma once

#include <string>

#include "reports/report.h"

namespace gradgate {

std::string to_html(const Report& report);

}  // namespace gradgate
