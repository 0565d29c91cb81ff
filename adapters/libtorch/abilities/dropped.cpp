// Finds the costly operators of a forward whose results nothing uses.

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "adapters/libtorch/dispatch/places.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

using Memory = std::set<const void*>;
using Numbers = std::set<std::size_t>;

/// A product, convolution, norm, softmax or gather.
bool is_costly(std::string_view name) {
  const auto ends = [&](const char* end) { return name.ends_with(end); };
  const auto holds = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  return std::ranges::any_of(std::array{"mm", "mv", "::dot", "_norm", "linear", "::gather", "::index",
                                        "::index_select", "::embedding"},
                             ends) ||
         std::ranges::any_of(std::array{"convolution", "_norm_", "softmax", "attention"}, holds);
}

bool shares(const Memory& one, const Memory& other) {
  return std::ranges::any_of(one, [&](const void* address) { return other.contains(address); });
}

struct Step {
  const OperatorTraits* traits;
  Memory reads;
  Memory writes;
  bool costly = false;
  CallStack called;
  /// Where the last tensor that was computed from the result was let go.
  std::shared_ptr<CallStack> released = std::make_shared<CallStack>();
};

/// A result counts as used if its memory outlives the forward, or if a used result was computed from it. The
/// outputs, the state and the tensors that are saved for backward all outlive the forward.
class Trace final : public Observer {
 public:
  /// The results of the steps with these numbers are overwritten. Only then are call stacks taken.
  explicit Trace(Numbers spoiled = {}) : spoiled_(std::move(spoiled)) {}

  bool wants_primitives() const override { return true; }

  void observe(const OperatorCall& call, c10::function_ref<void()> run) override {
    Step step{&call.traits, memory_of(call.arguments())};
    run();
    step.writes = memory_of(call.results());
    if (!spoiled_.empty() && call.traits.kind == OperatorKind::compute) step.called = call_stack();
    const bool shaped_by_values =
        call.op.hasTag(at::Tag::dynamic_output_shape) && call.traits.name != "aten::index";
    if (step.writes.empty() || shaped_by_values) {
      ends_.insert(step.reads.begin(), step.reads.end());
    } else if (is_costly(call.traits.name) && call.results().front().isTensor()) {
      const at::Tensor& result = call.results().front().toTensor();
      step.costly = result.defined() && result.is_floating_point() && result.numel() > 0;
      if (step.costly && spoiled_.contains(steps.size())) spoil(result, step);
    }
    steps.push_back(std::move(step));
    if (torch::autograd::get_current_node()) unjudged_ = steps.size();
  }

  /// The steps whose results are used. Call it while the outputs are still held.
  Numbers used() const {
    Memory needed = ends_;
    for (const auto& [address, storage] : storages_) {
      if (!storage.expired()) needed.insert(address);
    }
    Numbers found;
    for (std::size_t number = steps.size(); number-- > 0;) {
      if (number >= unjudged_ && !shares(steps[number].writes, needed)) continue;
      needed.insert(steps[number].reads.begin(), steps[number].reads.end());
      found.insert(number);
    }
    return found;
  }

  std::vector<Step> steps;

 private:
  Memory memory_of(std::span<const c10::IValue> values) {
    Memory memory;
    for (const auto& value : values) {
      for_each_tensor(value, [&](const at::Tensor& tensor) {
        // A sparse tensor has no storage, and counts as used.
        memory.insert(tensor.has_storage() ? memory_identity(tensor) : nullptr);
        if (tensor.has_storage())
          storages_.try_emplace(memory_identity(tensor), tensor.storage().getWeakStorageImpl());
      });
    }
    return memory;
  }

  /// A hook lives as long as the result's node, which each tensor that is computed from the result holds.
  static void spoil(const at::Tensor& result, const Step& step) {
    result.variable_data().mul_(-2).add_(1);
    if (!result.grad_fn()) return;
    const std::shared_ptr<void> witness(nullptr,
                                        [released = step.released](void*) { *released = call_stack(); });
    result.register_hook([witness](const at::Tensor&) {});
  }

