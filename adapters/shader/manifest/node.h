// A value of a manifest that knows its place, so that every complaint about it can name that place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "adapters/shader/manifest/expression.h"
#include "harness/base/json/codec.h"

namespace gradgate::shader {

/// Every method throws BadValue if the value is not what is asked for.
class Node {
 public:
  /// Both must outlive this node and those reached from it.
  Node(const Json& json, const Variables& variables, std::string place = "")
      : json_(&json), variables_(&variables), place_(std::move(place)) {}

  const Json& json() const { return *json_; }
  const std::string& place() const { return place_; }
  const Variables& variables() const { return *variables_; }

  [[noreturn]] void fail(const std::string& problem) const { throw BadValue(problem, place_); }
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  /// Returns `action()`, blaming this place for what it refuses.
  auto blame(const auto& action) const {
    try {
      return action();
    } catch (const std::invalid_argument& error) {
      fail(error.what());
    } catch (const BadValue& error) {
      throw error.inside(place_);
    }
  }

  template <class T>
  T as() const {
    return blame([&] { return decode<T>(*json_); });
  }

  /// Requires an object with every required key, and no others than the optional ones.
  void require_keys(const std::vector<const char*>& required, const std::vector<const char*>& optional) const;
  Node operator[](const std::string& key) const;
  std::optional<Node> find(const std::string& key) const;
  std::vector<std::pair<std::string, Node>> members(std::size_t limit) const;
  std::vector<Node> items(std::size_t limit) const;

  /// A number, or a string that holds an expression.
  double number() const;
  std::int64_t integer(std::int64_t low, std::int64_t high) const;
  /// The value that goes with this string.
  template <class T>
  T choice(std::initializer_list<std::pair<const char*, T>> choices) const {
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      if (*json_ == names.emplace_back(name)) return value;
    }
    fail_expecting("one of " + listed(names));
  }

 private:
  void require_at_most(std::size_t limit) const;

  const Json* json_;
  const Variables* variables_;
  std::string place_;
};

}  // namespace gradgate::shader
