#include "adapters/libtorch/dispatch/cuts.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "adapters/libtorch/abilities/tapping.h"
#include "adapters/libtorch/dispatch/estimators.h"
#include "adapters/libtorch/graph.h"
#include "adapters/libtorch/surface/registered.h"
#include "harness/subject/variant.h"

namespace gradgate::libtorch {
namespace {

const std::set<std::string_view> steps{
    "round",        "floor",     "ceil",   "trunc",        "fix",   "sign", "sgn",           "heaviside",
    "floor_divide", "embedding", "gather", "index_select", "index", "take", "take_along_dim"};
const std::map<std::string_view, std::vector<int>> signs{
    {"add", {1, 1}}, {"sub", {1, -1}}, {"subtract", {1, -1}}, {"neg", {-1}}, {"negative", {-1}}};
const std::set<std::string_view> copies{"detach", "clone", "contiguous", "to", "type_as"};
const std::set<std::string_view> remainders{"frac", "remainder", "fmod"};

/// "add" for aten::add and aten::add_.
std::string_view short_name(const OperatorCall& call) {
  std::string_view name = call.traits.name;
  name.remove_prefix(name.find("::") + 2);
  return name.ends_with('_') ? name.substr(0, name.size() - 1) : name;
}

/// Whether LibTorch's backward of this call is meant to differ from its slope.
bool has_own_rule(const OperatorCall& call) {
  const std::string_view name = short_name(call);
  return name.find("fake_quant") != std::string_view::npos || name == "embedding_renorm" ||
         (name == "embedding" && call.arguments()[3].toBool());
}

/// Tells which arguments of an operator are cut off the tape.
class CutCounter : public CutObserver {
 public:
  CutCounter(const torch::nn::Module& module, Observer* inner) : inner_(inner) {
    for (const Registered& state : registered_tensors(module)) meet(state.tensors.front());
  }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) final {
    if (inner_ == nullptr) return handle(call, run);
    inner_->observe(call, [&] { handle(call, run); });
  }

 protected:
  /// Returns what the operator gets in place of `source`.
  virtual at::Tensor cut(std::size_t number, const at::Tensor& source) = 0;
  /// Hears of each argument that is not cut.
  virtual void given(const at::Tensor& /*tensor*/, bool /*written*/) {}
  /// Runs the operator, once its cut arguments have been replaced.
  virtual void apply(const OperatorCall& /*call*/, c10::function_ref<void()> run) { run(); }

  /// The tensor on the tape that this one stands for. data() calls no operator, so its result is known only
  /// as a new tensor over the memory of one on the tape. Null for any other tensor.
  const void* on_tape(const at::Tensor& tensor) const {
    if (tensor.requires_grad()) return tensor.unsafeGetTensorImpl();
    if (known_.contains(tensor.unsafeGetTensorImpl())) return nullptr;
    const auto owner = owners_.find(memory_identity(tensor));
    return owner == owners_.end() ? nullptr : owner->second.first;
  }

  /// From now on no other tensor takes its address.
  void meet(const at::Tensor& tensor) {
    if (!tensor.defined()) return;
    known_.try_emplace(tensor.unsafeGetTensorImpl(), tensor.getIntrusivePtr());
    if (!tensor.requires_grad() || !tensor.has_storage()) return;
    owners_.try_emplace(memory_identity(tensor), tensor.unsafeGetTensorImpl(),
                        tensor.storage().getWeakStorageImpl());
  }

 private:
  void handle(const OperatorCall& call, c10::function_ref<void()> run) {
    const std::string_view name = short_name(call);
    const bool cuts = name == "detach" || name == "item" || !torch::GradMode::is_enabled();
    const auto arguments = call.arguments();
    at::Tensor detached_in_place;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      replace_tensors(arguments[i], [&](const at::Tensor& tensor) {
        const bool written = call.traits.arguments[i].written;
        const bool is_cut = on_tape(tensor) != nullptr && (cuts || !tensor.requires_grad());
        if (tensor.requires_grad() || !is_cut) meet(tensor);
        if (!is_cut || (written && name != "detach")) {
          given(tensor, written);
          return tensor;
        }
        at::Tensor value = cut(count_++, tensor);
        meet(value);
        if (!written) return value;
        detached_in_place = value;
        return tensor;
      });
    }
    if (detached_in_place.defined()) {
      // The caller goes on with its own tensor, so that takes the cut's value.
      run();
      const at::Tensor target = call.results().front().toTensor();
      if (!target.is_alias_of(detached_in_place)) target.copy_(detached_in_place);
      call.stack.back() = detached_in_place;
      return apply(call, [&] { call.stack.back() = target; });
    }
    apply(call, run);
    for (const auto& result : call.results())
      for_each_tensor(result, [&](const at::Tensor& tensor) { meet(tensor); });
  }

