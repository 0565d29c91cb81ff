#include "graph.h"

#include <ggml-cpu.h>
#include <ggml-vulkan.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <map>
#include <stdexcept>

namespace engine = gradgate::engine;

namespace {

constexpr std::size_t max_nodes = 512;

std::map<std::string, ggml_backend_t> backends;
bool computing = false;

/// ggml checks its arguments with assertions. While a graph is built, it is safe to throw from one.
void on_failed_assertion(const char* message) {
  if (!computing) throw std::runtime_error(message);
  std::fprintf(stderr, "%s\n", message);
}

ggml_backend_t cpu() {
  static ggml_backend* const backend = ggml_backend_cpu_init();
  ggml_backend_cpu_set_n_threads(backend, 1);
  return backend;
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

}  // namespace

engine::Device Graph::open(const std::string& engine) {
  ggml_set_abort_callback(on_failed_assertion);
  if (engine == "vulkan" && ggml_backend_vk_get_device_count() == 0)
    throw std::runtime_error(
        "ggml finds no Vulkan device. For a software one, set GGML_VK_VISIBLE_DEVICES=0");
  ggml_backend* const backend = backends[engine] = engine == "vulkan" ? ggml_backend_vk_init(0) : cpu();
  return {ggml_backend_dev_description(ggml_backend_get_device(backend)),
          std::string("ggml ") + ggml_version()};
}

Graph::Graph(engine::Context& context)
    : context_(context),
      backend_(backends.at(context.engine())),
      tensors_(ggml_init(
          {.mem_size = 4 * max_nodes * ggml_tensor_overhead(), .mem_buffer = nullptr, .no_alloc = true})) {}

Graph::Tensor Graph::make(const Array& values, bool differentiable) {
  // ggml lists axes from the innermost outwards.
  engine::Shape lengths(values.shape().rbegin(), values.shape().rend());
  rank_ = std::max(rank_, static_cast<int>(lengths.size()));
  lengths.resize(GGML_MAX_DIMS, 1);
  const ggml_type type = values.type() == engine::int32     ? GGML_TYPE_I32
                         : values.type() == engine::float16 ? GGML_TYPE_F16
                                                            : GGML_TYPE_F32;
  Tensor tensor = ggml_new_tensor(*this, type, GGML_MAX_DIMS, lengths.data());
  // As an output too, it keeps its memory to itself, as a weight does.
  ggml_set_input(tensor);
  ggml_set_output(tensor);
  if (differentiable) ggml_set_param(tensor);
  uploads_.emplace_back(tensor, values);
  return tensor;
}

void Graph::compute(const std::vector<Tensor>& outputs) {
  ggml_cgraph* const graph = graph_of(outputs, false);
  for (Tensor node : std::span(ggml_graph_nodes(graph), ggml_graph_n_nodes(graph))) {
    if (!ggml_backend_supports_op(backend_, node))
      throw engine::Unsupported(context_.engine() + " does not support this " + operator_of(node));
  }
  run(graph);
  for (Tensor tensor : shown_) context_.show(ggml_get_name(tensor), read(tensor));
}

Graph::Array Graph::read(Tensor tensor) const {
  if (!ggml_is_contiguous(tensor)) throw std::invalid_argument("a result must be contiguous; use ggml_cont");
  engine::Shape shape(tensor->ne, tensor->ne + std::max(rank_, ggml_n_dims(tensor)));
  std::ranges::reverse(shape);
  Array values(shape, tensor->type == GGML_TYPE_I32 ? engine::int32 : engine::float32);
  ggml_backend_tensor_get(tensor, values.bytes().data(), 0, values.bytes().size());
  return values;
}

/// Runs forward and backward as one graph, as ggml-opt does, so that the allocator reuses memory across both.
std::vector<std::optional<Graph::Tensor>> Graph::differentiate(const std::vector<Tensor>& outputs,
                                                               const std::vector<Tensor>& upstream,
                                                               const std::vector<Tensor>& leaves) {
  for (Tensor tensor = ggml_get_first_tensor(*this); tensor != nullptr;
       tensor = ggml_get_next_tensor(*this, tensor)) {
    tensor->data = nullptr;
    tensor->buffer = nullptr;
  }
  Tensor loss = nullptr;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i]->flags &= ~GGML_TENSOR_FLAG_OUTPUT;
    Tensor term = ggml_sum(*this, ggml_mul(*this, outputs[i], upstream[i]));
    loss = loss == nullptr ? term : ggml_add(*this, loss, term);
  }
  ggml_set_loss(loss);
  ggml_cgraph* const graph = graph_of({loss}, true);
  ggml_build_backward_expand(*this, graph, nullptr);
  const float one = 1;
  ggml_set_input(uploads_.emplace_back(ggml_graph_get_grad_acc(graph, loss), Array({}, &one)).first);

  std::vector<std::optional<Tensor>> gradients;
  for (Tensor leaf : leaves) {
    Tensor gradient = ggml_graph_get_grad(graph, leaf);
    // The allocator does not keep what a view looks at, so a view is copied.
    if (gradient != nullptr && gradient->view_src != nullptr) gradient = ggml_cont(*this, gradient);
    gradients.push_back(gradient == nullptr ? std::nullopt : std::optional(gradient));
    if (gradient == nullptr) continue;
    ggml_set_output(gradient);
    ggml_build_forward_expand(graph, gradient);
  }
  run(graph);
  return gradients;
}

