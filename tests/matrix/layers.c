/* The layer and the faults of layers.py, as a C plugin. ENGINE names its engine, REFERENCE gives it one, and
 * FLOAT32_ONLY takes its float64 away. */
#include <gradgate/c.h>
#include <math.h>
#include <stdlib.h>

#ifndef ENGINE
#define ENGINE NULL
#endif
#ifndef FLOAT32_ONLY
#define FLOAT32_ONLY 0
#endif

enum { WIDTH = 4, ROWS = 3 };

typedef struct {
  const char* fault;
  uint8_t bits;
  int has_kept;
  double weight[WIDTH], shift[WIDTH], example[ROWS * WIDTH]; /* Floats or doubles, as `bits` says. */
  double kept[WIDTH];
} Layer;

static int64_t vector_shape[] = {WIDTH};
static int64_t example_shape[] = {ROWS, WIDTH};

static double get(const void* data, uint8_t bits, int64_t i) {
  return bits == 64 ? ((const double*)data)[i] : ((const float*)data)[i];
}

static void put(void* data, uint8_t bits, int64_t i, double value) {
  if (bits == 64) {
    ((double*)data)[i] = value;
  } else {
    ((float*)data)[i] = (float)value;
  }
}

static int has(const Layer* layer, const char* fault) { return strcmp(layer->fault, fault) == 0; }

static double gain_of(const Layer* layer) {
  return has(layer, "wrong_forward") || (has(layer, "wrong_in_float32") && layer->bits == 32) ? 2 : 1;
}

/* A square has no slope at zero, where a stuck weight starts. */
static double factor_of(const Layer* layer, double weight) {
  return has(layer, "stuck") ? weight * weight : weight;
}

static int32_t create(const GradgateBuild* build, void** made, GradgateReply* reply) {
  Layer* layer = *made = calloc(1, sizeof(Layer));
  float drawn[2 * WIDTH + ROWS * WIDTH];
  int64_t count = sizeof drawn / sizeof *drawn;
  reply->draw(reply, "all", gradgate_floats(drawn, 32, 1, &count), -2, 2);
  layer->fault = build->data;
  layer->bits = build->float64 && !FLOAT32_ONLY ? 64 : 32;
  const double spread =
      has(layer, "live_option") ? gradgate_setting(build, "spread")->number : !has(layer, "stuck");
  for (int i = 0; i < WIDTH; ++i) {
    put(layer->weight, layer->bits, i, spread * drawn[i]);
    put(layer->shift, layer->bits, i, drawn[WIDTH + i]);
  }
  for (int i = 0; i < ROWS * WIDTH; ++i) put(layer->example, layer->bits, i, drawn[2 * WIDTH + i]);
  return GRADGATE_OK;
}

static int32_t slots(void* self, GradgateReply* reply) {
  Layer* layer = self;
  reply->slot(reply, "weight", GRADGATE_PARAMETER,
              gradgate_floats(layer->weight, layer->bits, 1, vector_shape));
  reply->slot(reply, "shift", GRADGATE_BUFFER, gradgate_floats(layer->shift, layer->bits, 1, vector_shape));
  reply->slot(reply, "x", GRADGATE_INPUT, gradgate_floats(layer->example, layer->bits, 2, example_shape));
  return GRADGATE_OK;
}

static int32_t forward(void* self, const GradgatePass* pass, GradgateReply* reply) {
  Layer* layer = self;
  const DLTensor x = pass->inputs[0];
  if (x.shape[1] != WIDTH) return reply->fail(reply, GRADGATE_UNSUPPORTED, "the width is fixed");
  if (has(layer, "forward_throws")) return reply->fail(reply, GRADGATE_FAILED, "missing");
  for (int i = 0; i < WIDTH && !(layer->has_kept && has(layer, "stale_cache")); ++i)
    layer->kept[i] = factor_of(layer, get(layer->weight, layer->bits, i));
  layer->has_kept = 1;
  double* y = malloc(sizeof(double) * x.shape[0] * WIDTH);
  for (int64_t i = 0; i < x.shape[0] * WIDTH; ++i) {
    const double value = gain_of(layer) * tanh(layer->kept[i % WIDTH] * get(x.data, layer->bits, i)) +
                         get(layer->shift, layer->bits, i % WIDTH);
    put(y, layer->bits, i, i == 0 && has(layer, "infinite_output") ? INFINITY : value);
  }
  if (has(layer, "overwrites_input") && !pass->needs_backward) put(x.data, layer->bits, 0, 0);
  reply->tensor(reply, "y", gradgate_floats(y, layer->bits, 2, x.shape));
  free(y);
  return GRADGATE_OK;
}

