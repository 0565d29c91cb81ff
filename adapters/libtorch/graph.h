// Walking autograd's graph.
#pragma once

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <unordered_set>
#include <vector>

namespace gradgate::libtorch {

using torch::autograd::Edge;

/// Where the tensor's gradient goes; not valid if it asks for none.
inline Edge edge_of(const at::Tensor& tensor) { return torch::autograd::impl::gradient_edge(tensor); }

/// Calls `visit` on these edges and on those behind them, nearest first. The walk goes on through an edge's
/// node only if `visit` returns true.
template <class Visit>
void walk_graph(std::vector<Edge> queue, const Visit& visit) {
  std::unordered_set<const torch::autograd::Node*> passed;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Edge edge = queue[next];
    if (!edge.is_valid() || !visit(edge) || !passed.insert(edge.function.get()).second) continue;
    queue.insert(queue.end(), edge.function->next_edges().begin(), edge.function->next_edges().end());
  }
}

/// The tensor whose gradient an edge accumulates; undefined for any other edge.
inline at::Tensor leaf_of(const Edge& edge) {
  const auto* accumulator = dynamic_cast<const torch::autograd::AccumulateGrad*>(edge.function.get());
  return accumulator == nullptr ? at::Tensor() : accumulator->variable;
}

}  // namespace gradgate::libtorch
