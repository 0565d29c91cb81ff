// Walking autograd's graph.
#pragma once

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <unordered_set>
#include <vector>

namespace gradgate::libtorch {

/// Calls `visit` once on each node that leads to one of `tensors`, nearest first. The walk goes on past a
/// node only if `visit` returns true.
template <class Visit>
void walk_graph(const std::vector<at::Tensor>& tensors, const Visit& visit) {
  std::vector<torch::autograd::Edge> queue;
  for (const auto& tensor : tensors) {
    if (tensor.requires_grad()) queue.push_back(torch::autograd::impl::gradient_edge(tensor));
  }
  std::unordered_set<const torch::autograd::Node*> seen;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const torch::autograd::Node* node = queue[next].function.get();
    if (node == nullptr || !seen.insert(node).second || !visit(*node)) continue;
    queue.insert(queue.end(), node->next_edges().begin(), node->next_edges().end());
  }
}

/// The tensor whose gradient a node accumulates; undefined for any other node.
inline at::Tensor leaf_of(const torch::autograd::Node& node) {
  const auto* accumulator = dynamic_cast<const torch::autograd::AccumulateGrad*>(&node);
  return accumulator == nullptr ? at::Tensor() : accumulator->variable;
}

}  // namespace gradgate::libtorch
