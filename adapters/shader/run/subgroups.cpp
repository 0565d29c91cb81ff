#include "adapters/shader/run/subgroups.h"

#include <algorithm>

#include "adapters/shader/run/requirements.h"
#include "harness/base/phrase.h"
#include "harness/subject/kinds.h"

namespace gradgate::shader {
namespace {

/// Halving says something of wider devices only if subgroups of this size may already be too narrow. They are
/// not if one holds the whole work group, or if the shader asks for their size and one can fold the sums of
/// all.
bool may_be_too_narrow(const Dispatch& dispatch, std::uint32_t size) {
  const bool asks = dispatch.shader->reflection.reads_subgroup_size;
  return size > customary_subgroup_size || dispatch.invocations() > (asks ? size * size : size);
}

/// `overflows` says that an index leaves shared memory, as when there are more subgroups than were planned
/// for.
std::vector<std::uint32_t> other_sizes(const Program& program, std::uint32_t usual, bool overflows) {
  std::vector<const Dispatch*> users;
  for (const Step* step : program.dispatches()) {
    const auto& dispatch = std::get<Dispatch>(step->action);
    if (dispatch.shader->reflection.uses_subgroups) users.push_back(&dispatch);
  }
  if (program.subgroup_size != 0 || users.empty()) return {};
  const vulkan::Limits& limits = shared_device().limits();
  std::vector<std::uint32_t> sizes = limits.subgroup_sizes;
  std::erase_if(sizes,
                [&](std::uint32_t size) { return size == usual || !fits_subgroups(program, limits, size); });
  if (limits.subgroup_sizes.size() > 1 || usual == customary_subgroup_size || usual == 1) return sizes;
  const bool telling = std::ranges::any_of(users, [&](auto* one) { return may_be_too_narrow(*one, usual); });
  const bool possible = std::ranges::all_of(users, [&](auto* one) {
    return one->shader->module.version() >= 0x10300 &&
           2 * one->invocations() <= std::min(limits.invocations, limits.group_size[0]);
  });
  if ((telling || overflows) && possible) sizes.push_back(usual / 2);
  return sizes;
}

}  // namespace

std::optional<Finding> subgroup_dependence(const Program& program, std::span<const Bytes> slots,
                                           std::span<const Hazard> hazards) {
  // A missing barrier also gives other results at another size.
  if (std::ranges::any_of(hazards, &Hazard::across_subgroups)) return std::nullopt;
  const std::uint32_t usual = require_support(program, shared_device());
  const std::vector<std::uint32_t> sizes =
      other_sizes(program, usual, std::ranges::count(hazards, Hazard::Kind::stray, &Hazard::kind) > 0);
  if (sizes.empty()) return std::nullopt;
  const std::vector<Values> upstream = program.any_upstream();
  IsolatedRun isolated(program, slots, upstream);
  for (const std::uint32_t size : sizes) {
    isolated.machine().set_subgroup_size(size);
    const Results results = isolated.run();
    for (const auto& [index, bytes] : results) {
      const Positions positions = isolated.moved(index, results);
      if (positions.empty()) continue;
      const Tensor& tensor = program.tensors[index];
      return Finding{
          .tensor = tensor.name,
          .kind = kinds::subgroup_size,
          .message = phrase("results depend on the size of subgroups: going from {} to {} changes {}", usual,
                            size, describe(tensor, positions)),
          .hint =
              R"(If the shaders are written for one size, require it with "subgroup_size" in the manifest and in your engine.)",
          .shape = tensor.shape,
          .index = unravel(*positions.begin(), tensor.shape)};
    }
  }
  return std::nullopt;
}

std::string subgroup_excuse(const Program& program, const Build& build) {
  const std::uint32_t usual = require_support(program, shared_device());
  if (usual == customary_subgroup_size || other_sizes(program, usual, true).empty()) return "";
  const std::vector<Bytes> slots = program.initial_values(build);
  const std::vector<Values> upstream = program.any_upstream();
  IsolatedRun isolated(program, slots, upstream);
  const std::optional<Finding> found = subgroup_dependence(program, slots, find_hazards(program, isolated));
  if (!found) return "";
  return phrase("{}. So the shaders may be right at a size other than {}", found->message, usual);
}

}  // namespace gradgate::shader
