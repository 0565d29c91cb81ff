// Where the CPU throws, as for an index out of range, CUDA asserts, and every later call in the process
// fails.
#pragma once

#include <c10/core/Device.h>

#include <optional>

namespace gradgate::libtorch {

struct OperatorCall;

/// Before an operator runs on a device: if its values might trip an assertion, runs it on copies on the host,
/// which throws instead.
void try_on_host(const OperatorCall& call);

/// From now on `lost_device` tries this one.
void watch_device(c10::Device device);
/// A device on which even a copy now fails.
std::optional<c10::Device> lost_device();

}  // namespace gradgate::libtorch
