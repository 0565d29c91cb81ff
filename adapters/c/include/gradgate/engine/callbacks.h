// Answers the callbacks of the C interface from a Definition. Not part of the public interface.
#pragma once

#include <set>
#include <sstream>

#include "definition.h"

namespace gradgate::engine::detail {

/// No exception may cross the C interface.
template <class Action>
std::int32_t guarded(GradgateReply* reply, const Action& action) try {
  action();
  return GRADGATE_OK;
} catch (const Unsupported& lack) {
  return reply->fail(reply, GRADGATE_UNSUPPORTED, lack.what());
} catch (const std::exception& error) {
  return reply->fail(reply, GRADGATE_FAILED, error.what());
} catch (...) {
  return reply->fail(reply, GRADGATE_FAILED, "it threw something that is no std::exception");
}

/// What the C interface calls a layer.
struct Instance {
  const Definition* definition;
  Context context;
  std::vector<Named> tensors;
  std::shared_ptr<void> layer;
  std::unique_ptr<Evaluator> evaluator;
  std::unique_ptr<Evaluator> reference;
  std::unique_ptr<Updater> updater;

  Instance(const GradgateBuild& build, GradgateReply* reply)
      : definition(static_cast<const Definition*>(build.data)) {
    context.engine_ = definition->engines->at(build.engine);
    context.seed_ = build.seed;
    context.float64_ = build.float64 != 0;
    context.reply_ = reply;
    for (const GradgateSetting& setting : std::span(build.settings, build.setting_count))
      context.settings_[setting.name] = {setting.text, setting.number};
    if (context.float64_ && !definition->has_float64) throw Unsupported("the engine has no float64");
    if (definition->updater) {
      context.update_.learning_rate =
          context.settings_.contains("lr") ? context.number("lr") : definition->learning_rate;
      updater = definition->updater(context, arrays_of(build.parameters, build.parameter_count));
      layer = {updater->optimizer(), [](void*) {}};
      return;
    }
    for (const DeclaredTensor& declared : definition->tensors)
      tensors.push_back({declared.name, declared.role, draw(declared)});
    if (definition->create) layer = definition->create(context);
    evaluator = definition->evaluator(context, layer.get());
  }

  Instance(const Instance& original, std::shared_ptr<void> copy)
      : definition(original.definition),
        context(original.context),
        tensors(original.tensors),
        layer(std::move(copy)),
        evaluator(definition->evaluator(context, layer.get())) {}

  Array draw(const DeclaredTensor& declared) const {
    Shape shape;
    for (const Length& length : declared.shape)
      shape.push_back(length.setting.empty() ? length.number : context.integer(length.setting));
    const Values& values = declared.values;
    Array array(shape, context.float64_ && values.type.is_floating() ? float64 : values.type);
    context.reply_->draw(context.reply_, declared.name.c_str(), array.described(), values.low, values.high);
    if (values.then) values.then(array);
    return array;
  }

  /// Runs `action(instance)` as a callback.
  template <class Action>
  static std::int32_t answer(void* handle, GradgateReply* reply, const Action& action) {
    Instance& self = *static_cast<Instance*>(handle);
    self.context.reply_ = reply;
    return guarded(reply, [&] { action(self); });
  }

  /// The weights of a layer are shown as on a device, so that the engine's own code reads and writes them.
  void list_slots() {
    GradgateReply* const reply = context.reply_;
    for (Named& tensor : tensors)
      reply->slot(reply, tensor.name.c_str(), tensor.role, tensor.values.described());
    for (Weight& weight : evaluator->weights()) {
      DLTensor described = weight.values.described();
      described.data = weight.address;
      described.device.device_type = kDLExtDev;
      reply->slot(reply, weight.name.c_str(), weight.role, described);
    }
  }

  void forward(const GradgatePass& pass) {
    std::vector<Named> arguments = tensors;
    const DLTensor* given = pass.inputs;
    for (Named& argument : arguments) {
      if (!argument.is_input()) continue;
      argument.values = array_of(*given, given->data);
      ++given;
    }
    run_forward(*evaluator, pass, std::move(arguments));
  }

  void update(const GradgateUpdate& given) {
    context.update_ = given;
    context.pass_.seed = given.seed;
    updater->update(given);
  }

  void reference_forward(const GradgatePass& pass) {
    if (!reference) reference = definition->reference(context, nullptr);
    std::vector<Named> arguments = tensors;
    std::set<void*> seen;
    for (Weight& weight : evaluator->weights()) {
      if (seen.insert(weight.address).second) arguments.push_back(std::move(weight));
    }
    std::vector<Array> given = arrays_of(pass.inputs, pass.input_count);
    for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i].values = std::move(given.at(i));
    run_forward(*reference, pass, std::move(arguments));
  }

  void run_forward(Evaluator& on, const GradgatePass& pass, std::vector<Named> arguments) {
    context.pass_ = pass;
    for (Array& output : on.forward(std::move(arguments)))
      context.reply_->tensor(context.reply_, nullptr, output.described());
  }

