/* A two-layer network in plain C: y = tanh(x W1' + b1) W2' + b2. It knows nothing of gradgate. */
#ifndef NETWORK_H
#define NETWORK_H

#include <stdbool.h>

enum { BATCH = 3, INPUTS = 5, HIDDEN = 10, OUTPUTS = 2 };

/* The first layer works on panels of this many units, so HIDDEN leaves a last panel that is only half full.
 */
enum { PANEL = 4, PANELS = (HIDDEN + PANEL - 1) / PANEL };

/* Floats only, so it doubles as the flat vector. */
typedef struct Parameters {
  float hidden_weight[HIDDEN][INPUTS];
  float hidden_bias[HIDDEN];
  float output_weight[OUTPUTS][HIDDEN];
  float output_bias[OUTPUTS];
} Parameters;

typedef struct Network {
  Parameters parameters;
  Parameters gradients;
  float packed[PANELS][INPUTS][PANEL]; /* A cache of hidden_weight, in the order that forward reads it. */
  bool packed_valid[PANELS];
  float hidden[BATCH][HIDDEN]; /* Kept by forward for backward. */
} Network;

/* Call it after changing a parameter. */
void network_invalidate(Network* network);
/* Replaces every parameter with those of a checkpoint. */
void network_load(Network* network, const void* checkpoint);
/* x is BATCH by INPUTS and y is BATCH by OUTPUTS, both row-major. */
void network_forward(Network* network, const float* x, float* y);
/* Adds to network->gradients, and writes dx. */
void network_backward(Network* network, const float* x, const float* dy, float* dx);

#endif
