/* Momentum that owns its state, and as a kernel. Each case but the first of its kind has one fault. */
#include <gradgate/c.h>
#include <math.h>
#include <stdlib.h>

enum Fault { NONE, SKIPS_TAIL, OVERRUNS, LOSES_STATE, STOPS_AT_MISSING, DIVIDES_BY_NORM };
enum { MOST_PARAMETERS = 8 };

typedef struct Momentum {
  enum Fault fault;
  float factor;
  size_t count;
  int64_t sizes[MOST_PARAMETERS];
  float* buffers[MOST_PARAMETERS];
} Momentum;

static int64_t size_of(const DLTensor* tensor) {
  int64_t size = 1;
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) size *= tensor->shape[axis];
  return size;
}

static int32_t create(const GradgateBuild* build, void** handle, GradgateReply* reply) {
  const GradgateSetting* factor = gradgate_setting(build, "momentum");
  Momentum* made = *handle = calloc(1, sizeof(Momentum));
  (void)reply;
  made->fault = *(const enum Fault*)build->data;
  made->factor = factor != NULL ? (float)factor->number : 0.9F;
  made->count = build->parameter_count;
  for (size_t i = 0; i < made->count; ++i) {
    made->sizes[i] = size_of(&build->parameters[i]);
    made->buffers[i] = calloc(made->sizes[i], sizeof(float));
  }
  return GRADGATE_OK;
}

static void destroy(void* handle) {
  Momentum* own = handle;
  for (size_t i = 0; i < own->count; ++i) free(own->buffers[i]);
  free(own);
}

static int32_t slots(void* handle, GradgateReply* reply) {
  Momentum* own = handle;
  for (size_t i = 0; i < own->count; ++i) {
    char name[] = "0.velocity";
    name[0] = (char)('0' + i);
    reply->slot(reply, name, GRADGATE_BUFFER, gradgate_floats(own->buffers[i], 32, 1, &own->sizes[i]));
  }
  return GRADGATE_OK;
}

static int32_t update(void* handle, const GradgateUpdate* given, GradgateReply* reply) {
  const Momentum* own = handle;
  (void)reply;
  for (size_t p = 0; p < given->count; ++p) {
    float* weight = given->parameters[p].data;
    const float* gradient = given->gradients[p].data;
    float* buffer = own->count > 0 ? own->buffers[p] : given->state[0].data;
    int64_t size = size_of(&given->parameters[p]);
    if (gradient == NULL && own->fault == STOPS_AT_MISSING) break;
    if (gradient == NULL) continue;
    if (own->fault == SKIPS_TAIL && size > 64) size -= size % 64;
    if (own->fault == OVERRUNS) buffer[size] = 0;
    for (int64_t i = 0; i < size; ++i) {
      buffer[i] = own->factor * buffer[i] + gradient[i];
      weight[i] -= (float)given->learning_rate * buffer[i];
      if (own->fault == DIVIDES_BY_NORM) weight[i] -= 1e-3F * buffer[i] / fabsf(buffer[i]);
    }
  }
  return GRADGATE_OK;
}

static int32_t save(void* handle, GradgateReply* reply) {
  const Momentum* own = handle;
  for (size_t i = 0; i < own->count; ++i) reply->bytes(reply, own->buffers[i], own->sizes[i] * sizeof(float));
  return GRADGATE_OK;
}

static int32_t load(void* handle, const void* data, size_t size, GradgateReply* reply) {
  const Momentum* own = handle;
  const float* next = data;
  (void)size;
  (void)reply;
  for (size_t p = 0; p < own->count - (own->fault == LOSES_STATE); ++p) {
    for (int64_t i = 0; i < own->sizes[p]; ++i) own->buffers[p][i] = *next++;
  }
  return GRADGATE_OK;
}

static const enum Fault faults[] = {NONE,        SKIPS_TAIL,       OVERRUNS,
                                    LOSES_STATE, STOPS_AT_MISSING, DIVIDES_BY_NORM};
static const char* const state[] = {"momentum_buffer", NULL};

#ifndef DECLARED
#define DECLARED "{\"reference\": {\"target\": \"sgd.py\"}, \"options\": {\"momentum\": [0.9, 0.5]}}"
#endif
#define COMMON(fault) \
  .data = &faults[fault], .create = create, .destroy = destroy, .update = update, .learning_rate = 0.05
#define OWNING(fault) \
  COMMON(fault), .slots = slots, .save = save, .load = load, .flags = GRADGATE_SKIPS_MISSING_GRADIENTS

static const GradgateCase cases[] = {
    {.name = "kernel", COMMON(NONE), .state = state, .declarations = DECLARED},
    {.name = "skips_tail", COMMON(SKIPS_TAIL), .state = state, .declarations = DECLARED},
    {.name = "overruns", COMMON(OVERRUNS), .state = state},
    {.name = "divides_by_norm", COMMON(DIVIDES_BY_NORM), .state = state},
    {.name = "owning", OWNING(NONE), .declarations = DECLARED},
    {.name = "loses_state", OWNING(LOSES_STATE)},
    {.name = "stops_at_missing", OWNING(STOPS_AT_MISSING)},
};

GRADGATE_C_PLUGIN("c", cases)
