#include "adapters/libtorch/errors.h"

#include <stdexcept>
#include <string>

#include "core/pass.h"

namespace gradgate::libtorch {

void rethrow_shortened(const c10::Error& error) {
  const std::string& text = error.msg();
  const auto mentions = [&](const char* part) { return text.find(part) != std::string::npos; };

  const bool no_second_derivative = text.starts_with("derivative for ") && mentions("backward");
  const bool no_forward_mode =
      text.starts_with("Trying to use forward AD") || text.starts_with("jvp is not implemented");
  if (no_second_derivative || no_forward_mode) throw Unsupported(text.substr(0, text.find('\n')));

  if (!text.starts_with("Could not run '")) throw std::runtime_error(error.what_without_backtrace());
  // The rest of this message lists every kernel of the operator.
  const std::string first_sentence = text.substr(0, text.find(". "));
  if (mentions("from the 'Sparse"))
    throw Unsupported("sparse tensors are not supported here: " + first_sentence);
  throw std::runtime_error(first_sentence);
}

}  // namespace gradgate::libtorch
