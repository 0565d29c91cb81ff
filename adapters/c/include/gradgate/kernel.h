/* Optional: makes a case of a forward and a backward that work on plain arrays. It allocates the arrays,
 * draws their values from the seed, and answers gradgate's callbacks. See docs/c.md. */
#ifndef GRADGATE_KERNEL_H
#define GRADGATE_KERNEL_H

#include <stdlib.h>
#include <string.h>

#include "c.h"

/* NOLINTBEGIN(modernize-use-nullptr): this is C. */

/* Two more roles, beside those of slots. Both are zeroed before forward, and kept for backward. */
enum { GRADGATE_OUTPUT = 100, GRADGATE_SCRATCH = 101 };

enum { GRADGATE_FLOAT32, GRADGATE_FLOAT64, GRADGATE_INT32, GRADGATE_INT64 };
enum { GRADGATE_MAX_RANK = 8, GRADGATE_MAX_ARRAYS = 32 };

typedef struct GradgateArray {
  const char* name;
  int32_t role;
  int64_t shape[GRADGATE_MAX_RANK]; /* Ends at the first 0. */
  int32_t type;
  /* Values are uniform from one to the other. If both are 0, floats go from -1 to 1. */
  double low, high;
} GradgateArray;

typedef struct GradgateKernel {
  /* values[i] is the array that arrays[i] describes. */
  void (*forward)(void** values);
  /* gradients[i] holds the upstream gradient of an output. For the others it starts as zeros. NULL for a
   * kernel that has no backward. */
  void (*backward)(void** values, void** gradients);
  GradgateArray arrays[GRADGATE_MAX_ARRAYS]; /* Ends at the first without a name. */
} GradgateKernel;

/* The fields of a GradgateCase, for {GRADGATE_KERNEL("name", &kernel), .flags = ...}. */
#define GRADGATE_KERNEL(case_name, kernel)                                                                \
  .name = (case_name), .data = (kernel), .create = gradgate_kernel_create,                                \
  .destroy = gradgate_kernel_destroy, .slots = gradgate_kernel_slots, .forward = gradgate_kernel_forward, \
  .backward = gradgate_kernel_backward

/* The rest is not for plugins to call. */

typedef struct GradgateKernelLayer {
  GradgateKernel kernel;
  size_t count;
  void* values[GRADGATE_MAX_ARRAYS];
  void* gradients[GRADGATE_MAX_ARRAYS];
  size_t bytes[GRADGATE_MAX_ARRAYS];
} GradgateKernelLayer;

static inline DLTensor gradgate_kernel_tensor(GradgateArray* array, void* data) {
  const int wide = array->type == GRADGATE_FLOAT64 || array->type == GRADGATE_INT64;
  DLTensor tensor = gradgate_floats(data, wide ? 64 : 32, 0, array->shape);
  while (tensor.ndim < GRADGATE_MAX_RANK && array->shape[tensor.ndim] != 0) ++tensor.ndim;
  if (array->type >= GRADGATE_INT32) tensor.dtype.code = kDLInt;
  return tensor;
}

static inline void gradgate_kernel_draw(const GradgateArray* array, void* data, size_t count,
                                        uint64_t* state) {
  const int integers = array->type >= GRADGATE_INT32;
  const int plain = array->low == 0 && array->high == 0 && !integers;
  const double low = plain ? -1 : array->low;
  const double width = plain ? 2 : array->high - low + integers;
  for (size_t i = 0; i < count; ++i) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    const double part = width * (double)(*state >> 40) / (1 << 24);
    if (array->type == GRADGATE_FLOAT32) ((float*)data)[i] = (float)(low + part);
    if (array->type == GRADGATE_FLOAT64) ((double*)data)[i] = low + part;
    if (array->type == GRADGATE_INT32) ((int32_t*)data)[i] = (int32_t)low + (int32_t)part;
    if (array->type == GRADGATE_INT64) ((int64_t*)data)[i] = (int64_t)low + (int64_t)part;
  }
}

static inline void gradgate_kernel_destroy(void* self) {
  GradgateKernelLayer* layer = (GradgateKernelLayer*)self;
  for (size_t i = 0; i < GRADGATE_MAX_ARRAYS; ++i) {
    free(layer->values[i]);
    free(layer->gradients[i]);
  }
  free(layer);
}

