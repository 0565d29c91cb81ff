#include "adapters/c/settings.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate::c {
namespace {

constexpr std::int64_t max_values = 1 << 16;

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  if (!value.is_number()) throw BadValue::expected("a number or a string", value);
  return phrase("{:.15g}", value.get<double>());
}

std::vector<std::string> decode_range(const Json& range) {
  std::int32_t from = 0;
  std::int32_t to = 0;
  std::int32_t step = 1;
  codec::Reader reader(range, UnknownKeys::refuse);
  reader.required("from", from);
  reader.required("to", to);
  reader.always("step", step);
  reader.finish();
  if (step < 1) throw BadValue("expected a number from 1 up", "step");
  if ((std::int64_t{to} - from) / step >= max_values)
    throw BadValue(phrase("the range has more than {} values", max_values));
  std::vector<std::string> values;
  for (std::int64_t value = from; value <= to; value += step) values.push_back(std::to_string(value));
  return values;
}

bool are_numbers(const std::vector<std::string>& values) {
  return std::ranges::all_of(values, [](const std::string& text) { return number_in(text).has_value(); });
}

Swept decode_setting(const std::string& name, const Json& given) try {
  Swept swept{.name = name};
  if (given.is_array()) {
    for (const Json& value : given) {
      if (std::ranges::count(swept.values, text_of(value)) == 0) swept.values.push_back(text_of(value));
    }
  } else if (given.is_object()) {
    swept.values = decode_range(given);
  } else {
    throw BadValue::expected(R"(a list of values, or {"from": ..., "to": ...})", given);
  }
  if (swept.values.empty()) throw BadValue("expected at least one value");
  swept.usual = swept.values.front();
  if (are_numbers(swept.values)) std::ranges::sort(swept.values, {}, number_in);
  return swept;
} catch (const BadValue& error) {
  throw error.inside(name);
}

}  // namespace

std::vector<Swept> decode_settings(const Json& object) {
  if (!object.is_object()) throw BadValue::expected("an object with the values of each name", object);
  std::vector<Swept> settings;
  for (const auto& [name, given] : object.items()) settings.push_back(decode_setting(name, given));
  return settings;
}

std::optional<double> number_in(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, number);
  return read.ec == std::errc() && read.ptr == end && std::isfinite(number) ? std::optional(number)
                                                                            : std::nullopt;
}

Parameters settings_at(std::span<const Swept> settings, const Parameters& given) {
  Parameters point;
  for (const Swept& setting : settings) {
    const auto found = given.find(setting.name);
    std::string& text =
        point.try_emplace(setting.name, found == given.end() ? setting.usual : found->second).first->second;
    if (number_in(text) || !are_numbers(setting.values)) continue;
    if (text != "true" && text != "false")
      throw std::invalid_argument(phrase("{} takes a number, not {}", setting.name, in_quotes(text)));
    text = text == "true" ? "1" : "0";
  }
  return point;
}

}  // namespace gradgate::c