Graph::Tensor Graph::show(const char* name, Tensor tensor) {
  if (!context_.wants_intermediates()) return tensor;
  ggml_set_output(shown_.emplace_back(ggml_set_name(ggml_cont(*this, tensor), name)));
  return shown_.back();
}

Graph::Tensor Graph::with_rank(int rank, Tensor result) {
  rank_ = rank;
  return result;
}

ggml_cgraph* Graph::graph_of(const std::vector<Tensor>& results, bool with_gradients) {
  ggml_cgraph* const graph = ggml_new_graph_custom(*this, max_nodes, with_gradients);
  for (Tensor result : results) {
    ggml_set_output(result);
    ggml_build_forward_expand(graph, result);
  }
  return graph;
}

/// ggml's scheduler allocates with ggml_gallocr, and runs on the CPU what the backend lacks.
void Graph::run(ggml_cgraph* graph) {
  std::vector<ggml_backend_t> order{backend_};
  if (backend_ != cpu()) order.push_back(cpu());
  scheduler_.reset(
      ggml_backend_sched_new(order.data(), nullptr, static_cast<int>(order.size()), max_nodes, false, false));
  // It would otherwise keep inputs on the CPU, and the operators with them.
  for (const auto& [tensor, values] : uploads_)
    ggml_backend_sched_set_tensor_backend(scheduler_.get(), tensor, backend_);
  for (Tensor node : std::span(ggml_graph_nodes(graph), ggml_graph_n_nodes(graph))) {
    if (!ggml_backend_supports_op(backend_, node)) {
      context_.fell_back(operator_of(node));
    } else if (node->view_src == nullptr) {
      ggml_backend_sched_set_tensor_backend(scheduler_.get(), node, backend_);
    }
  }
  if (!ggml_backend_sched_alloc_graph(scheduler_.get(), graph)) throw std::bad_alloc();
  // So that a kernel that leaves some of its result unwritten is wrong in the same way each time.
  constexpr std::uint8_t filler = 0x42;
  ggml_backend_buffer_clear(ggml_graph_node(graph, -1)->buffer, filler);
  for (const auto& [tensor, values] : uploads_) {
    if (tensor->buffer != nullptr)
      ggml_backend_tensor_set(tensor, values.bytes().data(), 0, values.bytes().size());
  }
  computing = true;
  const ggml_status status = ggml_backend_sched_graph_compute(scheduler_.get(), graph);
  computing = false;
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

bool vulkan_is_lavapipe() try {
  std::array<char, 256> name{};
  if (ggml_backend_vk_get_device_count() > 0)
    ggml_backend_vk_get_device_description(0, name.data(), name.size());
  return std::string_view(name.data()).starts_with("llvmpipe");
} catch (const std::exception&) {
  return false;  // There is no driver, which Graph::open reports.
}

std::string operator_of(const ggml_tensor* node) { return lower_case(ggml_op_desc(node)); }

std::vector<std::string> ggml_operators() {
  std::vector<std::string> names;
  for (int op = GGML_OP_NONE + 1; op < GGML_OP_COUNT; ++op) {
    if (op != GGML_OP_UNARY && op != GGML_OP_GLU)
      names.push_back(lower_case(ggml_op_name(static_cast<ggml_op>(op))));
  }
  for (int op = 0; op < GGML_UNARY_OP_COUNT; ++op)
    names.push_back(lower_case(ggml_unary_op_name(static_cast<ggml_unary_op>(op))));
  for (int op = 0; op < GGML_GLU_OP_COUNT; ++op)
    names.push_back(lower_case(ggml_glu_op_name(static_cast<ggml_glu_op>(op))));
  std::erase_if(names, [](const std::string& name) {
    return name.ends_with("_back") || name.find("custom") != std::string::npos;
  });
  return names;
}
