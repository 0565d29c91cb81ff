#include "adapters/shader/run/pipelines.h"

#include <algorithm>

#include "adapters/shader/spirv/guard.h"
#include "adapters/shader/spirv/narrow.h"

namespace gradgate::shader {

struct Pipelines : std::map<Rewrite, Compiled> {};

namespace {

Location after_every_binding(const Reflection& reflection) {
  Location next;
  for (const Resource& resource : reflection.resources)
    next = std::max(next, {resource.location.first, resource.location.second + 1});
  return next;
}

Compiled build(const Dispatch& dispatch, const Rewrite& rewrite, vulkan::Device& device) {
  const auto& [module, entry, reflection] = *dispatch.shader;
  vulkan::PipelineSpec spec{.entry = entry,
                            .push_bytes = static_cast<std::uint32_t>(dispatch.push_constants.bytes.size()),
                            .constants = dispatch.constants,
                            .subgroup_size = rewrite.subgroup_size};
  std::map<Id, std::uint64_t> tensor_bytes;
  std::map<Id, std::size_t> tensors;
  for (const Resource& resource : reflection.resources) {
    if (!resource.used) continue;
    spec.bindings[resource.location] =
        resource.uniform ? vulkan::Descriptor::uniform : vulkan::Descriptor::storage;
    if (const auto* bound = std::get_if<BoundTensor>(&dispatch.bindings.at(resource.location))) {
      tensor_bytes[resource.variable] = bound->bytes;
      tensors[resource.variable] = bound->tensor;
    }
  }
  const Location log = after_every_binding(reflection);
  if (rewrite.logs != Logs::nothing) spec.bindings[log] = vulkan::Descriptor::storage;

  Compiled compiled;
  const bool traces = rewrite.logs == Logs::accesses;
  if (traces) compiled.traced = traced(module, reflection, *dispatch.layout, tensors, log, log_capacity);
  Words spirv = traces ? guarded(Module(compiled.traced.spirv), reflection, tensor_bytes)
                       : guarded(module, reflection, tensor_bytes);
  const auto apply = [&](const auto& pass, const auto&... arguments) {
    const Module so_far(spirv);
    spirv = pass(so_far, find_entry(so_far, spec.entry), arguments...);
  };
  if (!reflection.shared.empty()) {
    apply(with_tame_shared_memory, reflection.shared, *dispatch.layout,
          static_cast<std::uint32_t>(dispatch.invocations()), rewrite.poison);
  }
  if (rewrite.logs == Logs::laps) apply(counting_laps, log);
  if (spec.subgroup_size != 0 && std::ranges::count(device.limits().subgroup_sizes, spec.subgroup_size) == 0)
    apply(with_narrow_subgroups, dispatch.group, spec.subgroup_size);
  spec.spirv = spirv;
  compiled.pipeline = device.compile(spec);
  return compiled;
}

}  // namespace

std::shared_ptr<Pipelines> no_pipelines() { return std::make_shared<Pipelines>(); }

const Compiled& compile(const Program& program, const Dispatch& dispatch, Rewrite rewrite,
                        vulkan::Device& device) {
  if (program.subgroup_size == 0 && !dispatch.shader->reflection.uses_subgroups) rewrite.subgroup_size = 0;
  if (!dispatch.pipelines) dispatch.pipelines = no_pipelines();
  Compiled& compiled = (*dispatch.pipelines)[rewrite];
  if (!compiled.pipeline) compiled = build(dispatch, rewrite, device);
  return compiled;
}

}  // namespace gradgate::shader
