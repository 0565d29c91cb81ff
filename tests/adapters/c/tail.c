/* y = x * x for a vector of any length. One backward handles only whole groups of four. */
#include <gradgate/c.h>
#include <stdlib.h>

enum { EXAMPLE = 8 };

static int32_t create(const GradgateBuild* build, void** layer, GradgateReply* reply) {
  double* x = *layer = malloc(EXAMPLE * sizeof *x);
  if (!x) return reply->fail(reply, GRADGATE_FAILED, "out of memory");
  for (int i = 0; i < EXAMPLE; ++i) x[i] = 0.3 * (i * 5 % EXAMPLE) - 1 + 0.01 * (double)(build->seed % 10);
  return GRADGATE_OK;
}

static int32_t slots(void* layer, GradgateReply* reply) {
  reply->slot(reply, "x", GRADGATE_INPUT, gradgate_floats(layer, 64, 1, (int64_t[]){EXAMPLE}));
  return GRADGATE_OK;
}

/* Hands over x * factor * by, for the first `count` elements, and zeros for the rest. */
static int32_t product(GradgateReply* reply, const char* name, DLTensor x, double factor, const double* by,
                       int64_t count) {
  double* result = calloc(x.shape[0], sizeof *result);
  if (!result) return reply->fail(reply, GRADGATE_FAILED, "out of memory");
  for (int64_t i = 0; i < count; ++i) result[i] = ((double*)x.data)[i] * factor * by[i];
  reply->tensor(reply, name, gradgate_floats(result, 64, 1, x.shape));
  free(result);
  return GRADGATE_OK;
}

static int32_t forward(void* layer, const GradgatePass* pass, GradgateReply* reply) {
  (void)layer;
  return product(reply, "y", pass->inputs[0], 1, pass->inputs[0].data, pass->inputs[0].shape[0]);
}

static int32_t backward(void* layer, const GradgatePass* pass, GradgateReply* reply) {
  (void)layer;
  return product(reply, "x", pass->inputs[0], 2, pass->upstream[0].data, pass->inputs[0].shape[0]);
}

static int32_t backward_without_tail(void* layer, const GradgatePass* pass, GradgateReply* reply) {
  (void)layer;
  return product(reply, "x", pass->inputs[0], 2, pass->upstream[0].data, pass->inputs[0].shape[0] / 4 * 4);
}

#define COMMON .create = create, .destroy = free, .slots = slots, .forward = forward
static const GradgateCase cases[] = {
    {.name = "healthy", COMMON, .backward = backward, .flags = GRADGATE_ANY_SHAPE},
    {.name = "no_tail", COMMON, .backward = backward_without_tail, .flags = GRADGATE_ANY_SHAPE},
    {.name = "fixed", COMMON, .backward = backward_without_tail}};
GRADGATE_C_PLUGIN(NULL, cases)
