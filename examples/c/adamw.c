/* An AdamW kernel, compared with PyTorch's. With BROKEN_DECAY it forgets the weight decay. */
#include <gradgate/c.h>
#include <math.h>

#ifdef BROKEN_DECAY
#define WEIGHT_DECAY 0.0F
#else
#define WEIGHT_DECAY 0.1F
#endif

static void adamw(float* weight, const float* gradient, float* mean, float* square, int64_t count, float rate,
                  float step) {
  const float mean_scale = 1 / (1 - powf(0.9F, step));
  const float square_scale = 1 / (1 - powf(0.999F, step));
  for (int64_t i = 0; i < count; ++i) {
    mean[i] += (1 - 0.9F) * (gradient[i] - mean[i]);
    square[i] += (1 - 0.999F) * (gradient[i] * gradient[i] - square[i]);
    weight[i] -=
        rate * (mean[i] * mean_scale / (sqrtf(square[i] * square_scale) + 1e-8F) + WEIGHT_DECAY * weight[i]);
  }
}

static int32_t update(void* optimizer, const GradgateUpdate* given, GradgateReply* reply) {
  const DLTensor* weight = given->parameters;
  int64_t count = 1;
  (void)optimizer;
  (void)reply;
  for (int32_t axis = 0; axis < weight->ndim; ++axis) count *= weight->shape[axis];
  adamw(weight->data, given->gradients->data, given->state[0].data, given->state[1].data, count,
        (float)given->learning_rate, (float)given->step);
  return GRADGATE_OK;
}

static const char* const state[] = {"exp_avg", "exp_avg_sq", NULL};

static const GradgateCase cases[] = {{.name = "adamw",
                                      .update = update,
                                      .state = state,
                                      .learning_rate = 0.01,
                                      .declarations = "{\"reference\": {\"target\": \"adamw.py\"}}"}};

GRADGATE_C_PLUGIN("c", cases)
