// The one step that brings the files of earlier releases up to date, as they are read.
#pragma once

#include "harness/base/json/codec.h"
#include "reports/report.h"

namespace gradgate {

/// `report` was decoded from `stored`. Afterwards no other code needs to know the file's revision.
void upgrade_report(Report& report, const Json& stored);

/// The same for a gradgate.json, before it is decoded.
void upgrade_config(Json& config);

}  // namespace gradgate
