/* The driver MOCK_DRIVER (lavapipe), less one feature: float sums in the memory that MOCK_LACKS names. AMD's
 * GPUs before RDNA 3 lack them in buffers, and Intel's Arc in shared memory. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

static void* real(const char* name) { return dlsym(dlopen(getenv("MOCK_DRIVER"), RTLD_NOW), name); }

static PFN_vkGetPhysicalDeviceFeatures2 real_features;

static void fewer_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  real_features(device, features);
  for (VkBaseOutStructure* link = features->pNext; link; link = link->pNext) {
    if (link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT) continue;
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT* atomics = (void*)link;
    const int shared = strcmp(getenv("MOCK_LACKS"), "Shared") == 0;
    *(shared ? &atomics->shaderSharedFloat32AtomicAdd : &atomics->shaderBufferFloat32AtomicAdd) = VK_FALSE;
  }
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  PFN_vkVoidFunction found = ((PFN_vkGetInstanceProcAddr)real(__func__))(instance, name);
  if (!found || !strstr(name, "vkGetPhysicalDeviceFeatures2")) return found;
  real_features = (PFN_vkGetPhysicalDeviceFeatures2)found;
  return (PFN_vkVoidFunction)fewer_features;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return ((VkResult (*)(uint32_t*))real(__func__))(version);
}

PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char* name) {
  return ((PFN_vkGetInstanceProcAddr)real(__func__))(instance, name);
}