  Observer* inner_;
  std::size_t count_ = 0;
  std::unordered_map<const void*, c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> known_;
  /// For each piece of memory, the first tensor on the tape that was seen in it.
  std::unordered_map<const void*, std::pair<const void*, c10::weak_intrusive_ptr<c10::StorageImpl>>> owners_;
};

class CutFinder final : public CutCounter {
 public:
  /// It records either the values of the cuts, or their places.
  CutFinder(const torch::nn::Module& module, Observer* inner, Cuts::Found& found, bool records_values)
      : CutCounter(module, inner), found_(found = {}), records_values_(records_values) {}

  void finish(const detail::NamedTensors& outputs) override {
    std::vector<Edge> edges;
    for (const auto& output : outputs) {
      given(output.tensor, /*written=*/false);
      edges.push_back(edge_of(output.tensor));
    }
    walk_graph(edges, [&](const Edge& edge) {
      found_.has_custom_function |= !custom_node_name(*edge.function).empty();
      found_.unexplained |= !edge.function->tensor_pre_hooks().empty();
      return true;
    });
  }

 private:
  const Computed* node_of(const at::Tensor& tensor) {
    const Computed*& node = nodes_[tensor.unsafeGetTensorImpl()];
    if (node == nullptr) node = add({tensor.numel(), !has_derivative(tensor.scalar_type())});
    return node;
  }

  const Computed* add(Computed node) { return &graph_.emplace_back(std::move(node)); }

  at::Tensor cut(std::size_t number, const at::Tensor& source) override {
    given(source, /*written=*/false);
    const Computed*& known = nodes_[on_tape(source)];
    if (known == nullptr) known = add({source.numel()});
    const Computed* term = known->size == source.numel() ? known : add({source.numel(), known->stepped});
    at::Tensor value = source.variable_data();
    nodes_[value.unsafeGetTensorImpl()] = add({term->size, term->stepped, {term}, {{1, term}}, number});
    found_.cuts.push_back({.value = records_values_ ? value.clone() : at::Tensor(),
                           .stack = records_values_ ? CallStack() : call_stack(),
                           .without_autograd = !torch::GradMode::is_enabled()});
    Alias& alias = aliases_[memory_identity(source)];
    alias.cuts.push_back(number);
    alias.of_leaf |= source.is_leaf();
    return value;
  }

  /// A write through a cut, as in `weight.detach().clamp_()`, must go on reaching its source.
  void given(const at::Tensor& tensor, bool written) override {
    const bool taped = on_tape(tensor) != nullptr;
    if (written && taped) found_.unexplained |= !torch::GradMode::is_enabled() || !tensor.requires_grad();
    const auto found = aliases_.find(memory_identity(tensor));
    if (found == aliases_.end()) return;
    Alias& alias = found->second;
    alias.written |= written && !taped;
    if (!alias.written || !(taped || alias.of_leaf)) return;
    for (const std::size_t number : alias.cuts) found_.cuts[number].value.reset();
    found_.unexplained = true;
  }

