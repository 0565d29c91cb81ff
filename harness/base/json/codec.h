// Structs to JSON and back, from one list of fields each, with errors that name the place.
//
// A struct takes part through an overload `void fields(auto& io, Is<T> auto& value)` that calls, for each
// member, io.required (always there), io.always (always written) or io.optional (left out when empty).
#pragma once

#include <gradgate/detail/declarations.h>
#include <gradgate/result.h>

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/base/text.h"

namespace gradgate {

using Json = nlohmann::ordered_json;

/// A report nests 8 deep, and its widest object has a key for each operator that fell back.
inline constexpr std::size_t max_json_depth = 64;
inline constexpr std::size_t max_json_keys = 2000;

/// Throws std::runtime_error for bad syntax (with line and column), a repeated key, or input past a limit.
Json parse_json(std::string_view text);
/// On one line unless `indent` is given. Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& json, int indent = -1);

/// A value that is not what its place calls for. Reads as "results[3].status: expected ...".
class BadValue : public std::runtime_error {
 public:
  explicit BadValue(const std::string& problem, const std::string& place = "");
  static BadValue expected(std::string_view wanted, const Json& found);
  /// The same error, seen from the object or array around the value.
  BadValue inside(const std::string& key_or_index) const;

 private:
  std::string problem_;
  std::string place_;
};

enum class UnknownKeys { ignore, refuse };

using detail::Is;

template <class T>
Json encode(const T& value);
template <class T>
T decode(const Json& json, UnknownKeys unknown = UnknownKeys::ignore);

namespace codec {

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Map = requires { typename T::mapped_type; };
template <class T>
concept List = requires(T list) { list.emplace_back(); };
using Interval = std::array<double, 2>;

/// JSON has no NaN or infinity, so they cross as the strings "NaN", "Infinity" and "-Infinity".
Json encode_number(double value);
double decode_number(const Json& json);
Status decode_status(const Json& json);
Severity decode_severity(const Json& json);

template <std::integral T>
T decode_integer(const Json& json) {
  // To JSON Schema, and to many programs that write JSON, 3.0 is a whole number.
  if (json.is_number_float()) {
    const double number = json.get<double>();
    if (std::abs(number) < 0x1p53 && number == std::trunc(number))
      return decode_integer<T>(static_cast<std::int64_t>(number));
  }
  const bool fits = json.is_number_unsigned()
                        ? std::in_range<T>(json.get<std::uint64_t>())
                        : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
  if (!fits)
    throw BadValue::expected(std::is_signed_v<T> ? "a whole number" : "a whole number of 0 or more", json);
  return json.get<T>();
}

template <class T>
T decode_inside(const std::string& key_or_index, const Json& json, UnknownKeys unknown) {
  try {
    return decode<T>(json, unknown);
  } catch (const BadValue& error) {
    throw error.inside(key_or_index);
  }
}

struct Writer {
  Json object = Json::object();

  void required(const char* key, const auto& value) { object[key] = encode(value); }
  void always(const char* key, const auto& value) { required(key, value); }
  /// Written for other readers, and never read back.
  void derived(const char* key, const auto& compute) { required(key, compute()); }
  template <class T>
  void optional(const char* key, const T& value) {
    if constexpr (Optional<T> || std::same_as<T, bool>) {
      if (value) required(key, value);
    } else if (!value.empty()) {
      required(key, value);
    }
  }
};

class Reader {
 public:
  Reader(const Json& object, UnknownKeys unknown);

  void required(const char* key, auto& value) {
    if (!object_.contains(key) && missing_ == nullptr) missing_ = key;
    optional(key, value);
  }
  void always(const char* key, auto& value) { optional(key, value); }
  void derived(const char* key, const auto& /*compute*/) { known_.emplace_back(key); }
  template <class T>
  void optional(const char* key, T& value) {
    known_.emplace_back(key);
    if (object_.contains(key)) value = decode_inside<T>(key, object_.at(key), unknown_);
  }
  /// Throws for an unknown key, and only then for a missing one, since a typo causes both.
  void finish() const;

 private:
  const Json& object_;
  UnknownKeys unknown_;
  std::vector<std::string> known_;
  const char* missing_ = nullptr;
};

}  // namespace codec

template <class T>
Json encode(const T& value) {
  if constexpr (std::same_as<T, double>) {
    return codec::encode_number(value);
  } else if constexpr (std::integral<T> || std::same_as<T, std::string> || std::same_as<T, Json>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return to_string(value);
  } else if constexpr (codec::Optional<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (codec::Map<T>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = encode(item);
    return object;
  } else if constexpr (codec::List<T> || std::same_as<T, codec::Interval>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(encode(item));
    return array;
  } else {
    codec::Writer writer;
    fields(writer, value);
    return std::move(writer.object);
  }
}

template <class T>
T decode(const Json& json, UnknownKeys unknown) {
  T value{};
  if constexpr (std::same_as<T, double>) {
    value = codec::decode_number(json);
  } else if constexpr (std::same_as<T, Json>) {
    value = json;
  } else if constexpr (std::same_as<T, bool>) {
    if (!json.is_boolean()) throw BadValue::expected("true or false", json);
    value = json.get<bool>();
  } else if constexpr (std::integral<T>) {
    value = codec::decode_integer<T>(json);
  } else if constexpr (std::same_as<T, std::string>) {
    if (!json.is_string()) throw BadValue::expected("a string", json);
    value = json.get<std::string>();
  } else if constexpr (std::same_as<T, Status>) {
    value = codec::decode_status(json);
  } else if constexpr (std::same_as<T, Severity>) {
    value = codec::decode_severity(json);
  } else if constexpr (std::same_as<T, codec::Interval>) {
    if (!json.is_array() || json.size() != 2) throw BadValue::expected("an array of two numbers", json);
    value = {codec::decode_number(json[0]), codec::decode_number(json[1])};
  } else if constexpr (codec::Optional<T>) {
    if (!json.is_null()) value = decode<typename T::value_type>(json, unknown);
  } else if constexpr (codec::Map<T>) {
    if (!json.is_object()) throw BadValue::expected("an object", json);
    for (const auto& [key, item] : json.items()) {
      value[key] = codec::decode_inside<typename T::mapped_type>(key, item, unknown);
    }
  } else if constexpr (codec::List<T>) {
    if (!json.is_array()) throw BadValue::expected("an array", json);
    for (const Json& item : json) {
      const std::string index = "[" + std::to_string(value.size()) + "]";
      value.push_back(codec::decode_inside<typename T::value_type>(index, item, unknown));
    }
  } else {
    codec::Reader reader(json, unknown);
    fields(reader, value);
    reader.finish();
  }
  return value;
}

}  // namespace gradgate
