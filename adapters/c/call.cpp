#include "adapters/c/call.h"

#include <cmath>
#include <stdexcept>

#include "harness/base/phrase.h"
#include "harness/subject/dlpack.h"

namespace gradgate::c {
namespace {

struct Reply : GradgateReply {
  Download download;
  Key key;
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

const char* required(const char* name) {
  if (name == nullptr || *name == '\0') throw std::invalid_argument("it has no name");
  return name;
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
    reply.answer.slots.push_back(
        {required(name), role_of(role), TensorView(tensor, reply.download != nullptr)});
  });
}

NamedTensor copy_of(const Reply& reply, const char* name, const DLTensor& tensor) {
  TensorView view(tensor, reply.download != nullptr);
  return {name == nullptr ? "" : name, view.on_device()
                                           ? TensorCopy::of(reply.download(view.tensor()).tensor())
                                           : TensorCopy::of(view.tensor())};
}

void add_tensor(GradgateReply* from, const char* name, DLTensor tensor) {
  receive(from, "tensor", name,
          [&](Reply& reply) { reply.answer.tensors.push_back(copy_of(reply, name, tensor)); });
}

void add_intermediate(GradgateReply* from, const char* name, DLTensor tensor) {
  receive(from, "intermediate", name, [&](Reply& reply) {
    reply.answer.intermediates.push_back(copy_of(reply, required(name), tensor));
  });
}

void add_fallback(GradgateReply* from, const char* name) {
  receive(from, "fallback", name, [&](Reply& reply) { reply.answer.fallbacks.emplace_back(required(name)); });
}

void set_device(GradgateReply* from, const char* name, const char* driver) {
  receive(from, "device", name, [&](Reply& reply) {
    reply.answer.device = required(name);
    reply.answer.driver = driver == nullptr ? "" : driver;
  });
}

void draw_values(GradgateReply* from, const char* name, DLTensor tensor, double low, double high) {
  receive(from, "tensor to draw", name, [&](Reply& reply) {
    if (!(low <= high) || !std::isfinite(high - low))
      throw std::invalid_argument(phrase("no values lie from {} to {}", low, high));
    TensorView view(tensor, /*may_be_on_device=*/false);
    const Key key = reply.key.fork(required(name));
    const bool whole = dtype_of(tensor) == Dtype::integer && !is_float8(tensor);
    Values values(element_count(shape_of(tensor)));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double share = static_cast<double>(key.fork(i).bits() >> 11U) * 0x1p-53;
      // A float64 build gets the values of the float32 one.
      values[i] = whole ? std::floor(low + share * (high + 1 - low))
                        : round_to(Dtype::float32, low + share * (high - low));
    }
    write_elements(view.tensor(), 0, values);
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
            const Download& download, Key key) {
  Reply reply{{sizeof(GradgateReply), add_slot, add_tensor, add_bytes, set_message, draw_values,
               add_intermediate, add_fallback, set_device},
              download,
              key};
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
