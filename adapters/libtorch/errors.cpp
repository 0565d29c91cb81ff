#include "adapters/libtorch/errors.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <atomic>
#include <new>
#include <string>

#include "adapters/libtorch/dispatch/assertions.h"
#include "harness/subject/errors.h"

namespace gradgate::libtorch {

namespace {

constexpr int cuda_error_memory_allocation = 2;
/// The host's allocator throws no type of its own, and puts its frame before its message.
constexpr std::string_view allocator_frame = "[enforce fail at alloc_cpu.cpp:";

/// Shared by threads, since a device's backward runs on one of its own.
std::atomic<Thrower> last_thrower = Thrower::other;

/// Returns if every device in use still works.
void rethrow_if_device_is_lost() {
  try {
    throw;
  } catch (const Breakdown&) {
    throw;
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const c10::Error*>(&error);
    if (const auto device = lost_device())
      throw DeviceLost(device->str(), own == nullptr ? error.what() : own->what_without_backtrace());
  }
}

[[noreturn]] void throw_typed(const c10::Error& error, Thrower thrower) {
  const std::string message = error.what_without_backtrace();
  if (dynamic_cast<const c10::NotImplementedError*>(&error) != nullptr) {
    // The rest of the message may list every kernel of the operator.
    const std::string first_sentence = message.substr(0, message.find(". "));
    if (is_raised_in(error, {"/csrc/autograd/"})) throw Refusal(first_sentence);
    if (is_raised_in(error, {"/dispatch/OperatorEntry.cpp"})) {
      if (thrower != Thrower::sparse_operator) throw LayerError(first_sentence);
      throw Unsupported("sparse tensors are not supported here: " + first_sentence);
    }
  }
  const auto* of_device = dynamic_cast<const c10::AcceleratorError*>(&error);
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
      (of_device != nullptr && of_device->get_error_code() == cuda_error_memory_allocation) ||
      error.msg().starts_with(allocator_frame))
    throw OutOfMemory(message);
  if (thrower != Thrower::other) throw LayerError(message);
  if (is_raised_in(error, {"/functions/basic_ops."})) throw Refusal(message);
  // Autograd refuses changes in place and freed graphs. Its other checks are of what a backward returns.
  const bool meant = is_raised_in(error, {"/saved_variable.cpp", "/variable.cpp", "/VariableTypeUtils.h"}) ||
                     !is_raised_in(error, {"/csrc/autograd/"});
  throw LayerError(message, meant ? Raised::on_purpose : Raised::by_accident);
}

}  // namespace

bool is_raised_in(const c10::Error& error, std::initializer_list<std::string_view> places) {
  if (!error.backtrace()) return false;
  const std::string_view frames = error.backtrace()->get();
  const std::string_view innermost = frames.substr(0, frames.find('\n'));
  return std::ranges::any_of(places, [&](auto place) { return innermost.find(place) != std::string::npos; });
}

void note_thrower(Thrower thrower) { last_thrower = thrower; }

void rethrow_typed() {
  const Thrower thrower = last_thrower.exchange(Thrower::other);
  rethrow_if_device_is_lost();
  try {
    throw;
  } catch (const LayerError&) {
    throw;
  } catch (const Breakdown&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory");
  } catch (const c10::Error& error) {
    throw_typed(error, thrower);
  } catch (const std::out_of_range& error) {
    throw LayerError(error.what());
  } catch (const std::exception& error) {
    throw LayerError(error.what(), thrower == Thrower::other ? Raised::on_purpose : Raised::by_accident);
  }
}

}  // namespace gradgate::libtorch