  void run_backward(Evaluator& on, const GradgatePass& pass) {
    std::vector<Array> so_far;
    const DLTensor* given = pass.input_gradients;
    for (const Named& tensor : tensors) {
      if (given == nullptr || !tensor.is_input()) continue;
      if (tensor.differentiable()) so_far.push_back(array_of(*given, given->data));
      ++given;
    }
    for (Named& gradient : on.backward(arrays_of(pass.upstream, pass.upstream_count), so_far))
      context.reply_->tensor(context.reply_, gradient.name.c_str(), gradient.values.described());
  }
};

inline void add_pass_callbacks(GradgateCase& listed, const Definition& definition) {
  listed.forward = [](void* handle, const GradgatePass* pass, GradgateReply* reply) {
    return Instance::answer(handle, reply, [&](Instance& self) { self.forward(*pass); });
  };
  if (definition.has_backward) {
    listed.backward = [](void* handle, const GradgatePass* pass, GradgateReply* reply) {
      return Instance::answer(handle, reply,
                              [&](Instance& self) { self.run_backward(*self.evaluator, *pass); });
    };
  }
  if (definition.reference) {
    listed.reference_forward = [](void* handle, const GradgatePass* pass, GradgateReply* reply) {
      return Instance::answer(handle, reply, [&](Instance& self) { self.reference_forward(*pass); });
    };
  }
  if (definition.reference_has_backward) {
    listed.reference_backward = [](void* handle, const GradgatePass* pass, GradgateReply* reply) {
      return Instance::answer(handle, reply,
                              [&](Instance& self) { self.run_backward(*self.reference, *pass); });
    };
  }
}

inline void add_weight_callbacks(GradgateCase& listed, const Definition& definition) {
  listed.to_host = [](void* handle, const DLTensor* tensor, void* host, GradgateReply* reply) {
    return Instance::answer(handle, reply, [&](Instance& self) {
      const Array values = self.evaluator->read(tensor->data);
      std::ranges::copy(values.bytes(), static_cast<std::byte*>(host));
    });
  };
  listed.to_device = [](void* handle, const DLTensor* tensor, const void* host, GradgateReply* reply) {
    return Instance::answer(
        handle, reply, [&](Instance& self) { self.evaluator->write(tensor->data, array_of(*tensor, host)); });
  };
  if (definition.updated) {
    listed.updated = [](void* handle, const char* slot, GradgateReply* reply) {
      return Instance::answer(handle, reply,
                              [&](Instance& self) { self.definition->updated(self.layer.get(), slot); });
    };
  }
  if (definition.flush) {
    listed.flush = [](void* handle, GradgateReply* reply) {
      return Instance::answer(handle, reply,
                              [](Instance& self) { self.definition->flush(self.layer.get()); });
    };
  }
  if (definition.zero_gradients) {
    listed.zero_gradients = [](void* handle, GradgateReply* reply) {
      return Instance::answer(handle, reply,
                              [](Instance& self) { self.definition->zero_gradients(self.layer.get()); });
    };
  }
}

inline void add_copy_callbacks(GradgateCase& listed, const Definition& definition) {
  if (definition.clone) {
    listed.clone = [](void* handle, void** copy, GradgateReply* reply) {
      return Instance::answer(handle, reply, [&](Instance& self) {
        *copy = new Instance(self, self.definition->clone(self.layer.get()));
      });
    };
  }
  if (!definition.save) return;
  listed.save = [](void* handle, GradgateReply* reply) {
    return Instance::answer(handle, reply, [&](Instance& self) {
      std::ostringstream stream;
      self.definition->save(self.layer.get(), stream);
      const std::string bytes = stream.str();
      reply->bytes(reply, bytes.data(), bytes.size());
    });
  };
  listed.load = [](void* handle, const void* data, std::size_t size, GradgateReply* reply) {
    return Instance::answer(handle, reply, [&](Instance& self) {
      std::istringstream stream(std::string(static_cast<const char*>(data), size));
      self.definition->load(self.layer.get(), stream);
    });
  };
}

/// Without the tags and the declarations, whose text the caller keeps.
inline GradgateCase callbacks_for(const Definition& definition) {
  GradgateCase listed{};
  listed.name = definition.name.c_str();
  listed.data = &definition;
  listed.flags = definition.flags;
  listed.create = [](const GradgateBuild* build, void** handle, GradgateReply* reply) {
    return guarded(reply, [&] { *handle = new Instance(*build, reply); });
  };
  listed.destroy = [](void* handle) { delete static_cast<Instance*>(handle); };
  listed.learning_rate = definition.learning_rate;
  if (definition.updater) {
    listed.update = [](void* handle, const GradgateUpdate* update, GradgateReply* reply) {
      return Instance::answer(handle, reply, [&](Instance& self) { self.update(*update); });
    };
  } else {
    listed.slots = [](void* handle, GradgateReply* reply) {
      return Instance::answer(handle, reply, [](Instance& self) { self.list_slots(); });
    };
    add_pass_callbacks(listed, definition);
  }
  if (definition.create) add_weight_callbacks(listed, definition);
  add_copy_callbacks(listed, definition);
  return listed;
}

}  // namespace gradgate::engine::detail
