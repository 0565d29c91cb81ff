#include "reports/json.h"

#include "harness/base/json/codec.h"
#include "reports/baseline_file.h"
#include "reports/result_fields.h"
#include "reports/upgrade.h"

namespace gradgate {

void fields(auto& io, Is<Selection> auto& selection) {
  io.always("targets", selection.targets);
  io.always("filters", selection.filters);
  io.always("tags", selection.tags);
  io.always("skip_tags", selection.skip_tags);
  io.always("engines", selection.engines);
  io.always("contracts", selection.contracts);
  io.optional("folders", selection.folders);
}

void fields(auto& io, Is<Shard> auto& shard) {
  io.required("index", shard.index);
  io.required("count", shard.count);
}

void fields(auto& io, Is<CaseRecord> auto& record) {
  io.required("name", record.name);
  io.required("target", record.target);
  io.required("tags", record.tags);
}

void fields(auto& io, Is<EngineRecord> auto& engine) {
  io.required("name", engine.name);
  io.required("device", engine.device);
  io.required("driver", engine.driver);
}

void fields(auto& io, Is<Change> auto& change) {
  io.required("case", change.case_name);
  io.required("engine", change.engine);
  io.required("contract", change.contract);
  io.required("seed", change.seed);
  io.required("before", change.before);
  io.required("now", change.now);
  io.required("blocks", change.blocks);
  io.optional("detail", change.detail);
}

void fields(auto& io, Is<BaselineChanges> auto& comparison) {
  io.required("new_failures", comparison.new_failures);
  io.required("known", comparison.known);
  io.required("fixed", comparison.fixed);
  io.required("newly_skipped", comparison.newly_skipped);
  io.required("newly_unverified", comparison.newly_unverified);
  io.required("missing", comparison.missing);
  io.always("weakened", comparison.weakened);
  io.always("new_warnings", comparison.new_warnings);
  io.required("unselected", comparison.unselected);
  io.optional("file", comparison.file);
}

void fields(auto& io, Is<Coverage> auto& coverage) {
  io.required("classes", coverage.classes);
  io.required("uncovered", coverage.uncovered);
  io.required("required", coverage.required);
}

void fields(auto& io, Is<EarlierRelease> auto& release) {
  io.always("first_failure_only", release.first_failure_only);
  io.always("contracts", release.contracts);
  io.always("warnings", release.warnings);
  io.optional("renewed", release.renewed);
}

void fields(auto& io, Is<Report> auto& report) {
  io.derived("format", [] { return report_format; });
  io.derived("revision", [] { return report_revision; });
  io.optional("earlier_release", report.earlier_release);
  io.required("seed", report.seed);
  io.always("seeds", report.seeds);
  io.always("strict", report.strict);
  io.always("flush", report.flush);
  io.optional("flags", report.flags);
  io.always("complete", report.complete);
  io.derived("summary", [&] {
    Json summary;
    for (const auto& [status, count] : count_statuses(report.results)) summary[to_string(status)] = count;
    return summary;
  });
  io.always("versions", report.versions);
  io.always("engines", report.engines);
  io.always("selection", report.selection);
  io.optional("shard", report.shard);
  io.optional("plan", report.plan);
  io.optional("planned", report.planned);
  io.optional("baseline", report.baseline);
  io.optional("coverage", report.coverage);
  io.always("cases", report.cases);
  io.required("results", report.results);
}

namespace {

void check_format(const Json& json) {
  if (!json.is_object() || !json.contains("format")) {
    throw BadValue("not a gradgate report: the key 'format' is missing");
  }
  const Json& format = json.at("format");
  if (format == report_format) return;
  const std::string supported = std::to_string(report_format);
  if (format.is_number_integer() && format > report_format) {
    throw BadValue(
        format.dump() + " is newer than the format " + supported + " that this gradgate reads; upgrade it",
        "format");
  }
  throw BadValue::expected(supported, format).inside("format");
}

}  // namespace

std::string to_json(const Report& report) { return dump_json(encode(report), 1) + "\n"; }

std::string to_baseline_json(const Report& report) { return to_baseline_file(encode(report)); }

Report report_from_json(std::string_view text) {
  Json json = parse_json(text);
  check_format(json);
  expand_baseline_file(json);
  auto report = decode<Report>(json);
  upgrade_report(report, json);
  if (report.shard && (report.shard->index < 1 || report.shard->index > report.shard->count)) {
    throw BadValue("expected a number from 1 to the count of shards", "shard.index");
  }
  return report;
}

std::string to_json(const Result& result) { return dump_json(encode(result)); }

Result result_from_json(std::string_view text) { return decode<Result>(parse_json(text)); }

std::string case_list_to_json(const Report& report) {
  codec::Writer writer;
  writer.required("format", report_format);
  writer.optional("coverage", report.coverage);
  writer.required("cases", report.cases);
  return dump_json(writer.object, 1) + "\n";
}

}  // namespace gradgate
