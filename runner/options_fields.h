// The options of a run in JSON, as the command sends them to a worker and Python to the extension.
#pragma once

#include "runner/runner.h"

namespace gradgate {

void fields(auto& io, detail::Is<Activity> auto& activity) {
  io.optional("point", activity.point);
  io.optional("text", activity.text);
  io.optional("guessed", activity.guessed);
}

void fields(auto& io, detail::Is<LostPoint> auto& lost) {
  io.required("at", lost.at);
  io.required("cause", lost.cause);
  io.required("exhausted", lost.exhausted);
}

void fields(auto& io, detail::Is<RunOptions> auto& options) {
  io.always("seed", options.seed);
  io.always("strict", options.strict);
  io.always("flush", options.flush);
  io.always("explain", options.explain);
  io.optional("known_failures", options.known_failures);
  io.optional("parameters", options.parameters);
  io.optional("resolution", options.resolution);
  io.optional("samples", options.samples);
  io.optional("contracts", options.contracts);
  io.always("effort", options.effort);
  io.optional("lost", options.lost);
}

}  // namespace gradgate
