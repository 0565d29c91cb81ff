// The options of a run in JSON, as the command sends them to a worker and Python to the extension.
#pragma once

#include "runner/runner.h"

namespace gradgate {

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
  io.optional("lost_guessing", options.lost_guessing);
}

}  // namespace gradgate
