// What an author declares about one operator or layer. Part of <gradgate/engine.h>.
#pragma once

#include <limits>

#include "evaluator.h"

namespace gradgate::engine {

/// Each method declares one thing, and can be chained. `Layer` is void for an operator.
///
/// gradgate fills in a function's parameters by their types, so these may not be `auto`. Tensors come in the
/// order in which they were declared, and a std::vector of tensors takes all that are left. A function may
/// also take the Context, the layer, and the binding or anything that the binding converts to. It returns a
/// tensor, or a tuple or a vector of them.
template <class Binding, class Layer = void>
class Case {
 public:
  using Names = std::vector<std::string>;
  using Lengths = std::vector<Length>;

  explicit Case(detail::Definition& definition)
      : definition_(&definition), functions_(std::make_shared<detail::Functions<Binding>>()) {
    definition.evaluator = detail::evaluator_of(functions_);
    definition.has_backward = detail::Differentiates<Binding>;
  }

  // Tensors, which gradgate makes and owns.

  /// Gets a gradient, and is tried at other sizes and values.
  Case& input(const std::string& name, const Lengths& shape, const Values& values = {}) {
    return tensor({name, GRADGATE_INPUT, shape, values});
  }
  /// Gets a gradient, and keeps its shape.
  Case& parameter(const std::string& name, const Lengths& shape, const Values& values = {}) {
    return tensor({name, GRADGATE_PARAMETER, shape, values});
  }
  /// An input with no gradient, such as a mask or indices.
  Case& constant(const std::string& name, const Lengths& shape, const Values& values = {}) {
    return tensor({name, GRADGATE_CONSTANT, shape, values});
  }

  // What it computes.

  template <class Function>
  Case& forward(Function function) {
    functions_->forward = detail::erase_call<Binding, Layer>(std::move(function));
    return *this;
  }

  /// Takes the upstream gradient of each output, and then as many as it needs of forward's tensors. Returns
  /// the gradient of each declared input and parameter. Without it, the binding's `differentiate` is used.
  template <class Function>
  Case& backward(Function function) {
    functions_->backward = detail::erase_call<Binding, Layer>(std::move(function));
    definition_->has_backward = true;
    return *this;
  }

  /// After forward's tensors, backward takes the gradient that each input has so far. It returns the sums.
  Case& adds_to_input_gradients() { return flag(GRADGATE_ADDS_TO_INPUT_GRADIENTS); }
  /// There is no gradient to check. The forward is still compared, resized, and given other values.
  Case& forward_only() { return set("forward_only", "true"); }
  /// Context::training matters, so both modes are checked.
  Case& modes() { return flag(GRADGATE_HAS_MODES); }

  // What it is meant to compute. With none of these, it is compared with the plugin's first engine.

  /// "file.py:function", or another target that has one case. The path is relative to the plugin.
  Case& reference(const std::string& target) {
    return set("reference", detail::json_object({{"target", detail::to_json(target)}}));
  }
  /// One of the plugin's engines.
  Case& reference_engine(const std::string& engine) {
    return set("reference", detail::json_object({{"engine", detail::to_json(engine)}}));
  }
  /// A function of the tensors of another binding, such as LibTorch. It gets the declared tensors and then a
  /// layer's weights, the floating ones in float64.
  template <class Other, class Function>
  Case& reference(Function function) {
    const auto functions = std::make_shared<detail::Functions<Other>>();
    functions->forward = detail::erase_call<Other, void>(std::move(function));
    definition_->reference = detail::evaluator_of(functions);
    definition_->reference_has_backward = detail::Differentiates<Other>;
    return *this;
  }

  // A layer's own state. Each function takes the layer first, so member functions work too.

  /// `list(layer, weights)` names the layer's tensors; see Weights. A lazy layer may list more later.
  template <class List>
  Case& weights(List list) {
    static_assert(requires { &Binding::write; }, "a layer's weights need the binding's write");
    functions_->weights = on_layer(std::move(list));
    return *this;
  }
  /// `copy(layer)` returns a copy. By default the copy constructor makes it.
  template <class Copy>
  Case& clone(Copy copy) {
    definition_->clone = [copy = on_layer(std::move(copy))](void* layer) {
      return std::shared_ptr<void>(new Layer(copy(layer)));
    };
    return *this;
  }
  /// `save(layer, std::ostream&)` and `load(layer, std::istream&)`.
  template <class Save, class Load>
  Case& checkpoint(Save save, Load load) {
    definition_->save = on_layer(std::move(save));
    definition_->load = on_layer(std::move(load));
    return *this;
  }
  /// `tell(layer, name)` does what your optimiser does after it changes a weight. The layer may not be stale
  /// then.
  template <class Tell>
  Case& updated(Tell tell) {
    definition_->updated = on_layer(std::move(tell));
    return *this;
  }
  /// `drop(layer)` discards what the layer has derived from its weights.
  template <class Drop>
  Case& flush(Drop drop) {
    definition_->flush = on_layer(std::move(drop));
    return *this;
  }
  /// `clear(layer)` zeroes the gradients of its weights. With it, backward must add to them.
  template <class Clear>
  Case& zero_gradients(Clear clear) {
    definition_->zero_gradients = on_layer(std::move(clear));
    return *this;
  }

