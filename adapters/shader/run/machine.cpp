#include "adapters/shader/run/machine.h"

#include <algorithm>
#include <stdexcept>

#include "adapters/shader/spirv/guard.h"
#include "adapters/shader/text.h"
#include "core/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::uint64_t guard_words = guard_bytes / sizeof(std::uint32_t);

vulkan::Device& shared_device() {
  static vulkan::Device device;
  return device;
}

/// A driver need not notice any of these, and may then compute anything.
void require_within(const vulkan::Limits& limits, const Dispatch& dispatch) {
  std::array<std::uint32_t, 3> size{};
  double invocations = 1;
  bool fits = true;
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const GroupAxis& declared = dispatch.shader->reflection.group[axis];
    const bool specialized = declared.constant && dispatch.constants.contains(*declared.constant);
    size[axis] = specialized ? dispatch.constants.at(*declared.constant) : declared.size;
    invocations *= size[axis];
    fits = fits && size[axis] <= limits.group_size[axis];
  }
  if (!fits || invocations == 0 || invocations > limits.invocations) {
    throw std::runtime_error(
        phrase("its work group is {}, but the device takes {} at most, and 1 to {} invocations in all",
               bracketed(size), bracketed(limits.group_size), limits.invocations));
  }
  if (!std::ranges::equal(dispatch.groups, limits.groups, std::less_equal())) {
    throw std::runtime_error(phrase("it has {} groups, but the device takes {} at most",
                                    bracketed(dispatch.groups), bracketed(limits.groups)));
  }
}

}  // namespace

Machine::Machine(const Program& program) : program_(program), device_(shared_device()) {
  for (const Tensor& tensor : program.tensors)
    buffers_.push_back(device_.allocate(tensor.bytes() + guard_bytes));
}

void Machine::reset(std::span<const Words> slots, const std::optional<Poison>& poison) {
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const auto filler = [&](bool in_guards) {
      return poison && poison->tensor == index && poison->in_guards == in_guards ? poison->word : 0;
    };
    Words image = index < slots.size() ? slots[index] : Words(program_.tensors[index].size(), filler(false));
    image.insert(image.end(), guard_words, filler(true));
    write(index, image);
  }
}

void Machine::set_upstream(std::span<const Values> upstream) {
  const std::vector<std::size_t> outputs = program_.all(Use::output);
  if (upstream.size() != outputs.size()) throw std::invalid_argument("each output needs an upstream entry");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = program_.tensors[outputs[i]];
    if (!output.gradient || upstream[i].empty()) continue;
    if (std::ssize(upstream[i]) != output.size()) {
      throw std::out_of_range(phrase("the upstream gradient of {} has the wrong size", output.name));
    }
    write(*output.gradient, output.encode(upstream[i]));
  }
}

void Machine::run(const Step& step) try {
  if (const auto* clear = std::get_if<Clear>(&step.action)) {
    write(clear->tensor, Words(program_.tensors[clear->tensor].size()));
  } else {
    dispatch(std::get<Dispatch>(step.action));
  }
} catch (const Breakdown&) {
  throw;
} catch (const std::runtime_error& error) {
  throw LayerError(phrase("{}: {}", step.name, error.what()));
}

Words Machine::read(std::size_t tensor) { return read(tensor, 0, program_.tensors[tensor].bytes()); }

Words Machine::read_guards(std::size_t tensor) {
  return read(tensor, program_.tensors[tensor].bytes(), guard_bytes);
}

void Machine::write(std::size_t tensor, std::span<const std::uint32_t> words) {
  if (!words.empty()) device_.upload(buffers_[tensor], 0, std::as_bytes(words));
}

Words Machine::read(std::size_t tensor, std::uint64_t offset, std::uint64_t bytes) {
  Words words(bytes / sizeof(std::uint32_t));
  if (!words.empty()) device_.download(buffers_[tensor], offset, std::as_writable_bytes(std::span(words)));
  return words;
}

void Machine::dispatch(const Dispatch& dispatch) {
  if (!dispatch.pipeline) dispatch.pipeline = compile(dispatch);
  std::vector<vulkan::Binding> bindings;
  for (const auto& [location, binding] : dispatch.bindings) {
    if (const auto* bound = std::get_if<BoundTensor>(&binding)) {
      bindings.push_back({.buffer = buffers_[bound->tensor],
                          .bytes = program_.tensors[bound->tensor].bytes() + guard_bytes,
                          .written = bound->writable});
    } else {
      bindings.push_back({.written = false, .contents = std::get<Bytes>(binding)});
    }
  }
  device_.dispatch(dispatch.pipeline, bindings, dispatch.push_constants, dispatch.groups);
}

std::shared_ptr<vulkan::Pipeline> Machine::compile(const Dispatch& dispatch) const {
  require_within(device_.limits(), dispatch);
  const Shader& shader = *dispatch.shader;
  vulkan::PipelineSpec spec{.entry = shader.entry,
                            .push_bytes = static_cast<std::uint32_t>(dispatch.push_constants.size()),
                            .constants = dispatch.constants};
  std::map<Location, std::uint64_t> tensor_bytes;
  for (const auto& [location, binding] : dispatch.bindings) {
    const auto* bound = std::get_if<BoundTensor>(&binding);
    spec.bindings[location] = bound != nullptr ? vulkan::Descriptor::storage : vulkan::Descriptor::uniform;
    if (bound != nullptr) tensor_bytes[location] = program_.tensors[bound->tensor].bytes();
  }
  const Words spirv = guarded(shader.module, shader.reflection, tensor_bytes);
  spec.spirv = spirv;
  return device_.compile(spec);
}

}  // namespace gradgate::shader
