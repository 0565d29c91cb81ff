#include "adapters/shader/manifest/tensors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <tuple>

#include "adapters/shader/text.h"
#include "core/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::size_t max_tensors = 128;
constexpr std::size_t max_rank = 8;
/// With its guards, the largest tensor fits the 128 MiB that every device allows a binding.
constexpr std::int64_t max_elements = 1 << 24;
constexpr std::int64_t max_total_elements = 1 << 26;

Shape read_shape(const Node& node) {
  Shape shape;
  double elements = 1;
  for (const Node& axis : node.items(max_rank)) {
    elements *= std::max<std::int64_t>(shape.emplace_back(axis.integer(0, max_elements)), 1);
  }
  if (elements > max_elements) {
    node.fail(phrase("{} has more than the limit of {} elements", bracketed(shape), max_elements));
  }
  return shape;
}

double read_value(const Node& node, Element element) {
  if (element == Element::int32) return node.integer(INT32_MIN, INT32_MAX);
  if (element == Element::uint32) return node.integer(0, UINT32_MAX);
  const double value = node.number();
  if (std::abs(value) > std::numeric_limits<float>::max()) node.fail_expecting("a number that float32 holds");
  return value;
}

void read_initial_values(const Node& node, Tensor& tensor) {
  const std::optional<Node> range = node.find("range");
  const std::optional<Node> values = node.find("values");
  if (range && values) node.fail(R"(give "range" or "values", not both)");
  if (range) {
    const std::vector<Node> ends = range->items(max_elements);
    if (ends.size() != 2) range->fail("expected [lowest, highest]");
    tensor.range = {read_value(ends[0], tensor.element), read_value(ends[1], tensor.element)};
    if (tensor.range[0] > tensor.range[1]) range->fail(bracketed(tensor.range) + " ends below its start");
  } else if (values) {
    for (const Node& value : values->items(max_elements))
      tensor.values.push_back(read_value(value, tensor.element));
    if (std::ssize(tensor.values) != tensor.size()) {
      values->fail(
          phrase("{} values do not fit the shape {}", tensor.values.size(), bracketed(tensor.shape)));
    }
  } else if (tensor.element != Element::float32) {
    node.fail(R"(an integer tensor needs "range" or "values")");
  }
}

Tensor read_tensor(const std::string& name, const Node& node) {
  node.require_keys({"role", "shape"}, {"dtype", "range", "values", "reference"});
  if (name.empty() || name.starts_with("grad("))
    node.fail(R"(a name may not be empty, or start with "grad(")");
  Tensor tensor{.name = name, .shape = read_shape(node["shape"])};
  std::tie(tensor.use, tensor.role) =
      node["role"].choice<std::pair<Use, Role>>({{"parameter", {Use::slot, Role::parameter}},
                                                 {"frozen", {Use::slot, Role::frozen}},
                                                 {"buffer", {Use::slot, Role::buffer}},
                                                 {"input", {Use::slot, Role::input}},
                                                 {"constant", {Use::slot, Role::constant}},
                                                 {"output", {Use::output, Role::constant}},
                                                 {"scratch", {Use::scratch, Role::constant}}});
  if (const auto dtype = node.find("dtype")) {
    tensor.element = dtype->choice<Element>(
        {{"float32", Element::float32}, {"int32", Element::int32}, {"uint32", Element::uint32}});
    if (tensor.element != Element::float32 && tensor.slot().differentiable()) {
      dtype->fail(R"(integers have no gradient; make the role "constant" or "frozen")");
    }
  }
  if (tensor.use == Use::slot) {
    read_initial_values(node, tensor);
    if (const auto reference = node.find("reference")) tensor.reference_name = reference->as<std::string>();
    return tensor;
  }
  for (const char* key : {"range", "values", "reference"}) {
    if (node.find(key)) node[key].fail("an output or scratch tensor takes no such key");
  }
  return tensor;
}

int rank_in_listing(const Tensor& tensor) {
  if (tensor.use != Use::slot) return 3;
  if (tensor.slot().is_input()) return 2;
  return tensor.role == Role::buffer ? 1 : 0;
}

void add_gradients(std::vector<Tensor>& tensors) {
  for (std::size_t index = 0, declared = tensors.size(); index < declared; ++index) {
    Tensor& tensor = tensors[index];
    const bool upstream = tensor.use == Use::output && tensor.element == Element::float32;
    if (!upstream && !tensor.slot().differentiable()) continue;
    tensor.gradient = tensors.size();
    tensors.push_back({.name = "grad(" + tensor.name + ")",
                       .use = upstream ? Use::upstream : Use::gradient,
                       .shape = tensor.shape});
  }
}

}  // namespace

std::vector<Tensor> read_tensors(const Node& tensors, bool has_backward) {
  std::vector<Tensor> read;
  std::int64_t elements = 0;
  for (const auto& [name, node] : tensors.members(max_tensors)) {
    const Tensor& tensor = read.emplace_back(read_tensor(name, node));
    elements += tensor.size();
    if (!has_backward && tensor.slot().differentiable()) {
      node.fail(R"(it needs a gradient, so add "backward", or make its role "constant" or "frozen")");
    }
  }
  if (elements > max_total_elements) {
    tensors.fail(phrase("{} elements in all are more than the limit of {}", elements, max_total_elements));
  }
  if (std::ranges::count(read, Use::output, &Tensor::use) == 0) tensors.fail(R"(none has the role "output")");
  std::ranges::stable_sort(read, {}, rank_in_listing);
  if (has_backward) add_gradients(read);
  return read;
}

std::size_t find_tensor(const Node& name, std::span<const Tensor> tensors, bool in_backward) {
  const auto wanted = name.as<std::string>();
  const auto found = std::ranges::find(tensors, wanted, &Tensor::name);
  if (found == tensors.end()) {
    name.fail(phrase("there is no tensor \"{}\"; there are: {}", wanted,
                     listing(tensors | std::views::transform(&Tensor::name))));
  }
  if (!in_backward && (found->use == Use::upstream || found->use == Use::gradient)) {
    name.fail(phrase("{} exists only in backward", wanted));
  }
  return found - tensors.begin();
}

}  // namespace gradgate::shader