  // Settings, for shapes, for the Context, and for --set. The first value is the default.

  /// The case is checked over a sample of the combinations of all its sweeps.
  Case& sweep(const std::string& name, const std::vector<double>& values) {
    return enter("sweep", name, detail::to_json(values));
  }
  /// The same, for values that are words.
  Case& sweep_text(const std::string& name, const Names& values) {
    return enter("sweep", name, detail::to_json(values));
  }
  /// Each value is tried by itself, and must change what the case computes.
  Case& options(const std::string& name, const std::vector<double>& values) {
    return enter("options", name, detail::to_json(values));
  }

  // The rest are as in <gradgate/libtorch.h>, with inputs given by name.

  Case& tags(const Names& names) {
    definition_->tags.insert(definition_->tags.end(), names.begin(), names.end());
    return *this;
  }
  /// Names in the plugin's registry. By default the case covers its own name, up to the first slash.
  Case& covers(const Names& names) { return set("covers", detail::to_json(names)); }
  Case& axes(const std::string& names) { return set("axes", detail::to_json(names)); }
  Case& additive() { return set("additive", "true"); }
  Case& causal() { return set("causal", "true"); }
  Case& padding(const std::string& mask) { return set("padding", detail::to_json(mask)); }
  Case& segments(const std::string& ids) { return set("segments", detail::to_json(ids)); }
  Case& fixed_shapes() { return set("fixed_shapes", "true"); }
  Case& writes_parameters() { return flag(GRADGATE_WRITES_PARAMETERS); }

  Case& domain(const std::string& input, double low, double high = std::numeric_limits<double>::infinity()) {
    std::map<std::string, std::string> members{{"input", detail::to_json(input)}};
    if (!std::isinf(low)) members["low"] = detail::to_json(low);
    if (!std::isinf(high)) members["high"] = detail::to_json(high);
    return append("domains", members);
  }
  Case& surrogate(const std::string& reason, const Names& tensors = {}) {
    return set("surrogate", detail::json_object(excuse(reason, tensors)));
  }
  Case& tolerance(double bound, const std::string& reason, const Names& tensors = {}) {
    auto members = excuse(reason, tensors);
    members["bound"] = detail::to_json(bound);
    return append("tolerances", members);
  }
  Case& known_failure(const std::string& contract, const std::string& reason, const Names& engines = {},
                      const Names& tensors = {}) {
    auto members = excuse(reason, tensors);
    members["contract"] = detail::to_json(contract);
    members["engines"] = detail::to_json(engines);
    return append("known_failures", members);
  }
  Case& expected_warning(const std::string& kind, const std::string& reason) {
    return enter("expected_warnings", kind, detail::to_json(reason));
  }

 private:
  template <class Function>
  static auto on_layer(Function function) {
    static_assert(!std::is_void_v<Layer>, "only a layer has state of its own; see Plugin::layer");
    return [function = std::move(function)](void* layer, auto&... rest) -> decltype(auto) {
      return std::invoke(function, *static_cast<Layer*>(layer), rest...);
    };
  }

  static std::map<std::string, std::string> excuse(const std::string& reason, const Names& tensors) {
    return {{"reason", detail::to_json(reason)}, {"tensors", detail::to_json(tensors)}};
  }

  Case& tensor(detail::DeclaredTensor declared) {
    // gradgate would neither copy nor save it with the layer.
    if (!std::is_void_v<Layer> && declared.role == GRADGATE_PARAMETER)
      throw std::invalid_argument("the layer " + definition_->name + " must list \"" + declared.name +
                                  "\" in its weights");
    definition_->tensors.push_back(std::move(declared));
    return *this;
  }

  Case& flag(std::uint64_t bit) {
    definition_->flags |= bit;
    return *this;
  }

  Case& set(const std::string& key, std::string json) {
    definition_->declarations.values[key] = std::move(json);
    return *this;
  }

  Case& enter(const std::string& key, const std::string& name, std::string json) {
    definition_->declarations.tables[key][name] = std::move(json);
    return *this;
  }

  Case& append(const std::string& key, const std::map<std::string, std::string>& members) {
    definition_->declarations.lists[key].push_back(detail::json_object(members));
    return *this;
  }

  detail::Definition* definition_;
  std::shared_ptr<detail::Functions<Binding>> functions_;
};

}  // namespace gradgate::engine
