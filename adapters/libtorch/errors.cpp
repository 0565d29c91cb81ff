#include "adapters/libtorch/errors.h"

#include <c10/util/Exception.h>

#include <atomic>
#include <new>
#include <string>

#include "adapters/libtorch/dispatch/assertions.h"
#include "adapters/wording/torch.h"
#include "harness/subject/errors.h"

namespace gradgate::libtorch {

namespace {

/// Shared by threads, since a device's backward runs on one of its own.
std::atomic<bool> thrown_in_operator = false;

/// Returns if every device in use still works.
void rethrow_if_device_is_lost() {
  try {
    throw;
  } catch (const Breakdown&) {
    throw;
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const c10::Error*>(&error);
    if (const auto device = lost_device())
      throw_device_lost(device->str(), own == nullptr ? error.what() : own->what_without_backtrace());
  }
}

}  // namespace

void note_throw_in_operator() { thrown_in_operator = true; }

void rethrow_typed() {
  const Raised raised = thrown_in_operator.exchange(false) ? Raised::by_accident : Raised::on_purpose;
  rethrow_if_device_is_lost();
  try {
    throw;
  } catch (const LayerError&) {
    throw;
  } catch (const Breakdown&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory");
  } catch (const c10::OutOfMemoryError& error) {
    throw OutOfMemory(error.what_without_backtrace());
  } catch (const c10::Error& error) {
    const std::string& text = error.msg();
    const bool no_second_derivative =
        text.starts_with("derivative for ") && text.find("backward") != std::string::npos;
    const bool no_forward_mode =
        text.starts_with("Trying to use forward AD") || text.starts_with("jvp is not implemented");
    if (no_second_derivative || no_forward_mode) throw Unsupported(text.substr(0, text.find('\n')));
    if (!text.starts_with("Could not run '")) throw_by_torch_wording(error.what_without_backtrace(), raised);
    // The rest of this message lists every kernel of the operator.
    const std::string first_sentence = text.substr(0, text.find(". "));
    if (text.find("from the 'Sparse") == std::string::npos) throw LayerError(first_sentence);
    throw Unsupported("sparse tensors are not supported here: " + first_sentence);
  } catch (const std::out_of_range& error) {
    throw LayerError(error.what());
  } catch (const std::exception& error) {
    throw_by_torch_wording(error.what(), raised);
  }
}

}  // namespace gradgate::libtorch
