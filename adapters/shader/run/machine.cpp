#include "adapters/shader/run/machine.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "adapters/shader/run/requirements.h"
#include "adapters/shader/spirv/guard.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// With the guards after it, and up to a whole number of the widest element.
std::uint64_t guarded_bytes(const Tensor& tensor) { return (tensor.bytes() + 7) / 8 * 8 + guard_bytes; }

void fill(std::span<std::byte> memory, const Bytes& pattern) {
  for (std::size_t i = 0; i < memory.size(); ++i) memory[i] = pattern[i % pattern.size()];
}

}  // namespace

vulkan::Device& shared_device() {
  static vulkan::Device device;
  return device;
}

Machine::Machine(const Program& program)
    : program_(program), device_(shared_device()), subgroup_size_(require_support(program, device_)) {
  for (const Step* step : program.dispatches()) {
    if (!std::get<Dispatch>(step->action).addressed().empty()) lead_ = guard_bytes;
  }
  for (const Tensor& tensor : program.tensors)
    buffers_.push_back(tensor.alias ? nullptr : device_.allocate(lead_ + guarded_bytes(tensor)));
}

void Machine::reset(std::span<const Bytes> slots, const std::optional<Poison>& poison) {
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const Tensor& tensor = program_.tensors[index];
    if (tensor.alias) continue;
    Bytes image(lead_ + guarded_bytes(tensor));
    const std::span<std::byte> inside = std::span(image).subspan(lead_, tensor.bytes());
    if (poison && poison->tensor == index) {
      fill(poison->in_guards ? std::span(image) : inside, tensor.element.encode(Values{poison->value}));
      if (poison->in_guards) std::ranges::fill(inside, std::byte());
    }
    if (index < slots.size()) std::ranges::copy(slots[index], inside.begin());
    device_.upload(buffers_[index], 0, image);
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
    write(*output.gradient, program_.tensors[*output.gradient].element.encode(upstream[i]));
  }
}

void Machine::run(const Step& step, const std::optional<SharedPoison>& poison) {
  if (const auto* clear = std::get_if<Clear>(&step.action)) {
    write(clear->tensor, Bytes(program_.tensors[clear->tensor].bytes()));
  } else {
    dispatch(step, {.poison = poison});
  }
}

Trace Machine::trace(const Step& step) {
  Trace trace{&dispatch(step, {.logs = Logs::accesses}).traced};
  const std::uint32_t count = logged();
  trace.complete = count <= log_capacity;
  trace.events.resize(std::min(count, log_capacity));
  device_.download(log_, sizeof(Event), std::as_writable_bytes(std::span(trace.events)));
  for (const std::size_t tensor : std::get<Dispatch>(step.action).addressed())
    trace.addresses[tensor] = address(tensor);
  return trace;
}

std::uint32_t Machine::count_laps(const Step& step) {
  dispatch(step, {.logs = Logs::laps});
  return logged();
}

std::uint32_t Machine::logged() {
  std::uint32_t count = 0;
  device_.download(log_, 0, std::as_writable_bytes(std::span(&count, 1)));
  return count;
}

Bytes Machine::read(std::size_t tensor) {
  Bytes bytes(program_.tensors[tensor].bytes());
  device_.download(buffers_[program_.home(tensor)], lead_, bytes);
  return bytes;
}

Positions Machine::strays(const BoundTensor& bound, double poison) {
  const Tensor& tensor = program_.tensors[bound.tensor];
  const Bytes pattern = tensor.element.encode(Values{poison});
  const std::uint64_t end = std::max(bound.bytes, tensor.bytes());
  Positions positions;
  const auto scan = [&](std::int64_t start, std::uint64_t length) {
    Bytes guard(length);
    device_.download(buffers_[bound.tensor], lead_ + start, guard);
    for (std::int64_t at = 0; at < std::ssize(guard); at += std::ssize(pattern)) {
      if (std::memcmp(&guard[at], pattern.data(), pattern.size()) == 0) continue;
      positions.insert((start < 0 ? start + at : aimed_offset(start + at, end, bound.array)) /
                       std::ssize(pattern));
    }
  };
  scan(-static_cast<std::int64_t>(lead_), lead_);
  scan(end, guarded_bytes(tensor) - end);
  return positions;
}

void Machine::write(std::size_t tensor, const Bytes& bytes) {
  device_.upload(buffers_[tensor], lead_, bytes);
}

std::uint64_t Machine::address(std::size_t tensor) const {
  return device_.address(*buffers_[tensor]) + lead_;
}

const Compiled& Machine::dispatch(const Step& step, Rewrite rewrite) try {
  const auto& dispatch = std::get<Dispatch>(step.action);
  rewrite.subgroup_size = subgroup_size_;
  const Compiled& compiled = compile(program_, dispatch, rewrite, device_);
  const auto contents_of = [&](const Block& block) {
    Bytes bytes = block.bytes;
    for (const auto& [offset, tensor] : block.addresses) {
      const std::uint64_t pointer = address(tensor);
      std::memcpy(&bytes[offset], &pointer, sizeof pointer);
    }
    return bytes;
  };
  std::vector<Bytes> uniforms;
  uniforms.reserve(dispatch.bindings.size());
  std::vector<vulkan::Binding> bindings;
  for (const auto& [location, binding] : dispatch.bindings) {
    if (const auto* bound = std::get_if<BoundTensor>(&binding)) {
      bindings.push_back({.buffer = buffers_[bound->tensor], .offset = lead_, .written = bound->writable});
    } else if (const auto& block = std::get<Block>(binding); block.uniform) {
      bindings.push_back({.written = false, .contents = uniforms.emplace_back(contents_of(block))});
    } else {
      bindings.push_back({.buffer = device_.allocate(block.bytes.size())});
      device_.upload(bindings.back().buffer, 0, contents_of(block));
    }
  }
  if (rewrite.logs != Logs::nothing) {
    if (!log_) log_ = device_.allocate((log_capacity + 1) * sizeof(Event));
    device_.upload(log_, 0, Bytes(sizeof(Event)));
    bindings.push_back({.buffer = log_});
  }
  std::vector<vulkan::Binding> addressed;
  for (const std::size_t tensor : dispatch.addressed()) addressed.push_back({.buffer = buffers_[tensor]});
  device_.dispatch(compiled.pipeline, bindings, contents_of(dispatch.push_constants), dispatch.groups,
                   addressed);
  return compiled;
} catch (const Breakdown&) {
  throw;
} catch (const std::runtime_error& error) {
  throw LayerError(phrase("{}: {}", step.name, error.what()));
}

}  // namespace gradgate::shader
