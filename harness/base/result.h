// What the rooms above need to know of results.
#pragma once

#include <gradgate/result.h>

#include <array>

namespace gradgate {

inline constexpr std::array every_status{Status::pass,         Status::fail,    Status::known_failure,
                                         Status::inconclusive, Status::skipped, Status::error};

inline bool is_failure(Status status) { return status == Status::fail || status == Status::error; }

}  // namespace gradgate
