// A transformer block as llama.cpp builds one, from operators that all have a backward.
#pragma once

#include <cmath>

#include "graph.h"

/// What the block is built with. The tests change one at a time, to plant a fault.
struct BlockOptions {
  float epsilon = 1e-5F;
  int rope_mode = GGML_ROPE_TYPE_NEOX;
  float rope_base = 10000;
  bool scales_scores = true;
};

inline constexpr int block_width = 8;
inline constexpr int block_heads = 2;

/// `tensors` are those that declare_block lists.
inline ggml_tensor* transformer_block(Graph& g, const std::vector<ggml_tensor*>& tensors,
                                      const BlockOptions& options) {
  using T = ggml_tensor*;
  auto next = tensors.begin();
  const auto take = [&] { return *next++; };
  T x = take();
  T positions = take();
  const std::int64_t time = x->ne[1];
  const int head = block_width / block_heads;
  const auto norm = [&](T value) { return ggml_mul(g, ggml_rms_norm(g, value, options.epsilon), take()); };
  const auto heads = [&](T value) {
    return ggml_reshape_3d(g, ggml_mul_mat(g, take(), value), head, block_heads, time);
  };
  const auto rotated = [&](T value) {
    T turned = ggml_rope_ext(g, value, positions, nullptr, head, options.rope_mode, 0, options.rope_base, 1,
                             0, 1, 0, 0);
    return ggml_cont(g, ggml_permute(g, turned, 0, 2, 1, 3));
  };

  T normed = g.show("attention_norm", norm(x));
  T query = g.show("query", rotated(heads(normed)));
  T key = g.show("key", rotated(heads(normed)));
  T value = ggml_cont(g, ggml_permute(g, heads(normed), 1, 2, 0, 3));
  T scores = ggml_diag_mask_inf(g, ggml_mul_mat(g, key, query), 0);
  const float scale = options.scales_scores ? 1 / std::sqrt(static_cast<float>(head)) : 1;
  T attention = g.show("attention", ggml_soft_max_ext(g, scores, nullptr, scale, 0));
  T mixed = ggml_cont(g, ggml_permute(g, ggml_mul_mat(g, value, attention), 0, 2, 1, 3));
  x = ggml_add(g, x, ggml_mul_mat(g, take(), ggml_reshape_2d(g, mixed, block_width, time)));

  normed = g.show("feed_forward_norm", norm(x));
  T gate = ggml_silu(g, ggml_mul_mat(g, take(), normed));
  T hidden = g.show("hidden", ggml_mul(g, gate, ggml_mul_mat(g, take(), normed)));
  return ggml_add(g, x, ggml_mul_mat(g, take(), hidden));
}

inline gradgate::engine::Case<Graph> declare_block(gradgate::engine::Plugin<Graph>& plugin,
                                                   const std::string& name,
                                                   const BlockOptions& options = {}) {
  constexpr int hidden = 12;
  const gradgate::engine::Values gain{.low = 0.5, .high = 1.5};
  const gradgate::engine::Values weight{.low = -0.5, .high = 0.5};
  auto block = plugin.op(name, [options](Graph& g, const std::vector<ggml_tensor*>& tensors) {
    return transformer_block(g, tensors, options);
  });
  block.input("x", {5, block_width})
      .constant("positions", {5}, {.low = 0, .high = 30, .type = gradgate::engine::int32});
  block.parameter("attention_gain", {block_width}, gain);
  for (const char* matrix : {"query", "key", "value", "projection"})
    block.parameter(matrix, {block_width, block_width}, weight);
  block.parameter("feed_forward_gain", {block_width}, gain);
  block.parameter("gate", {hidden, block_width}, weight).parameter("up", {hidden, block_width}, weight);
  block.parameter("down", {block_width, hidden}, weight);
  return block.axes("time _, time -> time _").causal().reference("formulas.py:block");
}
