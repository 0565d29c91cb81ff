#include "adapters/shader/run/requirements.h"

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

/// Vulkan's feature for each capability that gradgate can enable; empty where every device has it, and for
/// atomics, whose feature depends on the memory that they work on.
const std::map<std::string_view, std::string_view> capability_features{
    {"Matrix", ""},
    {"Shader", ""},
    {"DeviceGroup", ""},
    {"Sampled1D", ""},
    {"Image1D", ""},
    {"SampledBuffer", ""},
    {"ImageBuffer", ""},
    {"ImageQuery", ""},
    {"DerivativeControl", ""},
    {"StorageImageExtendedFormats", ""},
    {"ShaderNonUniform", "runtimeDescriptorArray"},
    {"RuntimeDescriptorArray", "runtimeDescriptorArray"},
    {"Float16", "shaderFloat16"},
    {"Float64", "shaderFloat64"},
    {"Int8", "shaderInt8"},
    {"Int16", "shaderInt16"},
    {"Int64", "shaderInt64"},
    {"Int64Atomics", ""},
    {"StorageBuffer16BitAccess", "storageBuffer16BitAccess"},
    {"StorageUniform16", "uniformAndStorageBuffer16BitAccess"},
    {"UniformAndStorageBuffer16BitAccess", "uniformAndStorageBuffer16BitAccess"},
    {"StoragePushConstant16", "storagePushConstant16"},
    {"StorageBuffer8BitAccess", "storageBuffer8BitAccess"},
    {"UniformAndStorageBuffer8BitAccess", "uniformAndStorageBuffer8BitAccess"},
    {"StoragePushConstant8", "storagePushConstant8"},
    {"VariablePointersStorageBuffer", "variablePointersStorageBuffer"},
    {"VariablePointers", "variablePointers"},
    {"PhysicalStorageBufferAddresses", "bufferDeviceAddress"},
    {"VulkanMemoryModel", "vulkanMemoryModel"},
    {"VulkanMemoryModelDeviceScope", "vulkanMemoryModelDeviceScope"},
    {"GroupNonUniform", "VK_SUBGROUP_FEATURE_BASIC_BIT"},
    {"GroupNonUniformVote", "VK_SUBGROUP_FEATURE_VOTE_BIT"},
    {"GroupNonUniformArithmetic", "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"},
    {"GroupNonUniformBallot", "VK_SUBGROUP_FEATURE_BALLOT_BIT"},
    {"GroupNonUniformShuffle", "VK_SUBGROUP_FEATURE_SHUFFLE_BIT"},
    {"GroupNonUniformShuffleRelative", "VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT"},
    {"GroupNonUniformClustered", "VK_SUBGROUP_FEATURE_CLUSTERED_BIT"},
    {"GroupNonUniformQuad", "VK_SUBGROUP_FEATURE_QUAD_BIT"},
    {"GroupNonUniformRotateKHR", "shaderSubgroupRotate"},
    {"SubgroupBallotKHR", "VK_EXT_shader_subgroup_ballot"},
    {"SubgroupVoteKHR", "VK_EXT_shader_subgroup_vote"},
    {"DenormPreserve", "shaderDenormPreserve"},
    {"DenormFlushToZero", "shaderDenormFlushToZero"},
    {"SignedZeroInfNanPreserve", "shaderSignedZeroInfNanPreserve"},
    {"RoundingModeRTE", "shaderRoundingModeRTE"},
    {"RoundingModeRTZ", "shaderRoundingModeRTZ"},
    {"FloatControls2", "shaderFloatControls2"},
    {"DotProduct", "shaderIntegerDotProduct"},
    {"DotProductInputAll", "shaderIntegerDotProduct"},
    {"DotProductInput4x8Bit", "shaderIntegerDotProduct"},
    {"DotProductInput4x8BitPacked", "shaderIntegerDotProduct"},
    {"AtomicFloat16AddEXT", ""},
    {"AtomicFloat32AddEXT", ""},
    {"AtomicFloat64AddEXT", ""},
    {"AtomicFloat16MinMaxEXT", ""},
    {"AtomicFloat32MinMaxEXT", ""},
    {"AtomicFloat64MinMaxEXT", ""},
    {"ShaderClockKHR", "shaderSubgroupClock"},
    {"ExpectAssumeKHR", "shaderExpectAssume"},
    {"WorkgroupMemoryExplicitLayoutKHR", "workgroupMemoryExplicitLayout"},
    {"WorkgroupMemoryExplicitLayout8BitAccessKHR", "workgroupMemoryExplicitLayout"},
    {"WorkgroupMemoryExplicitLayout16BitAccessKHR", "workgroupMemoryExplicitLayout"},
    {"CooperativeMatrixKHR", "cooperativeMatrix"},
    {"BFloat16TypeKHR", "shaderBFloat16Type"},
    {"BFloat16DotProductKHR", "shaderBFloat16DotProduct"},
    {"BFloat16CooperativeMatrixKHR", "shaderBFloat16CooperativeMatrix"}};

/// The extensions of SPIR-V that come with no capability.
const std::map<std::string_view, std::string_view> extension_features{
    {"SPV_KHR_subgroup_uniform_control_flow", "VK_KHR_shader_subgroup_uniform_control_flow"},
    {"SPV_KHR_maximal_reconvergence", "VK_KHR_shader_maximal_reconvergence"}};

