#include "reports/fingerprint_fields.h"

namespace gradgate {

struct StoredProbe {
  std::string name;
  std::string values;
  std::vector<Json> results;
};

struct StoredFingerprint {
  std::string precision;
  std::vector<Json> tensors;
  std::vector<StoredProbe> probes;
  std::vector<Json> stages;
  std::vector<Json> gradients;
};

void fields(auto& io, Is<StoredProbe> auto& probe) {
  io.required("name", probe.name);
  io.required("values", probe.values);
  io.required("results", probe.results);
}

void fields(auto& io, Is<StoredFingerprint> auto& stored) {
  io.required("precision", stored.precision);
  io.required("tensors", stored.tensors);
  io.required("probes", stored.probes);
  io.optional("stages", stored.stages);
  io.optional("gradients", stored.gradients);
}

namespace {

/// A whole number is written without its ".0".
Json number(double value) {
  return std::abs(value) < 1e9 && value == std::trunc(value) ? Json(static_cast<std::int64_t>(value))
                                                             : encode(value);
}

std::vector<Json> rows_of(const std::vector<Projection>& projections) {
  std::vector<Json> rows;
  for (const Projection& each : projections) {
    Json& row = rows.emplace_back(Json::array({each.name, number(each.tolerance)}));
    for (const double value : each.values) row.push_back(number(value));
    if (each.values.size() > 1) row.push_back(number(each.norm));
  }
  return rows;
}

std::vector<Projection> projections_in(const std::vector<Json>& rows, std::size_t count) {
  std::vector<Projection> projections;
  for (const Json& row : rows) {
    if (!row.is_array() || row.size() != (count > 1 ? 5 : 3))
      throw BadValue::expected("a row of a name, a tolerance and projections", row);
    Projection& made = projections.emplace_back(decode<std::string>(row[0]), decode<double>(row[1]));
    for (std::size_t i = 0; i < count; ++i) made.values.push_back(decode<double>(row[2 + i]));
    if (count > 1) made.norm = decode<double>(row[4]);
  }
  return projections;
}

TensorRecord tensor_in(const Json& row) {
  if (!row.is_array() || (row.size() != 4 && row.size() != 8))
    throw BadValue::expected("a row of a name, a role, a dtype, a shape and initial values", row);
  TensorRecord tensor{decode<std::string>(row[0]), decode<std::string>(row[1]), decode<std::string>(row[2]),
                      decode<Shape>(row[3])};
  if (row.size() > 4)
    tensor.initial = {decode<double>(row[4]), decode<double>(row[5]), decode<double>(row[6]),
                      decode<double>(row[7])};
  return tensor;
}

}  // namespace

Json encode_fingerprint(const Fingerprint& fingerprint) {
  StoredFingerprint stored{.precision = fingerprint.precision,
                           .stages = rows_of(fingerprint.stages),
                           .gradients = rows_of(fingerprint.gradients)};
  for (const auto& [name, role, dtype, shape, initial] : fingerprint.tensors) {
    Json& row = stored.tensors.emplace_back(Json::array({name, role, dtype, encode(shape)}));
    if (!initial) continue;
    for (const double value : {initial->mean, initial->spread, initial->samples, initial->pattern})
      row.push_back(number(value));
  }
  for (const ProbeRecord& probe : fingerprint.probes)
    stored.probes.push_back({probe.name, probe.values, rows_of(probe.results)});
  return encode(stored);
}

Fingerprint decode_fingerprint(const Json& json) {
  const auto stored = decode<StoredFingerprint>(json);
  Fingerprint fingerprint{.precision = stored.precision,
                          .stages = projections_in(stored.stages, 1),
                          .gradients = projections_in(stored.gradients, 1)};
  for (const Json& row : stored.tensors) fingerprint.tensors.push_back(tensor_in(row));
  for (const StoredProbe& probe : stored.probes)
    fingerprint.probes.push_back({probe.name, probe.values, projections_in(probe.results, 2)});
  return fingerprint;
}

}  // namespace gradgate
