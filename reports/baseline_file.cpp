#include "reports/baseline_file.h"

#include <algorithm>
#include <map>
#include <vector>

#include "harness/base/phrase.h"

namespace gradgate {

struct AcceptedCase {
  std::string name;
  std::string target;
  std::vector<std::string> tags;
  std::vector<Json> results;
};

void fields(auto& io, Is<AcceptedCase> auto& accepted) {
  io.required("case", accepted.name);
  io.optional("target", accepted.target);
  io.optional("tags", accepted.tags);
  io.required("results", accepted.results);
}

/// Which results one line stands for.
struct AcceptedLine {
  std::vector<std::string> contracts;
  std::vector<std::string> engines;
};

void fields(auto& io, Is<AcceptedLine> auto& line) {
  io.required("contracts", line.contracts);
  io.required("engines", line.engines);
}

namespace {

constexpr std::size_t most_results = 1 << 20;

/// Without the fields that a reader fills in anyway.
Json without_defaults(const Json& object) {
  Json kept = Json::object();
  for (const auto& [key, value] : object.items()) {
    const bool is_default =
        value.is_string() ? value.get<std::string>().empty() : value.empty() || value == 0;
    if (!is_default) kept[key] = value;
  }
  return kept;
}

Json line_of(Json result) {
  Json line{{"contracts", Json::array({result.at("contract")})},
            {"engines", Json::array({result.at("engine")})}};
  for (const char* key : {"case", "engine", "contract"}) result.erase(key);
  for (Json& finding : result.at("findings")) finding = without_defaults(finding);
  line.update(without_defaults(result));
  return line;
}

/// Joins the lines that differ only in the list under this key.
std::vector<Json> joined(const std::vector<Json>& lines, const char* key) {
  std::vector<Json> kept;
  std::map<std::string, std::size_t> places;
  for (const Json& line : lines) {
    Json rest = line;
    rest.erase(key);
    const auto [place, fresh] = places.try_emplace(dump_json(rest), kept.size());
    if (fresh) {
      kept.push_back(line);
    } else {
      kept[place->second].at(key).push_back(line.at(key).front());
    }
  }
  return kept;
}

std::string one_on_each_line(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += (text.empty() ? "\n" : ",\n") + line;
  return text + "\n";
}

}  // namespace

std::string to_baseline_file(const Json& report) {
  std::map<std::string, std::vector<Json>> results;
  for (const Json& result : report.at("results")) results[result.at("case")].push_back(line_of(result));
  std::vector<std::string> cases;
  for (const Json& record : report.at("cases")) {
    std::vector<std::string> lines;
    for (const Json& line : joined(joined(results[record.at("name")], "engines"), "contracts"))
      lines.push_back(" " + dump_json(line));
    std::string head =
        dump_json(encode(AcceptedCase{record.at("name"), record.at("target"), record.at("tags")}));
    cases.push_back(head.insert(head.rfind(']'), one_on_each_line(lines)));
  }
  std::vector<std::string> entries;
  for (const char* key : {"format", "revision", "earlier_release", "seed", "versions"}) {
    if (report.contains(key)) entries.push_back(phrase("\"{}\":{}", key, dump_json(report.at(key))));
  }
  entries.push_back("\"selection\":" + dump_json(without_defaults(report.at("selection"))));
  entries.push_back("\"accepted\":[" + one_on_each_line(cases) + "]");
  return "{" + one_on_each_line(entries) + "}\n";
}

void expand_baseline_file(Json& file) {
  if (!file.contains("accepted")) return;
  const auto accepted =
      codec::decode_inside<std::vector<AcceptedCase>>("accepted", file.at("accepted"), UnknownKeys::ignore);
  Json cases = Json::array();
  Json results = Json::array();
  for (const AcceptedCase& each : accepted) {
    const std::string place = phrase("accepted[{}].results", cases.size());
    cases.push_back({{"name", each.name}, {"target", each.target}, {"tags", each.tags}});
    for (const Json& line : each.results) {
      const auto [contracts, engines] = codec::decode_inside<AcceptedLine>(place, line, UnknownKeys::ignore);
      if (results.size() + contracts.size() * engines.size() > most_results)
        throw BadValue(phrase("more than {} results", most_results), place);
      for (const std::string& engine : engines) {
        for (const std::string& contract : contracts) {
          results.push_back(line);
          results.back().update({{"case", each.name}, {"engine", engine}, {"contract", contract}});
        }
      }
    }
  }
  file["cases"] = std::move(cases);
  file["results"] = std::move(results);
}

}  // namespace gradgate
