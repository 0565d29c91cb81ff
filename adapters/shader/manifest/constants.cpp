#include "adapters/shader/manifest/constants.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::size_t max_values = 1 << 14;
constexpr std::size_t max_block_bytes = 1 << 16;

std::uint64_t float_bits(const Node& node, std::uint32_t bits) {
  const Element element{Element::Kind::floating, bits};
  if (bits < 16) node.fail(phrase("gradgate cannot supply a float of {} bits", bits));
  const double value = node.number();
  if (std::isinf(round_to(element.dtype(), value)))
    node.fail_expecting("a number that " + element.name() + " holds");
  std::uint64_t stored = 0;
  std::memcpy(&stored, element.encode(Values{value}).data(), element.bytes());
  return stored;
}

std::uint64_t bits_of(const Node& node, const Scalar& type) {
  if (type.kind == Scalar::Kind::floating) return float_bits(node, type.bits);
  // A bool in a block is a uint in SPIR-V.
  if (node.json().is_boolean()) return node.as<bool>() ? 1 : 0;
  if (type.kind == Scalar::Kind::boolean) return node.integer(0, 1);
  if (type.kind == Scalar::Kind::address) {
    if (node.json() != 0) node.fail_expecting("\"address(NAME)\", or 0");
    return 0;
  }
  const bool has_sign = type.kind == Scalar::Kind::signed_integer;
  const auto [lowest, highest] =
      Element{has_sign ? Element::Kind::signed_integer : Element::Kind::unsigned_integer, type.bits}.bounds();
  return node.integer(lowest, highest);
}

/// What stands between the parentheses of "function(...)".
std::optional<std::string> argument_of(const Node& node, const std::string& function) {
  if (!node.json().is_string()) return std::nullopt;
  const auto text = node.as<std::string>();
  if (!text.starts_with(function + "(") || !text.ends_with(')')) return std::nullopt;
  return text.substr(function.size() + 1, text.size() - function.size() - 2);
}

void store(const Node& node, std::uint64_t bits, std::size_t offset, std::size_t bytes, Block& block) {
  static_assert(std::endian::native == std::endian::little);
  if (offset + bytes > max_block_bytes)
    node.fail(phrase("the shader's block has more than {} bytes", max_block_bytes));
  // Vulkan counts push constants in whole words.
  block.bytes.resize(std::max(block.bytes.size(), (offset + bytes + 3) / 4 * 4));
  std::memcpy(&block.bytes[offset], &bits, bytes);
}

/// A member's value, or with `repeats` the value of each of its numbers.
struct Given {
  Node node;
  bool repeats = false;
};

void store(const Given& given, const Member& member, const FindTensor& find, Block& block) {
  const Node& node = given.node;
  const std::size_t count = member.scalars.size();
  std::vector<Node> values = node.json().is_array() ? node.items(max_values) : std::vector{node};
  if (given.repeats) values.assign(count, node);
  // An address may also be held as a uvec2.
  const bool pair =
      count == 2 && values.size() == 1 && argument_of(values[0], "address") && member.scalars[0].bits == 32;
  if (!pair &&
      (member.open_stride != 0 ? values.empty() || values.size() % count != 0 : values.size() != count)) {
    node.fail(phrase("the shader's member holds {}{}, not {}",
                     member.open_stride != 0 ? "a multiple of " : "", counted(count, "number"),
                     values.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Scalar& scalar = member.scalars[i % count];
    const std::size_t offset = scalar.offset + i / count * member.open_stride;
    if (const auto name = argument_of(values[i], "address")) {
      if (scalar.kind == Scalar::Kind::floating || (scalar.bits != 64 && !pair))
        values[i].fail("an address needs a buffer reference, a uint64_t or a uvec2");
      block.addresses[offset] = find(values[i], *name);
      store(node, 0, offset, 8, block);
    } else {
      store(node, bits_of(values[i], scalar), offset, scalar.bits / 8, block);
    }
  }
}

std::vector<Given> by_position(const Node& values, std::span<const Member> members) {
  const std::vector<Node> items = values.items(max_values);
  // A block that is one array needs no second pair of brackets.
  if (members.size() == 1 && items.size() > 1 &&
      (members[0].open_stride != 0 || members[0].scalars.size() > 1))
    return {{values}};
  if (items.size() != members.size()) {
    values.fail(phrase("the shader's block has {}, not {}", counted(members.size(), "member"), items.size()));
  }
  std::vector<Given> given;
  given.reserve(items.size());
  for (const Node& item : items) given.push_back({item});
  return given;
}

std::vector<Given> by_name(const Node& values, std::span<const Member> members,
                           const std::optional<Node>& shared) {
  const auto given = values.members(max_values);
  if (std::ranges::count(members, "", &Member::name) > 0) {
    values.fail("the shader's names were stripped, so give the values as an array, in order");
  }
  for (const auto& [name, node] : given) {
    if (name == "*" || std::ranges::count(members, name, &Member::name) > 0) continue;
    node.fail("the shader's block has no such member; it has: " +
              listing(members | std::views::transform(&Member::name)));
  }
  const auto find = [&](const std::string& key) {
    return values.find(key) || !shared ? values.find(key) : shared->find(key);
  };
  std::vector<Given> items;
  for (const Member& member : members) {
    const std::optional<Node> own = find(member.name);
    if (!own && !find("*")) {
      values.fail(
          phrase(R"(the shader's member "{}" has no value; "*": 0 would give 0 to all that are left out)",
                 member.name));
    }
    items.push_back({own ? *own : *find("*"), !own});
  }
  return items;
}

std::string label(const SpecializationConstant& constant) {
  return constant.name.empty() ? std::to_string(constant.id) : phrase("{} ({})", constant.id, constant.name);
}

}  // namespace

Block read_block(const Node& values, std::span<const Member> members, const FindTensor& find,
                 const std::optional<Node>& shared) {
  const std::vector<Given> items =
      values.json().is_array() ? by_position(values, members) : by_name(values, members, shared);
  Block block;
  for (std::size_t i = 0; i < members.size(); ++i) store(items[i], members[i], find, block);
  return block;
}

std::map<std::uint32_t, std::uint32_t> read_specialization(
    const Node& values, std::span<const SpecializationConstant> constants) {
  std::map<std::uint32_t, std::uint32_t> bits;
  for (const auto& [key, node] : values.members(max_values)) {
    const auto found = std::ranges::find_if(constants, [&](const SpecializationConstant& constant) {
      return !key.empty() && (key == constant.name || key == std::to_string(constant.id));
    });
    if (found == constants.end()) {
      node.fail("the shader has no such specialization constant; it has: " +
                listing(constants | std::views::transform(label)));
    }
    if (found->type.bits != 32) node.fail("gradgate can specialize only constants of 32 bits");
    if (!bits.emplace(found->id, bits_of(node, found->type)).second) {
      node.fail(phrase("constant {} is given twice", label(*found)));
    }
  }
  return bits;
}

}  // namespace gradgate::shader