static int32_t backward(void* self, const GradgatePass* pass, GradgateReply* reply) {
  Layer* layer = self;
  const DLTensor x = pass->inputs[0];
  if (has(layer, "backward_throws")) return reply->fail(reply, GRADGATE_FAILED, "missing");
  double sums[WIDTH] = {0};
  double to_weight[WIDTH];
  double* to_x = malloc(sizeof(double) * x.shape[0] * WIDTH);
  for (int64_t i = 0; i < x.shape[0] * WIDTH; ++i) {
    const double value = get(x.data, layer->bits, i);
    const double squashed = tanh(layer->kept[i % WIDTH] * value);
    const double inner =
        gain_of(layer) * get(pass->upstream[0].data, layer->bits, i) * (1 - squashed * squashed);
    const double slope = has(layer, "stuck") ? 2 * get(layer->weight, layer->bits, i % WIDTH) : 1;
    if (i < ROWS * WIDTH || !has(layer, "wrong_tail")) sums[i % WIDTH] += inner * value * slope;
    put(to_x, layer->bits, i, value == 0 && has(layer, "nan_at_zero") ? NAN : inner * layer->kept[i % WIDTH]);
  }
  for (int i = 0; i < WIDTH; ++i)
    put(to_weight, layer->bits, i,
        has(layer, "nan_gradient") ? NAN : sums[i] * (has(layer, "wrong_backward") ? 2 : 1));
  reply->tensor(reply, "x", gradgate_floats(to_x, layer->bits, 2, x.shape));
  if (!has(layer, "cut"))
    reply->tensor(reply, "weight", gradgate_floats(to_weight, layer->bits, 1, vector_shape));
  free(to_x);
  return GRADGATE_OK;
}

static int32_t save(void* self, GradgateReply* reply) {
  Layer* layer = self;
  reply->bytes(reply, layer->weight, sizeof layer->weight);
  if (!has(layer, "lost_state")) reply->bytes(reply, layer->shift, sizeof layer->shift);
  return GRADGATE_OK;
}

static int32_t load(void* self, const void* data, size_t size, GradgateReply* reply) {
  Layer* layer = self;
  (void)reply;
  memcpy(layer->weight, data, sizeof layer->weight);
  memcpy(layer->shift, (const char*)data + sizeof layer->weight, size - sizeof layer->weight);
  return GRADGATE_OK;
}

#ifdef REFERENCE
static int32_t plain(void* self, const GradgatePass* pass, GradgateReply* reply) {
  const double* weight = pass->inputs[0].data;
  const double* shift = pass->inputs[1].data;
  const DLTensor x = pass->inputs[2];
  if (x.shape[1] != WIDTH) return reply->fail(reply, GRADGATE_UNSUPPORTED, "the width is fixed");
  double* y = malloc(sizeof(double) * x.shape[0] * WIDTH);
  for (int64_t i = 0; i < x.shape[0] * WIDTH; ++i)
    y[i] = tanh(factor_of(self, weight[i % WIDTH]) * get(x.data, 64, i)) + shift[i % WIDTH];
  reply->tensor(reply, "y", gradgate_floats(y, 64, 2, x.shape));
  free(y);
  return GRADGATE_OK;
}
#else
#define plain NULL
#endif

#define DECLARING(fault, declared) \
  {.name = #fault,                 \
   .data = #fault,                 \
   .create = create,               \
   .destroy = free,                \
   .slots = slots,                 \
   .forward = forward,             \
   .backward = backward,           \
   .save = save,                   \
   .load = load,                   \
   .flags = GRADGATE_ANY_SHAPE,    \
   .declarations = (declared),     \
   .reference_forward = plain}
#define CASE(fault) DECLARING(fault, NULL)
#define SPREAD "{\"options\": {\"spread\": [1, 0.5]}}"

static const GradgateCase cases[] = {CASE(healthy),
                                     CASE(wrong_forward),
                                     CASE(wrong_in_float32),
                                     CASE(wrong_backward),
                                     CASE(cut),
                                     CASE(nan_gradient),
                                     CASE(infinite_output),
                                     CASE(backward_throws),
                                     CASE(forward_throws),
                                     CASE(stale_cache),
                                     CASE(lost_state),
                                     CASE(overwrites_input),
                                     CASE(wrong_tail),
                                     CASE(nan_at_zero),
                                     CASE(stuck),
                                     DECLARING(live_option, SPREAD),
                                     DECLARING(ignored_option, SPREAD)};

GRADGATE_C_PLUGIN(ENGINE, cases)
