// Caches that only a longer history shows: of the inputs, and of what the backward reads.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

/// A warm instance must agree with a cold one on other inputs of the same shapes, in new tensors and in
/// refilled ones. With `update`, also in its gradients after: train, update, a forward without autograd,
/// train.
Outcome check_histories(const Trial& trial, bool update);

}  // namespace gradgate
