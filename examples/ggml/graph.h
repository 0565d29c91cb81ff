// ggml, described once for <gradgate/engine.h>: each forward builds a graph, and runs it on one backend.
#pragma once

#include <ggml-cpp.h>
#include <gradgate/engine.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

class Graph {
 public:
  using Tensor = ggml_tensor*;
  using Array = gradgate::engine::Array;

  static gradgate::engine::Device open(const std::string& engine);
  explicit Graph(gradgate::engine::Context& context);

  Tensor make(const Array& values, bool differentiable);
  void compute(const std::vector<Tensor>& outputs);
  Array read(Tensor tensor) const;
  std::vector<std::optional<Tensor>> differentiate(const std::vector<Tensor>& outputs,
                                                   const std::vector<Tensor>& upstream,
                                                   const std::vector<Tensor>& leaves);

  /// So that ggml's own functions, which take a context first, can be cases as they are.
  operator ggml_context*() const { return tensors_.get(); }

  /// Names a result inside the graph, so that a failure can name it too.
  Tensor show(const char* name, Tensor tensor);
  /// A ggml tensor has no rank. Results are read with that of the widest argument, or with this one.
  Tensor with_rank(int rank, Tensor result);

 private:
  ggml_cgraph* graph_of(const std::vector<Tensor>& results, bool with_gradients);
  void run(ggml_cgraph* graph);

  gradgate::engine::Context& context_;
  ggml_backend_t backend_;
  ggml_context_ptr tensors_;
  ggml_backend_sched_ptr scheduler_;  ///< Owns the memory of the last run.
  std::vector<std::pair<Tensor, Array>> uploads_;
  std::vector<Tensor> shown_;
  int rank_ = 0;
};

bool vulkan_is_lavapipe();
/// The name of a node's operator, as the registry has it: "rms_norm", "gelu".
std::string operator_of(const ggml_tensor* node);
/// Every operator that a model's forward or an optimiser can use.
std::vector<std::string> ggml_operators();
