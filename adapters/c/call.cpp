#include "adapters/c/call.h"

#include <stdexcept>

#include "harness/base/phrase.h"

namespace gradgate::c {
namespace {

struct Reply : GradgateReply {
  Download download;
  Answer answer;
  std::string message;    ///< The plugin's own.
  std::string complaint;  ///< About the first malformed part of the answer.
};

/// No exception may unwind through the plugin's frames, so a complaint waits until the callback returns.
void receive(GradgateReply* from, const char* what, const char* name,
             const std::function<void(Reply&)>& add) {
  auto& reply = static_cast<Reply&>(*from);
  try {
    add(reply);
  } catch (const std::exception& error) {
    if (!reply.complaint.empty()) return;
    const std::string quoted = name == nullptr ? "" : phrase(" \"{}\"", name);
    reply.complaint = phrase("a malformed {}{}: {}", what, quoted, error.what());
  }
}

Role role_of(std::int32_t code) {
  switch (code) {
    case GRADGATE_PARAMETER:
      return Role::parameter;
    case GRADGATE_FROZEN:
      return Role::frozen;
    case GRADGATE_BUFFER:
      return Role::buffer;
    case GRADGATE_INPUT:
      return Role::input;
    case GRADGATE_CONSTANT:
      return Role::constant;
    default:
      throw std::invalid_argument(
          phrase("its role is {}, which is none of GRADGATE_PARAMETER, GRADGATE_FROZEN, GRADGATE_BUFFER, "
                 "GRADGATE_INPUT and GRADGATE_CONSTANT",
                 code));
  }
}

void add_slot(GradgateReply* from, const char* name, std::int32_t role, DLTensor tensor) {
  receive(from, "slot", name, [&](Reply& reply) {
    if (name == nullptr || *name == '\0') throw std::invalid_argument("it has no name");
    reply.answer.slots.push_back({name, role_of(role), TensorView(tensor, reply.download != nullptr)});
  });
}

void add_tensor(GradgateReply* from, const char* name, DLTensor tensor) {
  receive(from, "tensor", name, [&](Reply& reply) {
    TensorView view(tensor, reply.download != nullptr);
    reply.answer.tensors.push_back({name == nullptr ? "" : name,
                                    view.on_device() ? TensorCopy::of(reply.download(view.tensor()).tensor())
                                                     : TensorCopy::of(view.tensor())});
  });
}

void add_bytes(GradgateReply* from, const void* data, std::size_t size) {
  receive(from, "checkpoint", nullptr, [&](Reply& reply) {
    if (size == 0) return;
    if (data == nullptr) throw std::invalid_argument("its data is NULL");
    reply.answer.bytes.append(static_cast<const char*>(data), size);
  });
}

std::int32_t set_message(GradgateReply* from, std::int32_t code, const char* message) {
  receive(from, "message", nullptr, [&](Reply& reply) { reply.message = message == nullptr ? "" : message; });
  return code;
}

}  // namespace

Answer call(std::string_view name, const std::function<std::int32_t(GradgateReply*)>& callback,
            const Download& download) {
  Reply reply{{sizeof(GradgateReply), add_slot, add_tensor, add_bytes, set_message}, download};
  const std::int32_t code = callback(&reply);
  const std::string cause = reply.message.empty() ? " and no message" : ": " + reply.message;
  if (code == GRADGATE_UNSUPPORTED) {
    throw Unsupported(phrase("{} returned GRADGATE_UNSUPPORTED{}", name, cause));
  }
  if (code != GRADGATE_OK) throw LayerError(phrase("{} failed with code {}{}", name, code, cause));
  if (!reply.complaint.empty()) throw LayerError(phrase("{} gave {}", name, reply.complaint));
  return std::move(reply.answer);
}

}  // namespace gradgate::c
