#include "harness/base/json/codec.h"
#include "harness/base/result.h"

#include <algorithm>
#include <limits>
#include <set>

namespace gradgate {
namespace {

/// More than the largest report holds. A value costs far more memory than its text.
constexpr std::size_t max_json_values = 16'000'000;

/// A first pass that builds nothing, so that input past a limit is refused before it costs memory.
class LimitCheck : public Json::json_sax_t {
 public:
  bool null() override { return value(); }
  bool boolean(bool /*value*/) override { return value(); }
  bool number_integer(number_integer_t /*value*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return value(); }
  bool string(string_t& /*value*/) override { return value(); }
  bool binary(binary_t& /*value*/) override { return value(); }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& key) override {
    Level& level = levels_.back();
    if (!level.keys.insert(key).second) refuse("the key " + in_quotes(key) + " is given twice");
    if (level.keys.size() > max_json_keys) refuse("more than " + counted(max_json_keys, "key"));
    level.key = key;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    constexpr std::size_t longest = 300;
    const std::string_view message = error.what();
    const std::size_t after_code = message.find("] ") + 2;
    throw std::runtime_error("not JSON in UTF-8: " + printable_line(message.substr(after_code, longest)));
  }

 private:
  struct Level {
    std::set<std::string> keys;
    std::string key;
    std::size_t values = 0;
  };

  bool value() {
    if (++values_ > max_json_values) throw BadValue("more than " + counted(max_json_values, "value"));
    if (!levels_.empty()) ++levels_.back().values;
    return true;
  }

  bool open() {
    if (levels_.size() == max_json_depth) refuse("nested deeper than " + counted(max_json_depth, "level"));
    levels_.emplace_back();
    return true;
  }

  bool close() {
    levels_.pop_back();
    return value();
  }

  /// Blames the innermost open object or array.
  [[noreturn]] void refuse(const std::string& problem) const {
    BadValue error(problem);
    for (auto level = levels_.rbegin() + 1; level != levels_.rend(); ++level) {
      error = error.inside(level->keys.empty() ? "[" + std::to_string(level->values) + "]" : level->key);
    }
    throw BadValue(error);
  }

  std::vector<Level> levels_;
  std::size_t values_ = 0;
};

std::string describe(const Json& json) {
  if (json.is_structured()) return std::string("an ") + json.type_name();
  return json.is_string() ? "the string " + in_quotes(json.get<std::string>()) : json.dump();
}

template <class Enum, std::size_t count>
Enum decode_name(const Json& json, const std::array<Enum, count>& choices) {
  std::vector<std::string> names;
  for (const Enum choice : choices) {
    if (json == names.emplace_back(to_string(choice))) return choice;
  }
  throw BadValue::expected("one of " + listed(names), json);
}

}  // namespace

Json parse_json(std::string_view text) {
  LimitCheck check;
  Json::sax_parse(text, &check);
  return Json::parse(text);
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

BadValue::BadValue(const std::string& problem, const std::string& place)
    : std::runtime_error(place.empty() ? problem : printable_line(place) + ": " + problem),
      problem_(problem),
      place_(place) {}

BadValue BadValue::expected(std::string_view wanted, const Json& found) {
  return BadValue("expected " + std::string(wanted) + ", found " + describe(found));
}

BadValue BadValue::inside(const std::string& key_or_index) const {
  return BadValue(problem_, key_or_index + (place_.empty() || place_.starts_with('[') ? "" : ".") + place_);
}

namespace codec {

Json encode_number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

double decode_number(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (json == "Infinity") return std::numeric_limits<double>::infinity();
  if (json == "-Infinity") return -std::numeric_limits<double>::infinity();
  throw BadValue::expected("a number", json);
}

Status decode_status(const Json& json) { return decode_name(json, every_status); }

Severity decode_severity(const Json& json) {
  return decode_name(json, std::array{Severity::failure, Severity::warning, Severity::note});
}

Reader::Reader(const Json& object, UnknownKeys unknown) : object_(object), unknown_(unknown) {
  if (!object.is_object()) throw BadValue::expected("an object", object);
}

void Reader::finish() const {
  if (unknown_ == UnknownKeys::refuse) {
    for (const auto& item : object_.items()) {
      if (std::ranges::find(known_, item.key()) != known_.end()) continue;
      throw BadValue("unknown key " + in_quotes(item.key()) + "; the keys are " + listed(known_));
    }
  }
  if (missing_ != nullptr) throw BadValue("the key " + in_quotes(missing_) + " is missing");
}

}  // namespace codec
}  // namespace gradgate
