#include "adapters/shader/manifest/constants.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>

#include "adapters/shader/text.h"
#include "core/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::size_t max_values = 1 << 14;
constexpr std::size_t max_block_bytes = 1 << 16;
/// Expressions are doubles, which hold whole numbers exactly up to here.
constexpr std::uint32_t max_integer_bits = 53;

std::uint64_t float_bits(const Node& node, std::uint32_t bits) {
  const double value = node.number();
  if (bits == 64) return std::bit_cast<std::uint64_t>(value);
  if (bits != 32) node.fail(phrase("gradgate cannot supply a float of {} bits", bits));
  if (std::isinf(static_cast<float>(value))) node.fail_expecting("a number that float32 holds");
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

std::uint64_t bits_of(const Node& node, const Scalar& type) {
  if (type.kind == Scalar::Kind::floating) return float_bits(node, type.bits);
  // A bool in a block is a uint in SPIR-V.
  if (node.json().is_boolean()) return node.as<bool>() ? 1 : 0;
  if (type.kind == Scalar::Kind::boolean) return node.integer(0, 1);
  const std::int64_t count = std::int64_t{1} << std::min(type.bits, max_integer_bits);
  const std::int64_t lowest = type.kind == Scalar::Kind::signed_integer ? -count / 2 : 0;
  return node.integer(lowest, lowest + count - 1);
}

void store(const Node& node, const Member& member, Bytes& block) {
  static_assert(std::endian::native == std::endian::little);
  const std::vector<Node> values = node.json().is_array() ? node.items(max_values) : std::vector{node};
  if (values.size() != member.scalars.size()) {
    node.fail(phrase("the shader's member holds {}, not {}", counted(member.scalars.size(), "number"),
                     values.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Scalar& scalar = member.scalars[i];
    const std::uint64_t bits = bits_of(values[i], scalar);
    const std::size_t end = std::size_t{scalar.offset} + scalar.bits / 8;
    if (end > max_block_bytes)
      node.fail(phrase("the shader's block has more than {} bytes", max_block_bytes));
    // Vulkan counts push constants in whole words.
    block.resize(std::max(block.size(), (end + 3) / 4 * 4));
    std::memcpy(&block[scalar.offset], &bits, scalar.bits / 8);
  }
}

std::vector<Node> by_position(const Node& values, std::span<const Member> members) {
  std::vector<Node> items = values.items(max_values);
  if (items.size() != members.size()) {
    values.fail(phrase("the shader's block has {}, not {}", counted(members.size(), "member"), items.size()));
  }
  return items;
}

std::vector<Node> by_name(const Node& values, std::span<const Member> members) {
  const auto given = values.members(max_values);
  if (std::ranges::count(members, "", &Member::name) > 0) {
    values.fail("the shader's names were stripped, so give the values as an array, in order");
  }
  for (const auto& [name, node] : given) {
    if (std::ranges::count(members, name, &Member::name) > 0) continue;
    node.fail("the shader's block has no such member; it has: " +
              listing(members | std::views::transform(&Member::name)));
  }
  std::vector<Node> items;
  for (const Member& member : members) {
    if (!values.find(member.name))
      values.fail(phrase("the shader's member \"{}\" has no value", member.name));
    items.push_back(values[member.name]);
  }
  return items;
}

std::string label(const SpecializationConstant& constant) {
  return constant.name.empty() ? std::to_string(constant.id) : phrase("{} ({})", constant.id, constant.name);
}

}  // namespace

Bytes read_block(const Node& values, std::span<const Member> members) {
  const std::vector<Node> items =
      values.json().is_array() ? by_position(values, members) : by_name(values, members);
  Bytes block;
  for (std::size_t i = 0; i < members.size(); ++i) store(items[i], members[i], block);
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