  Numbers spoiled_;
  Memory ends_{nullptr};
  /// A weak reference keeps an address from being used again.
  std::unordered_map<const void*, c10::weak_intrusive_ptr<c10::StorageImpl>> storages_;
  std::size_t unjudged_ = 0;  ///< So many steps came before a backward inside the forward.
};

/// Whether the result left a call whose other work was used, as one part of a returned tuple does.
bool was_offered(const Step& step, const std::vector<const Step*>& used) {
  if (step.released->empty()) return false;
  const auto left = std::ranges::mismatch(step.called, *step.released).in1;
  return std::ranges::any_of(
      used, [&](const Step* other) { return std::ranges::mismatch(step.called, other->called).in1 > left; });
}

std::vector<DroppedWork> describe(const Trace& trace, const Numbers& idle, const Numbers& used_steps,
                                  const std::vector<Registered>& state) {
  std::vector<const Step*> used;
  for (const std::size_t number : used_steps) used.push_back(&trace.steps[number]);
  std::vector<DroppedWork> dropped;
  for (const std::size_t number : idle) {
    const Step& step = trace.steps[number];
    // A loop may compute one result more than it needs.
    if (std::ranges::count(used, step.called, &Step::called) > 0) continue;
    DroppedWork work{.operation = step.traits->name,
                     .place = place_of(step.called),
                     .by_wrapper = was_offered(step, used)};
    for (const Registered& each : state) {
      if (!each.buffer && step.reads.contains(memory_identity(each.tensors.front())))
        work.tensors.push_back(each.names.front());
    }
    if (!work.tensors.empty() && work.tensors.front().find('.') != std::string::npos)
      work.stage = work.tensors.front().substr(0, work.tensors.front().rfind('.'));
    std::erase_if(dropped, [&](const DroppedWork& earlier) {
      return earlier.place == work.place && earlier.tensors == work.tensors &&
             earlier.by_wrapper == work.by_wrapper;
    });
    dropped.push_back(std::move(work));
  }
  return dropped;
}

std::map<std::string, torch::Tensor> copy_buffers(const torch::nn::Module& module) {
  std::map<std::string, torch::Tensor> copies;
  for (const auto& buffer : module.named_buffers()) copies[buffer.key()] = buffer.value().detach().clone();
  return copies;
}

}  // namespace

std::vector<DroppedWork> run_for_dropped_work(LayerSubject& subject, const Pass& pass) {
  const auto before = copy_buffers(subject.module());
  Trace first;
  const detail::NamedTensors outputs = subject.run_forward(pass, subject.copy_inputs(pass), &first);
  const Numbers used = first.used();
  Numbers idle;
  Memory touched;
  for (std::size_t number = 0; number < first.steps.size(); ++number) {
    if (!first.steps[number].costly || used.contains(number)) continue;
    idle.insert(number);
    touched.insert(first.steps[number].reads.begin(), first.steps[number].reads.end());
  }
  if (idle.empty()) return {};

  // The layer may read a result through a pointer, unseen. So a second forward spoils the results that seem
  // to be dropped, and must give the same outputs and buffers.
  const auto expected = copy_buffers(subject.module());
  for (const auto& buffer : subject.module().named_buffers()) {
    const auto earlier = before.find(buffer.key());
    if (earlier != before.end() && earlier->second.sizes() == buffer.value().sizes())
      buffer.value().variable_data().copy_(earlier->second);
  }
  Trace second(idle);
  const detail::NamedTensors& again = subject.run_forward(pass, subject.copy_inputs(pass), &second);
  const auto is_unchanged = [&](const auto& buffer) {
    // A normalisation whose result is dropped still records the statistics of what it is given.
    return touched.contains(memory_identity(buffer.value())) ||
           (expected.contains(buffer.key()) && same_bits(expected.at(buffer.key()), buffer.value()));
  };
  const bool confirmed = std::ranges::equal(first.steps, second.steps, {}, &Step::traits, &Step::traits) &&
                         std::ranges::equal(outputs, again, same_bits, &detail::NamedTensor::tensor,
                                            &detail::NamedTensor::tensor) &&
                         std::ranges::all_of(subject.module().named_buffers(), is_unchanged);
  if (!confirmed) return {};
  return describe(second, idle, used, registered_tensors(subject.module()));
}

}  // namespace gradgate::libtorch
