#include "adapters/shader/manifest/sweep.h"

#include <ranges>
#include <set>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::size_t max_names = 16;
constexpr std::int64_t max_values = 1 << 16;
constexpr std::int64_t max_magnitude = 1LL << 32;

std::string text_of(double value) { return phrase("{:.15g}", value); }

std::vector<double> read_values(const Node& node) {
  std::vector<double> values;
  if (node.json().is_array()) {
    for (const Node& item : node.items(max_values)) values.push_back(item.number());
    if (values.empty()) node.fail("expected at least one value");
    return values;
  }
  if (!node.json().is_object()) node.fail_expecting(R"(a list of values, or {"from": ..., "to": ...})");
  node.require_keys({"from", "to"}, {"step"});
  const std::int64_t from = node["from"].integer(-max_magnitude, max_magnitude);
  const std::int64_t to = node["to"].integer(from, max_magnitude);
  const std::int64_t step = node.find("step") ? node["step"].integer(1, max_magnitude) : 1;
  if ((to - from) / step >= max_values) node.fail(phrase("the range has more than {} values", max_values));
  for (std::int64_t value = from; value <= to; value += step) values.push_back(static_cast<double>(value));
  return values;
}

}  // namespace

std::vector<Swept> read_sweep(const Node& sweep, const Variables* first) {
  std::vector<Swept> names;
  for (const auto& [name, node] : sweep.members(max_names)) {
    if (!is_variable_name(name)) node.fail("a name is letters, digits and _, and starts with no digit");
    if (first != nullptr && !first->contains(name))
      node.fail("the first size has no such name; it has: " + listing(std::views::keys(*first)));
    const std::vector<double> values = read_values(node);
    Swept& swept = names.emplace_back(
        Swept{.name = name, .usual = text_of(first != nullptr ? first->at(name) : values.front())});
    for (const double value : std::set(values.begin(), values.end())) swept.values.push_back(text_of(value));
  }
  if (names.empty()) sweep.fail("expected at least one name");
  return names;
}

Variables point_of(std::span<const Swept> sweep, const Parameters& given) {
  Variables point;
  for (const Swept& swept : sweep) {
    const auto found = given.find(swept.name);
    point[swept.name] = evaluate(found != given.end() ? found->second : swept.usual, {});
  }
  return point;
}

}  // namespace gradgate::shader
