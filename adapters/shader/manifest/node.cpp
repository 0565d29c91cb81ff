#include "adapters/shader/manifest/node.h"

#include <cmath>

#include "harness/base/phrase.h"

namespace gradgate::shader {

void Node::fail_expecting(std::string_view wanted) const { fail(BadValue::expected(wanted, *json_).what()); }

void Node::require_keys(const std::vector<const char*>& required,
                        const std::vector<const char*>& optional) const {
  blame([&] {
    codec::Reader reader(*json_, UnknownKeys::refuse);
    for (const auto& keys : {required, optional}) {
      for (const char* key : keys) reader.derived(key, nullptr);
    }
    reader.finish();
  });
  for (const char* key : required) (*this)[key];
}

Node Node::operator[](const std::string& key) const {
  if (!json_->contains(key)) fail(phrase("the key \"{}\" is missing", key));
  return {json_->at(key), *variables_, place_.empty() ? key : place_ + "." + key};
}

std::optional<Node> Node::find(const std::string& key) const {
  return json_->contains(key) ? std::optional((*this)[key]) : std::nullopt;
}

std::vector<std::pair<std::string, Node>> Node::members(std::size_t limit) const {
  if (!json_->is_object()) fail_expecting("an object");
  require_at_most(limit);
  std::vector<std::pair<std::string, Node>> members;
  for (const auto& item : json_->items()) members.emplace_back(item.key(), (*this)[item.key()]);
  return members;
}

std::vector<Node> Node::items(std::size_t limit) const {
  if (!json_->is_array()) fail_expecting("an array");
  require_at_most(limit);
  std::vector<Node> items;
  for (const Json& item : *json_)
    items.emplace_back(item, *variables_, phrase("{}[{}]", place_, items.size()));
  return items;
}

double Node::number() const {
  if (json_->is_number()) return json_->get<double>();
  if (!json_->is_string()) fail_expecting("a number or an expression");
  return blame([&] { return evaluate(json_->get_ref<const std::string&>(), *variables_); });
}

std::int64_t Node::integer(std::int64_t low, std::int64_t high) const {
  const double value = number();
  const bool whole = value == std::floor(value);
  if (whole && value >= static_cast<double>(low) && value <= static_cast<double>(high)) {
    return static_cast<std::int64_t>(value);
  }
  const std::string found =
      json_->is_string() ? phrase("{} is {}, which", json_->dump(), value) : phrase("{}", value);
  if (!whole) fail(found + " is not a whole number; round it with ceil() or floor()");
  fail(phrase("{} is outside {} to {}", found, low, high));
}

void Node::require_at_most(std::size_t limit) const {
  if (json_->size() > limit) fail(phrase("{} entries are more than the limit of {}", json_->size(), limit));
}

}  // namespace gradgate::shader
