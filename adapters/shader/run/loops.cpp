#include "adapters/shader/run/loops.h"

#include <algorithm>

#include "adapters/shader/run/machine.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// The driver counts for a whole subgroup, and some laps of its own, so the margin is wide.
constexpr std::uint32_t too_many_laps = 60'000;

/// Distributions patch their drivers, so a trial says more than a version.
bool cuts_loops(vulkan::Device& device) {
  if (!device.description().device.starts_with("llvmpipe")) return false;
  const Words spirv = compile_glsl(R"(#version 450
    layout(binding = 0) buffer Counts { uint wanted, done; };
    void main() { uint laps = 0; while (laps < wanted) laps += 1 + done; done = laps; })");
  std::array<std::uint32_t, 2> counts{70'000, 0};
  const std::array bindings{vulkan::Binding{.buffer = device.allocate(sizeof counts)}};
  device.upload(bindings[0].buffer, 0, std::as_bytes(std::span(counts)));
  device.dispatch(device.compile({.spirv = spirv, .bindings = {{{0, 0}, vulkan::Descriptor::storage}}}),
                  bindings, {}, {1, 1, 1});
  device.download(bindings[0].buffer, 0, std::as_writable_bytes(std::span(counts)));
  return counts[1] < counts[0];
}

bool has_loops(const Step* step) {
  const Module& module = std::get<Dispatch>(step->action).shader->module;
  return std::ranges::count(module.instructions(), spv::Op::OpLoopMerge, &Instruction::op) > 0;
}

}  // namespace

void require_whole_loops(const Program& program) {
  if (program.loops_fit || std::ranges::none_of(program.dispatches(), has_loops)) return;
  static const bool cut = cuts_loops(shared_device());
  if (!cut) return;
  Machine machine(program);
  const auto run = [&](const Step& step) {
    if (std::holds_alternative<Clear>(step.action)) return machine.run(step);
    if (machine.count_laps(step) < too_many_laps) return;
    throw Unsupported(
        phrase("{} loops {} times or more, and this driver ({}) silently ends loops after 65535 laps; "
               "use a newer Mesa, a GPU or a smaller size",
               step.name, too_many_laps, shared_device().description().driver));
  };
  machine.reset(program.initial_values({}));
  for (const Step& step : program.forward) run(step);
  machine.set_upstream(program.any_upstream());
  for (const Step& step : program.backward) run(step);
  program.loops_fit = true;
}

}  // namespace gradgate::shader
