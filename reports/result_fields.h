// A result's fields in JSON, for reports and for the pipe between the command and its workers.
#pragma once

#include <gradgate/result.h>

#include <string>
#include <vector>

#include "harness/base/json/codec.h"
#include "reports/fingerprint_fields.h"

namespace gradgate {

void fields(auto& io, Is<Rung> auto& rung) {
  io.required("step", rung.step);
  io.required("analytic", rung.analytic);
  io.required("numeric", rung.numeric);
  io.required("bracket", rung.bracket);
  io.required("error", rung.error);
  io.required("uncertainty", rung.uncertainty);
}

void fields(auto& io, Is<HeatMap> auto& map) {
  io.required("rows", map.rows);
  io.required("columns", map.columns);
  io.required("error", map.error);
}

void fields(auto& io, Is<Influence> auto& influence) {
  io.required("axis", influence.axis);
  io.required("parts", influence.parts);
  io.required("change", influence.change);
  io.required("leaks", influence.leaks);
}

void fields(auto& io, Is<Finding> auto& finding) {
  io.required("severity", finding.severity);
  io.always("tensor", finding.tensor);
  io.optional("shape", finding.shape);
  io.always("kind", finding.kind);
  io.always("message", finding.message);
  io.optional("hint", finding.hint);
  io.optional("mode", finding.mode);
  io.optional("index", finding.index);
  io.optional("analytic", finding.analytic);
  io.optional("numeric", finding.numeric);
  io.optional("bracket", finding.bracket);
  io.optional("error", finding.error);
  io.optional("stage", finding.stage);
  io.optional("follows", finding.follows);
  io.optional("ladder", finding.ladder);
  io.optional("heat_map", finding.heat_map);
  io.optional("influence", finding.influence);
  io.optional("example", finding.example);
  io.optional("point", finding.point);
  io.optional("exemption", finding.exemption);
  std::optional<Json> fingerprint;
  if (finding.fingerprint) fingerprint = encode_fingerprint(*finding.fingerprint);
  io.optional("fingerprint", fingerprint);
  if constexpr (requires { finding.fingerprint.reset(); }) {
    try {
      if (fingerprint)
        finding.fingerprint = std::make_shared<const Fingerprint>(decode_fingerprint(*fingerprint));
    } catch (const BadValue& error) {
      throw error.inside("fingerprint");
    }
  }
}

void fields(auto& io, Is<NotMeasured> auto& gap) {
  io.required("what", gap.what);
  io.required("reason", gap.reason);
  io.optional("detail", gap.detail);
}

void fields(auto& io, Is<SweepPoint> auto& point) {
  io.required("parameters", point.parameters);
  io.required("status", point.status);
  io.optional("reason", point.reason);
}

void fields(auto& io, Is<Result> auto& result) {
  io.required("case", result.case_name);
  io.required("engine", result.engine);
  io.required("contract", result.contract);
  io.always("seed", result.seed);
  io.optional("parameters", result.parameters);
  io.required("status", result.status);
  io.optional("reason", result.reason);
  io.always("resolution", result.resolution);
  io.optional("resolutions", result.resolutions);
  io.always("evaluations", result.evaluations);
  io.always("seconds", result.seconds);
  io.derived("fallbacks", [&] {
    std::vector<std::string> names;
    names.reserve(result.fallbacks.size());
    for (const auto& fallback : result.fallbacks) names.push_back(fallback.first);
    return names;
  });
  io.optional("fallback_calls", result.fallbacks);
  io.optional("measures", result.measures);
  io.optional("sweep", result.sweep);
  io.optional("not_measured", result.not_measured);
  io.optional("stopped", result.stopped);
  io.always("replay", result.replay);
  io.always("findings", result.findings);
}

}  // namespace gradgate
