// The settings of a plugin's case: the names that a sweep, an option or --set gives values to.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/base/json/codec.h"
#include "harness/subject/case.h"

namespace gradgate::c {

/// From {"n": [8, 1, 9], "m": {"from": 1, "to": 9, "step": 2}}. The first value is the default. Throws
/// BadValue.
std::vector<Swept> decode_settings(const Json& object);

/// Empty if the text is no number.
std::optional<double> number_in(const std::string& text);

/// A value for every setting. Throws std::invalid_argument if `given` has text for a setting of numbers.
Parameters settings_at(std::span<const Swept> settings, const Parameters& given);

}  // namespace gradgate::c
