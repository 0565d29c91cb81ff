/* Shows the network to gradgate. Only the first five callbacks are required. */
#include <gradgate/c.h>
#include <stdlib.h>
#include <string.h>

#include "network.h"

enum { PARAMETER_COUNT = sizeof(Parameters) / sizeof(float) };

typedef struct Layer {
  Network network;
  float example[BATCH * INPUTS];
} Layer;

#define VECTOR(data, length) gradgate_floats(data, 32, 1, (int64_t[]){length})
#define MATRIX(data, rows, columns) gradgate_floats(data, 32, 2, (int64_t[]){rows, columns})

static void fill_uniform(float* values, size_t count, float bound, uint64_t* state) {
  for (size_t i = 0; i < count; ++i) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    values[i] = bound * ((float)(*state >> 40) / (1 << 23) - 1);
  }
}

static int32_t create(const GradgateBuild* build, void** created, GradgateReply* reply) {
  Layer* layer = calloc(1, sizeof *layer);
  if (!layer) return reply->fail(reply, GRADGATE_FAILED, "out of memory");
  uint64_t state = build->seed;
  fill_uniform((float*)&layer->network.parameters, PARAMETER_COUNT, 0.5F, &state);
  fill_uniform(layer->example, BATCH * INPUTS, 1, &state);
  *created = layer;
  return GRADGATE_OK;
}

static int32_t slots(void* self, GradgateReply* reply) {
  Layer* layer = self;
  Parameters* values = &layer->network.parameters;
  reply->slot(reply, "hidden.weight", GRADGATE_PARAMETER, MATRIX(values->hidden_weight, HIDDEN, INPUTS));
  reply->slot(reply, "hidden.bias", GRADGATE_PARAMETER, VECTOR(values->hidden_bias, HIDDEN));
  reply->slot(reply, "output.weight", GRADGATE_PARAMETER, MATRIX(values->output_weight, OUTPUTS, HIDDEN));
  reply->slot(reply, "output.bias", GRADGATE_PARAMETER, VECTOR(values->output_bias, OUTPUTS));
  reply->slot(reply, "x", GRADGATE_INPUT, MATRIX(layer->example, BATCH, INPUTS));
  return GRADGATE_OK;
}

static Network* network_of(void* self) { return &((Layer*)self)->network; }

static int32_t forward(void* self, const GradgatePass* pass, GradgateReply* reply) {
  float y[BATCH * OUTPUTS];
  network_forward(network_of(self), pass->inputs[0].data, y);
  reply->tensor(reply, "y", MATRIX(y, BATCH, OUTPUTS));
  return GRADGATE_OK;
}

static int32_t backward(void* self, const GradgatePass* pass, GradgateReply* reply) {
  float dx[BATCH * INPUTS];
  network_backward(network_of(self), pass->inputs[0].data, pass->upstream[0].data, dx);
  Parameters* gradients = &network_of(self)->gradients;
  reply->tensor(reply, "hidden.weight", MATRIX(gradients->hidden_weight, HIDDEN, INPUTS));
  reply->tensor(reply, "hidden.bias", VECTOR(gradients->hidden_bias, HIDDEN));
  reply->tensor(reply, "output.weight", MATRIX(gradients->output_weight, OUTPUTS, HIDDEN));
  reply->tensor(reply, "output.bias", VECTOR(gradients->output_bias, OUTPUTS));
  reply->tensor(reply, "x", MATRIX(dx, BATCH, INPUTS));
  return GRADGATE_OK;
}

static int32_t zero_gradients(void* self, GradgateReply* reply) {
  (void)reply;
  memset(&network_of(self)->gradients, 0, sizeof(Parameters));
  return GRADGATE_OK;
}

static int32_t flush(void* self, GradgateReply* reply) {
  (void)reply;
  network_invalidate(network_of(self));
  return GRADGATE_OK;
}

static int32_t updated(void* self, const char* slot, GradgateReply* reply) {
  return strcmp(slot, "hidden.weight") == 0 ? flush(self, reply) : GRADGATE_OK;
}

static int32_t clone_layer(void* self, void** copy, GradgateReply* reply) {
  *copy = malloc(sizeof(Layer));
  if (!*copy) return reply->fail(reply, GRADGATE_FAILED, "out of memory");
  memcpy(*copy, self, sizeof(Layer));
  return GRADGATE_OK;
}

static int32_t save(void* self, GradgateReply* reply) {
  reply->bytes(reply, &network_of(self)->parameters, sizeof(Parameters));
  return GRADGATE_OK;
}

static int32_t load(void* self, const void* data, size_t size, GradgateReply* reply) {
  if (size != sizeof(Parameters)) return reply->fail(reply, GRADGATE_FAILED, "wrong size of checkpoint");
  network_load(network_of(self), data);
  return GRADGATE_OK;
}

static int32_t flat_parameters(void* self, GradgateReply* reply) {
  reply->tensor(reply, NULL, VECTOR(&network_of(self)->parameters, PARAMETER_COUNT));
  return GRADGATE_OK;
}

static int32_t set_flat_parameters(void* self, const DLTensor* flat, GradgateReply* reply) {
  if (flat->shape[0] != PARAMETER_COUNT) return reply->fail(reply, GRADGATE_FAILED, "wrong length of vector");
  memcpy(&network_of(self)->parameters, flat->data, sizeof(Parameters));
  return flush(self, reply);
}

static int32_t flat_gradients(void* self, GradgateReply* reply) {
  reply->tensor(reply, NULL, VECTOR(&network_of(self)->gradients, PARAMETER_COUNT));
  return GRADGATE_OK;
}

static const GradgateCase cases[] = {{
    .name = "network",
    .create = create,
    .destroy = free,
    .slots = slots,
    .forward = forward,
    .backward = backward,
    .zero_gradients = zero_gradients,
    .updated = updated,
    .flush = flush,
    .clone = clone_layer,
    .save = save,
    .load = load,
    .flat_parameters = flat_parameters,
    .set_flat_parameters = set_flat_parameters,
    .flat_gradients = flat_gradients,
}};

GRADGATE_C_PLUGIN(NULL, cases)
