// Whether the views that a layer gives of its own state agree with its registry and with each other.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

/// Checks the declared count, the flat vector and the chunk stream, and that what is written to the flat
/// vector is read back. On a settled rig, also that the flat gradient lines up.
/// No order of tensors is assumed.
std::vector<Finding> check_views(Rig& rig);

}  // namespace gradgate
