/* Defining BROKEN_BACKWARD or BROKEN_CACHE plants one realistic mistake. */
#include "network.h"

#include <math.h>
#include <string.h>

#ifdef BROKEN_CACHE /* Rounds down, so the last panel keeps its first weights for ever. */
enum { INVALIDATED_PANELS = HIDDEN / PANEL };
#else
enum { INVALIDATED_PANELS = PANELS };
#endif

void network_invalidate(Network* network) {
  for (int panel = 0; panel < INVALIDATED_PANELS; ++panel) network->packed_valid[panel] = false;
}

void network_load(Network* network, const void* checkpoint) {
  memcpy(&network->parameters, checkpoint, sizeof network->parameters);
  network_invalidate(network);
}

static void pack(Network* network, int panel) {
  for (int lane = 0; lane < PANEL; ++lane) {
    const int unit = panel * PANEL + lane;
    for (int i = 0; i < INPUTS; ++i) {
      network->packed[panel][i][lane] = unit < HIDDEN ? network->parameters.hidden_weight[unit][i] : 0;
    }
  }
  network->packed_valid[panel] = true;
}

static void hidden_layer(Network* network, const float* x, float* hidden) {
  for (int panel = 0; panel < PANELS; ++panel) {
    if (!network->packed_valid[panel]) pack(network, panel);
    float sums[PANEL] = {0};
    for (int i = 0; i < INPUTS; ++i) {
      for (int lane = 0; lane < PANEL; ++lane) sums[lane] += x[i] * network->packed[panel][i][lane];
    }
    for (int unit = panel * PANEL; unit < (panel + 1) * PANEL && unit < HIDDEN; ++unit) {
      hidden[unit] = tanhf(sums[unit % PANEL] + network->parameters.hidden_bias[unit]);
    }
  }
}

void network_forward(Network* network, const float* x, float* y) {
  const Parameters* parameters = &network->parameters;
  for (int row = 0; row < BATCH; ++row) {
    float* hidden = network->hidden[row];
    hidden_layer(network, x + row * INPUTS, hidden);
    for (int out = 0; out < OUTPUTS; ++out) {
      float sum = parameters->output_bias[out];
      for (int unit = 0; unit < HIDDEN; ++unit) sum += parameters->output_weight[out][unit] * hidden[unit];
      y[row * OUTPUTS + out] = sum;
    }
  }
}

#ifdef BROKEN_BACKWARD /* Rounds down to whole panels, so rows 8 and 9 of hidden_weight never train. */
enum { TRAINED_UNITS = HIDDEN / PANEL * PANEL };
#else
enum { TRAINED_UNITS = HIDDEN };
#endif

static void backward_row(Network* network, const float* hidden, const float* x, const float* dy, float* dx) {
  const Parameters* parameters = &network->parameters;
  Parameters* gradients = &network->gradients;
  float delta[HIDDEN] = {0};
  for (int out = 0; out < OUTPUTS; ++out) {
    gradients->output_bias[out] += dy[out];
    for (int unit = 0; unit < HIDDEN; ++unit) {
      gradients->output_weight[out][unit] += dy[out] * hidden[unit];
      delta[unit] += dy[out] * parameters->output_weight[out][unit] * (1 - hidden[unit] * hidden[unit]);
    }
  }
  for (int unit = 0; unit < HIDDEN; ++unit) gradients->hidden_bias[unit] += delta[unit];
  for (int i = 0; i < INPUTS; ++i) {
    dx[i] = 0;
    for (int unit = 0; unit < HIDDEN; ++unit) dx[i] += delta[unit] * parameters->hidden_weight[unit][i];
    for (int unit = 0; unit < TRAINED_UNITS; ++unit) gradients->hidden_weight[unit][i] += delta[unit] * x[i];
  }
}

void network_backward(Network* network, const float* x, const float* dy, float* dx) {
  for (int row = 0; row < BATCH; ++row) {
    backward_row(network, network->hidden[row], x + row * INPUTS, dy + row * OUTPUTS, dx + row * INPUTS);
  }
}
