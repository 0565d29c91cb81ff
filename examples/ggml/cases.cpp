// ggml's operators as cases. Each is compared with the function of its name in formulas.py.
#include "adamw.h"
#include "block.h"
#include "graph.h"

namespace {

using gradgate::engine::int32;
using gradgate::engine::Values;
using Case = gradgate::engine::Case<Graph>;
using Plugin = gradgate::engine::Plugin<Graph>;
using T = ggml_tensor*;

template <class Function>
Case op(Plugin& plugin, const std::string& name, Function function) {
  std::string reference = name;
  std::ranges::replace(reference, '/', '_');
  return plugin.op(name, function).reference("formulas.py:" + reference);
}

void wrong_gradients_on_cpu(Case faulty, const std::string& reason, const Case::Names& tensors) {
  for (const char* contract : {"gradient", "parity"})
    faulty.known_failure(contract, reason, {"cpu"}, tensors);
}

/// For a case with a mul_mat. `contract` is the one that reaches more than eight rows.
void with_products(Case product, const char* contract) {
  product.tolerance(2e-3, "Vulkan multiplies matrices in float16");
  if (vulkan_is_lavapipe())
    product.known_failure(contract, "with lavapipe's cooperative matrices, rows past the eighth are wrong",
                          {"vulkan"});
}

const Values wide{.low = -4, .high = 4};
const Values positive{.low = 0.5, .high = 2};

void add_elementwise(Plugin& plugin) {
  const auto unary = [&](const char* name, T (*function)(ggml_context*, T), const Values& values = wide) {
    return op(plugin, name, function).input("x", {3, 13}, values);
  };
  unary("abs", ggml_abs);
  unary("neg", ggml_neg);
  unary("sqr", ggml_sqr);
  unary("sqrt", ggml_sqrt, positive).domain("x", 0.01);
  unary("log", ggml_log, positive).domain("x", 0.01);
  unary("exp", ggml_exp);
  unary("sin", ggml_sin);
  unary("cos", ggml_cos);
  unary("relu", ggml_relu);
  unary("silu", ggml_silu);
  unary("softplus", ggml_softplus);
  unary("tanh", ggml_tanh).forward_only();
  unary("elu", ggml_elu).forward_only();
  unary("sigmoid", ggml_sigmoid).forward_only();
  unary("hardswish", ggml_hardswish).forward_only();
  unary("hardsigmoid", ggml_hardsigmoid).forward_only();
  unary("gelu_erf", ggml_gelu_erf).forward_only();
  unary("gelu", ggml_gelu).forward_only().tolerance(2e-3, "the CPU looks it up in a float16 table");
  op(plugin, "leaky_relu", [](Graph& g, T x) { return ggml_leaky_relu(g, x, 0.1F, false); })
      .input("x", {3, 13})
      .forward_only();
  op(plugin, "scale", [](Graph& g, T x) { return ggml_scale(g, x, 1.5F); }).input("x", {3, 13});

  op(plugin, "add", ggml_add).input("x", {3, 13}).parameter("bias", {13});
  op(plugin, "sub", ggml_sub).input("x", {3, 13}).input("y", {3, 13});
  op(plugin, "mul", ggml_mul).input("x", {3, 13}).parameter("gain", {13});
  op(plugin, "div", ggml_div).input("x", {3, 13}).input("y", {3, 13}, positive).domain("y", 0.1);
  op(plugin, "swiglu", ggml_swiglu_split).input("gate", {3, 13}, wide).input("up", {3, 13}).forward_only();
  op(plugin, "reglu", ggml_reglu_split).input("gate", {3, 13}).input("up", {3, 13}).forward_only();
}

void add_reductions(Plugin& plugin) {
  op(plugin, "sum", ggml_sum).input("x", {3, 13});
  op(plugin, "sum_rows", ggml_sum_rows).input("x", {3, 13});
  op(plugin, "mean", ggml_mean).input("x", {3, 13});
  op(plugin, "cumsum", ggml_cumsum).input("x", {3, 13}).forward_only();
  op(plugin, "soft_max", ggml_soft_max).input("x", {3, 13}, wide);
  // The upstream gradient has a second reader here, so the allocator puts soft_max's gradient over its
  // output.
  const auto branch = [](Graph& g, T x) { return ggml_add(g, ggml_sin(g, x), ggml_soft_max(g, x)); };
  wrong_gradients_on_cpu(op(plugin, "soft_max/branch", branch).input("x", {3, 13}),
                         "soft_max_back is wrong when the allocator reuses memory", {"x"});
  const auto rms_norm = [](Graph& g, T x) { return ggml_rms_norm(g, x, 1e-5F); };
  wrong_gradients_on_cpu(op(plugin, "rms_norm", rms_norm).input("x", {3, 13}),
                         "rms_norm_back is wrong when the allocator reuses memory", {"x"});
  op(plugin, "norm", [](Graph& g, T x) { return ggml_norm(g, x, 1e-5F); })
      .input("x", {3, 13})
      .forward_only()
      .known_failure("values", "it is 2% off when the mean is 1000", {"vulkan"});
  op(plugin, "l2_norm", [](Graph& g, T x) { return ggml_l2_norm(g, x, 1e-6F); })
      .input("x", {3, 13})
      .forward_only();
  op(plugin, "group_norm", [](Graph& g, T x) { return ggml_group_norm(g, x, 2, 1e-5F); })
      .input("x", {2, 4, 3, 5})
      .axes("batch 4 h w -> batch 4 h w")
      .forward_only();
}

void add_products(Plugin& plugin) {
  with_products(op(plugin, "mul_mat", ggml_mul_mat).parameter("weight", {7, 9}).input("x", {3, 9}), "shapes");
  with_products(op(plugin, "mul_mat/rows", ggml_mul_mat)
                    .parameter("weight", {7, 9})
                    .input("x", {"rows", 9})
                    .sweep("rows", {11, 8, 9})
                    .fixed_shapes()
                    .forward_only(),
                "parity");
  op(plugin, "out_prod", ggml_out_prod).input("x", {5, 7}).input("y", {5, 3}).forward_only();
  op(plugin, "conv_2d",
     [](Graph& g, T weight, T x) { return ggml_conv_2d_direct(g, weight, x, 1, 1, 1, 1, 1, 1); })
      .parameter("weight", {4, 3, 3, 3})
      .input("x", {2, 3, 5, 6})
      .forward_only();
  op(plugin, "pool_2d", [](Graph& g, T x) {
    return ggml_pool_2d(g, x, GGML_OP_POOL_AVG, 2, 2, 2, 2, 0, 0);
  }).input("x", {2, 3, 4, 6});
}

void add_positions(Plugin& plugin) {
  const auto rope = [&](const char* name, int mode) {
    op(plugin, name, [mode](Graph& g, T x, T positions) { return ggml_rope(g, x, positions, 8, mode); })
        .input("x", {5, 2, 8})
        .constant("positions", {5}, {.low = 0, .high = 30, .type = int32})
        .axes("time heads 8, time -> time heads 8");
  };
  rope("rope", GGML_ROPE_TYPE_NORMAL);
  rope("rope/neox", GGML_ROPE_TYPE_NEOX);
  op(plugin, "get_rows", ggml_get_rows)
      .parameter("table", {6, 13})
      .constant("rows", {9}, {.low = 0, .high = 5, .type = int32});
  op(plugin, "repeat", [](Graph& g, T x) {
    return ggml_repeat_4d(g, x, 2 * x->ne[0], 3 * x->ne[1], 1, 1);
  }).input("x", {3, 5});
  op(plugin, "transpose", [](Graph& g, T x) { return ggml_cont(g, ggml_transpose(g, x)); })
      .input("x", {3, 13})
      .covers({"transpose", "cont"});
  op(plugin, "permute", [](Graph& g, T x) {
    return ggml_cont(g, ggml_permute(g, x, 1, 2, 0, 3));
  }).input("x", {2, 3, 5});
  op(plugin, "concat", [](Graph& g, T x, T y) { return ggml_concat(g, x, y, 0); })
      .input("x", {3, 5})
      .input("y", {3, 4})
      .forward_only();
  op(plugin, "pad", [](Graph& g, T x) { return ggml_pad(g, x, 2, 1, 0, 0); })
      .input("x", {3, 5})
      .forward_only();
  op(plugin, "upscale", [](Graph& g, T x) { return ggml_upscale(g, x, 2, GGML_SCALE_MODE_NEAREST); })
      .input("x", {2, 3, 4, 5})
      .forward_only();
}

void add_optimizers(Plugin& plugin) {
  plugin.update("opt_step_adamw", {"exp_avg", "exp_avg_sq"}, adamw_step(/*weight_decay=*/0.1F))
      .learning_rate(0.01)
      .reference("formulas.py:adamw");
  const auto sgd = [](Graph& g, const gradgate::engine::Context& context, T weight, T gradient) {
    const std::array settings{static_cast<float>(context.learning_rate()), 0.1F};
    ggml_set_param(weight);
    return ggml_opt_step_sgd(g, weight, gradient, g.make({{2}, settings.data()}, false));
  };
  plugin.update("opt_step_sgd", {}, sgd).learning_rate(0.01).reference("formulas.py:sgd");
}

}  // namespace

GRADGATE_ENGINE_PLUGIN(Graph, plugin) {
  plugin.engines({"cpu", "vulkan"});
  plugin.registry(ggml_operators());
  add_elementwise(plugin);
  add_reductions(plugin);
  add_products(plugin);
  add_positions(plugin);
  add_optimizers(plugin);
  const auto block = declare_block(plugin, "block").covers({"diag_mask_inf", "reshape"});
  wrong_gradients_on_cpu(block, "it has an rms_norm",
                         {"x", "attention_gain", "query", "key", "value", "projection"});
  with_products(block, "shapes");
}
