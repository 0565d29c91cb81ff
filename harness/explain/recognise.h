// Recognising a failure that has been explained before.
#pragma once

#include "harness/base/result.h"
#include "harness/slopes/point.h"

namespace gradgate {

/// Whether the slot is wrong at this point, and no worse than `earlier` says it was at another. For float64.
bool recognise(const Point& point, std::size_t slot, const Finding& earlier);

}  // namespace gradgate