  void apply(const OperatorCall& call, c10::function_ref<void()> run) override {
    const std::string_view name = short_name(call);
    found_.unexplained |= has_own_rule(call);
    std::vector<at::Tensor> tensors;
    bool stepped =
        steps.contains(name) || call.traits.kind == OperatorKind::draw || name.starts_with("fake_quantize");
    bool scaled = false;
    for (const auto& argument : call.arguments()) {
      for_each_tensor(argument, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
      stepped |= name == "div" && argument.isString();  // A rounding mode.
      scaled |= argument.isScalar() && !argument.toScalar().equal(1);
    }
    // These take only a shape or a type from their other arguments.
    if (name.ends_with("_like") || name.starts_with("new_")) tensors.clear();
    if (name.ends_with("_as") || name == "to") tensors.resize(std::min<std::size_t>(tensors.size(), 1));
    Computed smooth;
    for (const at::Tensor& tensor : tensors) {
      smooth.stepped |= smooth.parents.emplace_back(node_of(tensor))->stepped;
    }
    if (const auto sum = signs.find(name);
        sum != signs.end() && sum->second.size() == tensors.size() && !scaled) {
      for (std::size_t i = 0; i < tensors.size(); ++i)
        smooth.terms.emplace_back(sum->second[i], smooth.parents[i]);
    }
    if (remainders.contains(name) && !tensors.empty())
      smooth.terms = {{1, smooth.parents.front()}, {-1, add({tensors.front().numel(), true})}};
    run();
    for (const auto& result : call.results()) {
      for_each_tensor(result, [&](const at::Tensor& made) {
        if (!call.traits.arguments.empty() && !call.traits.arguments.front().written && !tensors.empty() &&
            made.is_same(tensors.front()))
          return;  // A conversion that had nothing to do.
        const bool narrowed = name == "to" && made.element_size() < tensors.front().element_size();
        const bool flat = stepped || narrowed || !has_derivative(made.scalar_type());
        smooth.size = made.numel();
        const Computed* node = flat                    ? add({made.numel(), true})
                               : copies.contains(name) ? smooth.parents.front()
                                                       : add(smooth);
        nodes_[made.unsafeGetTensorImpl()] = node;
        if (node->terms.size() < 2 || found_.cuts.empty()) return;
        for (const std::size_t number : estimator_cuts(*node)) found_.cuts[number].in_estimator = true;
      });
    }
  }

  /// The cuts that share one piece of memory with their source.
  struct Alias {
    std::vector<std::size_t> cuts;
    bool of_leaf = false;
    bool written = false;
  };

  Cuts::Found& found_;
  bool records_values_;
  std::deque<Computed> graph_;
  std::unordered_map<const void*, const Computed*> nodes_;
  std::unordered_map<const void*, Alias> aliases_;
};

/// The forward of a custom Function is off the tape too, but its backward stands in for it.
bool is_held(const TapeCut& cut, const Cuts::Found& found, bool every_cut) {
  return cut.in_estimator || (every_cut && !(cut.without_autograd && found.has_custom_function));
}

class CutHolder final : public CutCounter {
 public:
  CutHolder(const torch::nn::Module& module, Observer* inner, const Cuts::Found& recorded, bool every_cut)
      : CutCounter(module, inner), recorded_(recorded), every_cut_(every_cut) {}

 private:
  at::Tensor cut(std::size_t number, const at::Tensor& source) override {
    if (number >= recorded_.cuts.size()) return source.variable_data();
    const TapeCut& earlier = recorded_.cuts[number];
    const bool fits = earlier.value.defined() && earlier.value.sizes() == source.sizes() &&
                      earlier.value.dtype() == source.dtype();
    return fits && is_held(earlier, recorded_, every_cut_) ? earlier.value.clone() : source.variable_data();
  }

  const Cuts::Found& recorded_;
  bool every_cut_;
};

}  // namespace

bool Cuts::prepare(std::string_view variant) {
  next_ = variant == variants::recording_cuts       ? Task::record
          : variant == variants::holding_estimators ? Task::hold_estimators
          : variant == variants::holding_cuts       ? Task::hold_every_cut
                                                    : Task::none;
  return next_ != Task::none;
}

std::unique_ptr<CutObserver> Cuts::observer(const torch::nn::Module& module, bool inspect, Observer* inner) {
  if (inspect) return std::make_unique<CutFinder>(module, inner, inspected_, /*records_values=*/false);
  if (next_ == Task::none) return nullptr;
  if (next_ == Task::record)
    return std::make_unique<CutFinder>(module, inner, recorded_, /*records_values=*/true);
  return std::make_unique<CutHolder>(module, inner, recorded_, next_ == Task::hold_every_cut);
}

void Cuts::describe(Traits& traits, bool surrogate) const {
  std::set<CallStack> seen;
  for (const TapeCut& cut : inspected_.cuts) {
    if (!is_held(cut, inspected_, surrogate) || !seen.insert(cut.stack).second) continue;
    std::string place = place_of(cut.stack);
    if (std::ranges::count(traits.straight_through, place) == 0)
      traits.straight_through.push_back(std::move(place));
  }
  if (surrogate && (inspected_.unexplained || inspected_.has_custom_function))
    traits.automatic_backward = false;
}

}  // namespace gradgate::libtorch
