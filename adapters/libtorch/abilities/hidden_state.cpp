// C++ cannot list a module's members, so unregistered tensors are found by watching what forward uses.

#include <unordered_set>

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/graph.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"

namespace gradgate::libtorch {
namespace {

/// A number that an operator wrapped, or memory that belongs to someone else, as with from_blob.
bool is_transient(const torch::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->is_wrapped_number() ||
         (tensor.has_storage() && tensor.storage().allocator() == nullptr && !tensor.requires_grad());
}

class UsedState final : public HiddenState {
 public:
  explicit UsedState(LayerSubject& subject) : subject_(subject) {}

  std::vector<HiddenTensor> hidden_tensors() override {
    std::vector<HiddenTensor> hidden;
    if (subject_.is_function()) return hidden;
    const auto slots = memory_of_slots();
    const auto trained = memory_of_reached_leaves();
    for (const auto& [tensor, first_operator] : subject_.footprint().uses) {
      const void* memory = memory_identity(tensor);
      const bool views_a_slot =
          tensor.is_view() && slots.contains(memory_identity(torch::Tensor(tensor._base())));
      if (slots.contains(memory) || views_a_slot || is_transient(tensor)) continue;
      hidden.push_back({c10::str("unregistered", hidden.size(), " (read by ", *first_operator, ")"),
                        shape_of(tensor), trained.contains(memory),
                        with_short_errors([&] { return hold(values_of(tensor)); })});
    }
    return hidden;
  }

 private:
  std::unordered_set<const void*> memory_of_slots() const {
    std::unordered_set<const void*> memory;
    for (const auto& state : registered_tensors(subject_.module()))
      memory.insert(memory_identity(state.tensors.front()));
    for (const auto& entry : subject_.table().added) memory.insert(memory_identity(entry.tensor()));
    return memory;
  }

  std::unordered_set<const void*> memory_of_reached_leaves() const {
    std::unordered_set<const void*> memory;
    std::vector<Edge> outputs;
    for (const auto& output : subject_.outputs()) outputs.push_back(edge_of(output.tensor));
    walk_graph(outputs, [&](const Edge& edge) {
      if (const auto leaf = leaf_of(edge); leaf.defined()) memory.insert(memory_identity(leaf));
      return true;
    });
    return memory;
  }

  LayerSubject& subject_;
};

}  // namespace

std::unique_ptr<HiddenState> make_hidden_state(LayerSubject& subject) {
  return std::make_unique<UsedState>(subject);
}

}  // namespace gradgate::libtorch
