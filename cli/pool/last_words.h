// What to show of the output of a worker that was lost.
#pragma once

#include <string>
#include <string_view>

namespace gradgate {

/// Text to follow the cause of the loss: the failed assertion, uncaught exception or sanitizer's summary if
/// there is one, and otherwise the last lines. Then the user's own Python frames, if Python dumped them.
std::string last_words(std::string_view output);

}  // namespace gradgate
