// Mistakes that people make in ggml graphs, each against the right reference. `./run --planted` must catch
// all.
#include "adamw.h"
#include "block.h"
#include "graph.h"

using T = ggml_tensor*;

GRADGATE_ENGINE_PLUGIN(Graph, plugin) {
  plugin.engines({"cpu", "vulkan"});

  declare_block(plugin, "block/rotation_mode", {.rope_mode = GGML_ROPE_TYPE_NORMAL});
  declare_block(plugin, "block/rotation_base", {.rope_base = 500000});
  declare_block(plugin, "block/unscaled_scores", {.scales_scores = false});

  plugin.op("norm/epsilon", [](Graph& g, T x) { return ggml_norm(g, x, 1e-3F); })
      .input("x", {3, 13})
      .forward_only()
      .reference("formulas.py:norm");

  // Sums whole groups of eight, and forgets the rest of a row that has more.
  const auto without_tail = [](Graph& g, T x) {
    const std::int64_t kept = x->ne[0] < 8 ? x->ne[0] : x->ne[0] / 8 * 8;
    return ggml_sum_rows(g, ggml_cont(g, ggml_view_2d(g, x, kept, x->ne[1], x->nb[1], 0)));
  };
  plugin.op("sum_rows/tail", without_tail)
      .input("x", {3, 16})
      .forward_only()
      .reference("formulas.py:sum_rows");

  plugin.op("gelu/quick", ggml_gelu_quick)
      .input("x", {3, 13}, {.low = -2, .high = 2})
      .forward_only()
      .tolerance(2e-3, "the CPU looks it up in a float16 table")
      .reference("formulas.py:gelu");

  plugin.op("swiglu/swapped", [](Graph& g, T gate, T up) { return ggml_swiglu_split(g, up, gate); })
      .input("gate", {3, 13})
      .input("up", {3, 13})
      .forward_only()
      .reference("formulas.py:swiglu");

  plugin
      .op("mul_mat/transposed",
          [](Graph& g, T weight, T x) { return ggml_mul_mat(g, ggml_cont(g, ggml_transpose(g, weight)), x); })
      .parameter("weight", {7, 7})
      .input("x", {3, 7})
      .reference("formulas.py:mul_mat");

  plugin.op("pad/wrong_side", [](Graph& g, T x) { return ggml_pad_ext(g, x, 2, 0, 0, 1, 0, 0, 0, 0); })
      .input("x", {3, 5})
      .forward_only()
      .reference("formulas.py:pad");

  plugin.update("opt_step_adamw/no_decay", {"exp_avg", "exp_avg_sq"}, adamw_step(/*weight_decay=*/0))
      .learning_rate(0.01)
      .reference("formulas.py:adamw");

  // With no reference of its own, Vulkan is compared with the first engine.
  const auto pool = [](Graph& g, gradgate::engine::Context& context, T x) {
    return ggml_pool_2d(g, x, context.engine() == "vulkan" ? GGML_OP_POOL_MAX : GGML_OP_POOL_AVG, 2, 2, 2, 2,
                        0, 0);
  };
  plugin.op("pool_2d/one_backend", pool).input("x", {2, 3, 4, 6}).forward_only();
}
