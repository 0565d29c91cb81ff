#include "engines/vulkan/launcher.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "engines/engine.h"
#include "harness/base/phrase.h"

namespace gradgate::vulkan {
namespace {

using engines::Operand;
using engines::View;

#include "gradgate_vulkan_shaders.h"

using Code = std::span<const std::uint32_t>;

constexpr Code map_code[] = {
#define OP(name, operands, domain) map_##name##_spirv,
#include "engines/ops.def"
#undef OP
};
/// In the order of Shader.
constexpr Code other_code[] = {{}, reduce_spirv, scan_spirv, matmul_spirv, gather_spirv, scatter_spirv};

constexpr std::int64_t group_size = 64;
/// The least that Vulkan guarantees on one axis.
constexpr std::int64_t most_groups = 65535;

// What an operand is where it is not a view; these follow the values of engines::Type.
constexpr std::uint32_t scalar_kind = 6;
constexpr std::uint32_t position_kind = 7;

/// The uniform block of views.glsl. A Quad has one word for each operand.
struct Parameters {
  using Quad = std::array<std::uint32_t, 4>;
  std::uint32_t invocations = 0;
  std::uint32_t rank = 0;
  alignas(16) Quad arguments{};
  Quad offsets{};
  Quad scalar_low{};
  Quad scalar_high{};
  std::array<Quad, engines::max_rank> strides{};
  std::array<Quad, engines::max_rank> shape{};  ///< In the first word: std140 pads array elements to four.
};

std::uint32_t kind_of(const Operand& operand) {
  if (const auto* view = std::get_if<View>(&operand)) return static_cast<std::uint32_t>(view->type);
  return std::holds_alternative<engines::Position>(operand) ? position_kind : scalar_kind;
}

std::uint64_t scalar_bits(const Operand& operand, bool real) {
  if (const auto* number = std::get_if<float>(&operand)) return std::bit_cast<std::uint32_t>(*number);
  const auto* integer = std::get_if<std::int64_t>(&operand);
  if (!integer) return 0;
  return real ? std::bit_cast<std::uint32_t>(static_cast<float>(*integer)) : *integer;
}

/// Only the part of the buffer that the view covers, so that a slice of a huge tensor is within the limit.
Binding window(const View& view, std::int64_t reach) {
  const std::int64_t size = size_of(view.type);
  const std::int64_t begin = view.offset * size / binding_alignment * binding_alignment;
  const std::int64_t end = divide_up((view.offset + view.extent() + reach) * size, 4) * 4;
  return {.buffer = static_cast<DeviceMemory&>(view.buffer->memory()).buffer,
          .offset = static_cast<std::uint64_t>(begin),
          .bytes = static_cast<std::uint64_t>(end - begin),
          .written = false};
}

/// Without this execution mode a driver may assume that no value is infinite or NaN. Not every device has it,
/// so it cannot be in the source.
std::vector<std::uint32_t> preserving_specials(Code code) {
  constexpr std::uint32_t op_extension = 10;
  constexpr std::uint32_t op_entry_point = 15;
  constexpr std::uint32_t op_execution_mode = 16;
  constexpr std::uint32_t op_capability = 17;
  constexpr std::uint32_t mode = 4461;  // SignedZeroInfNanPreserve, as is the capability.
  constexpr std::uint32_t capability = 4466;
  constexpr auto name =
      std::bit_cast<std::array<std::uint32_t, 6>>(std::array<char, 24>{"SPV_KHR_float_controls"});
  constexpr std::size_t header = 5;

  std::vector<std::uint32_t> words(code.begin(), code.end());
  const auto first = [&](auto wanted) {
    auto instruction = words.begin() + header;
    while (!wanted(*instruction & 0xFFFF)) instruction += *instruction >> 16;
    return instruction;
  };
  const auto entry = first([](std::uint32_t op) { return op == op_entry_point; });
  words.insert(entry + (*entry >> 16), {4 << 16 | op_execution_mode, entry[2], mode, 32});
  auto place = first([](std::uint32_t op) { return op != op_capability; });
  place = words.insert(place, name.begin(), name.end());
  words.insert(place, {2 << 16 | op_capability, capability, 7 << 16 | op_extension});
  return words;
}

}  // namespace

const std::shared_ptr<Pipeline>& Launcher::pipeline(const Call& call) {
  const Code code = call.shader == Shader::map ? map_code[static_cast<int>(call.op)]
                                               : other_code[static_cast<int>(call.shader)];
  const Constants constants{call.real,
                            call.variant,
                            kind_of(call.operands[0]),
                            kind_of(call.operands[1]),
                            kind_of(call.operands[2]),
                            kind_of(call.operands[3])};
  std::shared_ptr<Pipeline>& pipeline = pipelines_[{code.data(), constants}];
  if (pipeline) return pipeline;
  const std::vector<std::uint32_t> words =
      device_.limits().preserves_specials ? preserving_specials(code) : std::vector(code.begin(), code.end());
  PipelineSpec spec{.spirv = words};
  for (std::uint32_t number = 0; number < call.operands.size(); ++number) {
    spec.bindings[{0, number}] = Descriptor::storage;
  }
  spec.bindings[{0, call.operands.size()}] = Descriptor::uniform;
  for (std::uint32_t id = 0; id < constants.size(); ++id) spec.constants[id] = constants[id];
  pipeline = device_.compile(spec);
  return pipeline;
}

void Launcher::launch(const Call& call) {
  const View& shape = call.shape ? *call.shape : std::get<View>(call.operands[0]);
  if (shape.count() > std::numeric_limits<std::int32_t>::max()) {
    throw Error(phrase("a tensor of {} elements is past the vulkan engine's limit of 2^31", shape.count()));
  }
  Parameters parameters{static_cast<std::uint32_t>(call.invocations), static_cast<std::uint32_t>(shape.rank)};
  for (int axis = 0; axis < shape.rank; ++axis) parameters.shape[axis][0] = shape.shape[axis];
  std::ranges::copy(call.arguments, parameters.arguments.begin());

  std::array<Binding, 5> bindings;
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (const auto* view = std::get_if<View>(&call.operands[i])) {
      bindings[i] = window(*view, call.reach[i]);
      parameters.offsets[i] = view->offset - bindings[i].offset / size_of(view->type);
      for (int axis = 0; axis < view->rank; ++axis) parameters.strides[axis][i] = view->strides[axis];
    } else {
      // The shader will not touch it, but Vulkan wants every binding filled.
      bindings[i] = bindings[0];
      const std::uint64_t bits = scalar_bits(call.operands[i], call.real);
      parameters.scalar_low[i] = bits;
      parameters.scalar_high[i] = bits >> 32;
    }
  }
  bindings[0].written = true;
  if (call.status) bindings[3] = {.buffer = call.status};
  bindings[4].contents = std::as_bytes(std::span(&parameters, 1));

  const std::int64_t groups = divide_up(call.invocations, group_size);
  const auto rows = static_cast<std::uint32_t>(divide_up(groups, most_groups));
  device_.dispatch(pipeline(call), bindings, {},
                   {static_cast<std::uint32_t>(divide_up(groups, rows)), rows, 1});
}

}  // namespace gradgate::vulkan
