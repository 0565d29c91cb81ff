/* The driver MOCK_DRIVER (lavapipe) behind a thin wrapper. MOCK_ONCE names a file that does not exist yet.
 * MOCK_LOSE=n loses the first device at its nth submit; MOCK_MIN=1 reports Vulkan 1.1 and its minimum limits.
 */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>
static void* lib(void) {
  static void* h;
  return h ? h : (h = dlopen(getenv("MOCK_DRIVER"), RTLD_NOW));
}
static PFN_vkGetDeviceProcAddr gdpa;
static PFN_vkQueueSubmit submit;
static PFN_vkGetPhysicalDeviceProperties p1;
static PFN_vkGetPhysicalDeviceProperties2 p2;
static VkResult my_submit(VkQueue q, uint32_t n, const VkSubmitInfo* s, VkFence f) {
  static int count;
  static VkQueue lost;
  const char* at = getenv("MOCK_LOSE");
  if (at && ++count == strtol(at, NULL, 10) && open(getenv("MOCK_ONCE"), O_CREAT | O_EXCL, 0600) >= 0)
    lost = q;
  return q == lost ? VK_ERROR_DEVICE_LOST : submit(q, n, s, f);
}
static void shrink(VkPhysicalDeviceProperties* p) {
  if (!getenv("MOCK_MIN")) return;
  VkPhysicalDeviceLimits* l = &p->limits;
  p->apiVersion = VK_API_VERSION_1_1;
  l->maxPerStageDescriptorStorageBuffers = 4;
  l->maxComputeSharedMemorySize = 16384;
  l->maxComputeWorkGroupInvocations = 128;
  l->maxPushConstantsSize = 128;
  l->maxUniformBufferRange = 16384;
  l->minStorageBufferOffsetAlignment = l->minUniformBufferOffsetAlignment = 256;
  l->nonCoherentAtomSize = 256;
  l->maxBoundDescriptorSets = 4;
}
static void my_p1(VkPhysicalDevice d, VkPhysicalDeviceProperties* p) {
  p1(d, p);
  shrink(p);
}
static void my_p2(VkPhysicalDevice d, VkPhysicalDeviceProperties2* p) {
  p2(d, p);
  shrink(&p->properties);
}
static PFN_vkVoidFunction my_gdpa(VkDevice d, const char* n) {
  PFN_vkVoidFunction f = gdpa(d, n);
  if (f && !strcmp(n, "vkQueueSubmit")) {
    submit = (PFN_vkQueueSubmit)f;
    return (PFN_vkVoidFunction)my_submit;
  }
  return !strcmp(n, "vkGetDeviceProcAddr") ? (PFN_vkVoidFunction)my_gdpa : f;
}
PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance i, const char* n) {
  PFN_vkVoidFunction f = ((PFN_vkGetInstanceProcAddr)dlsym(lib(), "vk_icdGetInstanceProcAddr"))(i, n);
  if (!f) return f;
  if (!strcmp(n, "vkGetDeviceProcAddr")) {
    gdpa = (PFN_vkGetDeviceProcAddr)f;
    return (PFN_vkVoidFunction)my_gdpa;
  }
  if (!strcmp(n, "vkGetPhysicalDeviceProperties")) {
    p1 = (void*)f;
    return (PFN_vkVoidFunction)my_p1;
  }
  if (!strncmp(n, "vkGetPhysicalDeviceProperties2", 30)) {
    p2 = (void*)f;
    return (PFN_vkVoidFunction)my_p2;
  }
  return f;
}
VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* v) {
  return ((VkResult (*)(uint32_t*))dlsym(lib(), "vk_icdNegotiateLoaderICDInterfaceVersion"))(v);
}
PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance i, const char* n) {
  return ((PFN_vkGetInstanceProcAddr)dlsym(lib(), "vk_icdGetPhysicalDeviceProcAddr"))(i, n);
}