/// Such as "shaderSharedFloat32AtomicAdd"; empty for any other instruction, and for integers of 32 bits.
std::string atomic_feature(const Module& module, const Instruction& at) {
  using spv::Op;
  const bool extreme = at.op == Op::OpAtomicFMinEXT || at.op == Op::OpAtomicFMaxEXT;
  const bool sum = at.op == Op::OpAtomicFAddEXT;
  if (!extreme && !sum && (at.op < Op::OpAtomicLoad || at.op > Op::OpAtomicXor)) return "";
  const Instruction& type = module.pointee(at.operands[0]);
  const bool floating = type.op == Op::OpTypeFloat;
  if (!floating && (type.op != Op::OpTypeInt || type.operands[0] != 64)) return "";
  const bool shared = static_cast<spv::StorageClass>(module.type_of(at.operands[0]).operands[0]) ==
                      spv::StorageClass::Workgroup;
  return phrase("shader{}{}{}Atomic{}", shared ? "Shared" : "Buffer", floating ? "Float" : "Int",
                type.operands[0],
                sum       ? "Add"
                : extreme ? "MinMax"
                          : "s");
}

void require_features(const vulkan::Limits& limits, const Module& module) {
  const auto version = [](std::uint32_t word) { return phrase("{}.{}", word >> 16, word >> 8 & 0xff); };
  if (module.version() > limits.spirv_version) {
    throw std::runtime_error(phrase("it is SPIR-V {}, but the device takes {} at most",
                                    version(module.version()), version(limits.spirv_version)));
  }
  for (const Instruction& at : module.instructions()) {
    if (const std::string atomic = atomic_feature(module, at);
        !atomic.empty() && !limits.features.contains(atomic))
      throw std::runtime_error(phrase("it uses {}, but the device lacks {}", spv::OpToString(at.op), atomic));
    if (at.op != spv::Op::OpCapability && at.op != spv::Op::OpExtension) continue;
    const bool capability = at.op == spv::Op::OpCapability;
    const std::string name =
        capability ? spv::CapabilityToString(static_cast<spv::Capability>(at.operands[0])) : at.text(0);
    const auto& table = capability ? capability_features : extension_features;
    const auto feature = table.find(name);
    if (feature == table.end()) {
      if (capability)
        throw std::runtime_error(phrase("it needs the capability {}, which gradgate cannot enable", name));
    } else if (!feature->second.empty() && !limits.features.contains(feature->second)) {
      throw std::runtime_error(phrase("it needs {}, but the device lacks {}", name, feature->second));
    }
  }
}

void require_within(const vulkan::Limits& limits, const Dispatch& dispatch) {
  if (!std::ranges::equal(dispatch.group, limits.group_size, std::less_equal()) ||
      dispatch.invocations() == 0 || dispatch.invocations() > limits.invocations) {
    throw std::runtime_error(
        phrase("its work group is {}, but the device takes {} at most, and 1 to {} invocations in all",
               bracketed(dispatch.group), bracketed(limits.group_size), limits.invocations));
  }
  if (!std::ranges::equal(dispatch.groups, limits.groups, std::less_equal())) {
    throw std::runtime_error(phrase("it has {} groups, but the device takes {} at most",
                                    bracketed(dispatch.groups), bracketed(limits.groups)));
  }
  const auto require = [](std::uint64_t needed, std::uint64_t limit, std::string_view what) {
    if (needed > limit)
      throw std::runtime_error(phrase("it has {} {}, but the device takes {} at most", needed, what, limit));
  };
  const Module& module = dispatch.shader->module;
  std::uint64_t shared = 0;
  for (const Id variable : dispatch.shader->reflection.shared) {
    const Id type = module.pointee(variable).result;
    // Blocks lie over one another.
    const std::uint64_t bytes = dispatch.layout->packed_bytes(type);
    shared = module.decoration({type}, spv::Decoration::Block) ? std::max(shared, bytes) : shared + bytes;
  }
  require(shared, limits.shared_bytes, "bytes of shared memory");
  require(dispatch.push_constants.bytes.size(), limits.push_bytes, "bytes of push constants");
  std::uint64_t uniforms = 0;
  for (const auto& [location, binding] : dispatch.bindings) {
    const auto* block = std::get_if<Block>(&binding);
    if (block == nullptr || !block->uniform) continue;
    ++uniforms;
    require(block->bytes.size(), limits.uniform_bytes, "bytes in a uniform buffer");
  }
  require(uniforms, limits.uniform_buffers, "uniform buffers");
  require(dispatch.bindings.size() - uniforms, limits.storage_buffers, "storage buffers");
}

}  // namespace

bool fits_subgroups(const Program& program, const vulkan::Limits& limits, std::uint32_t size) {
  if (std::ranges::count(limits.subgroup_sizes, size) == 0) return false;
  return limits.subgroup_sizes.size() == 1 ||
         std::ranges::all_of(program.dispatches(), [&](const Step* step) {
           return std::get<Dispatch>(step->action).invocations() <= 1.0 * size * limits.subgroups;
         });
}

std::uint32_t require_support(const Program& program, const vulkan::Device& device) {
  const vulkan::Limits& limits = device.limits();
  for (const Step* step : program.dispatches()) {
    const auto& dispatch = std::get<Dispatch>(step->action);
    try {
      require_features(limits, dispatch.shader->module);
      require_within(limits, dispatch);
    } catch (const std::runtime_error& lack) {
      throw LayerError(phrase("{}: {}", step->name, lack.what()));
    }
  }
  const std::uint32_t wanted = program.subgroup_size != 0 ? program.subgroup_size : customary_subgroup_size;
  if (fits_subgroups(program, limits, wanted)) return wanted;
  if (program.subgroup_size == 0) return limits.subgroup_sizes.front();
  throw Unsupported(phrase("the manifest requires subgroups of {}, but {} offers {}", wanted,
                           device.description().device, listing(limits.subgroup_sizes)));
}

}  // namespace gradgate::shader