static inline int32_t gradgate_kernel_create(const GradgateBuild* build, void** self, GradgateReply* reply) {
  GradgateKernelLayer* layer = (GradgateKernelLayer*)calloc(1, sizeof *layer);
  if (!layer) return reply->fail(reply, GRADGATE_FAILED, "out of memory");
  layer->kernel = *(const GradgateKernel*)build->data;
  uint64_t state = (build->seed + 1) * 0x9E3779B97F4A7C15U + build->example;
  for (size_t i = 0; i < GRADGATE_MAX_ARRAYS && layer->kernel.arrays[i].name; layer->count = ++i) {
    GradgateArray* array = &layer->kernel.arrays[i];
    const DLTensor tensor = gradgate_kernel_tensor(array, NULL);
    size_t count = 1;
    for (int32_t axis = 0; axis < tensor.ndim; ++axis) count *= (size_t)array->shape[axis];
    /* One allocation for each, so that AddressSanitizer sees its ends. */
    layer->values[i] = calloc(count, tensor.dtype.bits / 8);
    layer->gradients[i] = calloc(count, tensor.dtype.bits / 8);
    layer->bytes[i] = count * (tensor.dtype.bits / 8);
    if (!layer->values[i] || !layer->gradients[i]) {
      gradgate_kernel_destroy(layer);
      return reply->fail(reply, GRADGATE_FAILED, "out of memory; check the shapes of the arrays");
    }
    gradgate_kernel_draw(array, layer->values[i], count, &state);
  }
  *self = layer;
  return GRADGATE_OK;
}

static inline int32_t gradgate_kernel_slots(void* self, GradgateReply* reply) {
  GradgateKernelLayer* layer = (GradgateKernelLayer*)self;
  for (size_t i = 0; i < layer->count; ++i) {
    GradgateArray* array = &layer->kernel.arrays[i];
    if (array->role < GRADGATE_OUTPUT)
      reply->slot(reply, array->name, array->role, gradgate_kernel_tensor(array, layer->values[i]));
  }
  return GRADGATE_OK;
}

/* The layer's arrays, with the inputs of the pass in place of the examples. */
static inline void gradgate_kernel_values(const GradgateKernelLayer* layer, const GradgatePass* pass,
                                          void** values) {
  size_t input = 0;
  for (size_t i = 0; i < layer->count; ++i) {
    const int32_t role = layer->kernel.arrays[i].role;
    values[i] =
        role == GRADGATE_INPUT || role == GRADGATE_CONSTANT ? pass->inputs[input++].data : layer->values[i];
  }
}

static inline int32_t gradgate_kernel_forward(void* self, const GradgatePass* pass, GradgateReply* reply) {
  GradgateKernelLayer* layer = (GradgateKernelLayer*)self;
  void* values[GRADGATE_MAX_ARRAYS];
  gradgate_kernel_values(layer, pass, values);
  for (size_t i = 0; i < layer->count; ++i) {
    if (layer->kernel.arrays[i].role >= GRADGATE_OUTPUT) memset(values[i], 0, layer->bytes[i]);
  }
  layer->kernel.forward(values);
  for (size_t i = 0; i < layer->count; ++i) {
    GradgateArray* array = &layer->kernel.arrays[i];
    if (array->role == GRADGATE_OUTPUT)
      reply->tensor(reply, array->name, gradgate_kernel_tensor(array, values[i]));
  }
  return GRADGATE_OK;
}

static inline int32_t gradgate_kernel_backward(void* self, const GradgatePass* pass, GradgateReply* reply) {
  GradgateKernelLayer* layer = (GradgateKernelLayer*)self;
  void* values[GRADGATE_MAX_ARRAYS];
  void* gradients[GRADGATE_MAX_ARRAYS];
  size_t output = 0;
  if (!layer->kernel.backward) return reply->fail(reply, GRADGATE_UNSUPPORTED, "the kernel has no backward");
  gradgate_kernel_values(layer, pass, values);
  for (size_t i = 0; i < layer->count; ++i) {
    const int upstream = layer->kernel.arrays[i].role == GRADGATE_OUTPUT;
    gradients[i] = upstream ? pass->upstream[output++].data : memset(layer->gradients[i], 0, layer->bytes[i]);
  }
  layer->kernel.backward(values, gradients);
  for (size_t i = 0; i < layer->count; ++i) {
    GradgateArray* array = &layer->kernel.arrays[i];
    if (array->role == GRADGATE_PARAMETER || array->role == GRADGATE_INPUT)
      reply->tensor(reply, array->name, gradgate_kernel_tensor(array, gradients[i]));
  }
  return GRADGATE_OK;
}

/* NOLINTEND(modernize-use-nullptr) */

#endif
