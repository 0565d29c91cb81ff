#include "adapters/shader/manifest/tensors.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::size_t max_tensors = 128;
constexpr std::size_t max_rank = 8;
/// With its guards, the largest tensor of 32 bits fits the 128 MiB that every device allows a binding.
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
  if (!element.is_float()) return node.integer(element.bounds()[0], element.bounds()[1]);
  const double value = node.number();
  if (std::isinf(round_to(element.dtype(), value)))
    node.fail_expecting("a number that " + element.name() + " holds");
  return value;
}

Element read_element(const Node& node) {
  for (const Element element : elements()) {
    if (node.json() == element.name()) return element;
  }
  node.fail_expecting("one of " + listing(elements() | std::views::transform(&Element::name)));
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
  } else if (!tensor.element.is_float()) {
    node.fail(R"(an integer tensor needs "range" or "values")");
  }
}

Tensor read_tensor(const std::string& name, const Node& node) {
  node.require_keys({"role", "shape"}, {"dtype", "packed", "range", "values", "reference", "gradient"});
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
    tensor.element = read_element(*dtype);
    if (!tensor.element.is_float() && tensor.slot().differentiable()) {
      dtype->fail(R"(integers have no gradient; make the role "constant" or "frozen")");
    }
  }
  if (const auto packed = node.find("packed")) tensor.packed = packed->as<bool>();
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

/// With no backward, the outputs claim no gradient, and nothing writes those of the slots.
void add_gradients(std::vector<Tensor>& tensors, bool has_backward) {
  for (std::size_t index = 0, declared = tensors.size(); index < declared; ++index) {
    Tensor& tensor = tensors[index];
    const bool upstream = has_backward && tensor.use == Use::output && tensor.element.is_float();
    if (!upstream && !tensor.slot().differentiable()) continue;
    tensor.gradient = tensors.size();
    tensors.push_back({.name = "grad(" + tensor.name + ")",
                       .use = upstream ? Use::upstream : Use::gradient,
                       .shape = tensor.shape,
                       .element = tensor.element,
                       .packed = tensor.packed});
  }
}

void read_alias(const Node& node, std::size_t index, std::vector<Tensor>& tensors) {
  Tensor& gradient = tensors[index];
  const std::size_t home = find_tensor(node, tensors, true);
  const Tensor& other = tensors[home];
  if (gradient.use != Use::gradient)
    node.fail("only the gradient of an input or a parameter can be an alias");
  if (other.use == Use::gradient || (other.use == Use::slot && !other.slot().is_input()))
    node.fail("a gradient can be written over an upstream gradient, an input, an output or scratch memory");
  if (other.size() != gradient.size() || other.element != gradient.element) {
    node.fail(phrase("{} has {} elements of {}, but {} has {} of {}", other.name, other.size(),
                     other.element.name(), gradient.name, gradient.size(), gradient.element.name()));
  }
  gradient.alias = home;
}

/// Every type comes first, since an alias must have that of its buffer.
void read_gradients(const Node& declared, std::vector<Tensor>& tensors) {
  std::vector<std::pair<Node, std::size_t>> aliases;
  for (const auto& [name, node] : declared.members(max_tensors)) {
    const std::optional<Node> given = node.find("gradient");
    if (!given) continue;
    given->members(2);
    given->require_keys({}, {"dtype", "alias"});
    const std::optional<std::size_t> index = std::ranges::find(tensors, name, &Tensor::name)->gradient;
    if (!index) given->fail("this tensor has no gradient");
    if (const auto dtype = given->find("dtype")) {
      tensors[*index].element = read_element(*dtype);
      if (!tensors[*index].element.is_float()) dtype->fail("a gradient holds floats");
    }
    if (const auto alias = given->find("alias")) aliases.emplace_back(*alias, *index);
  }
  for (const auto& [node, index] : aliases) read_alias(node, index, tensors);
}

std::vector<Tensor> read_declared(const Node& tensors) {
  std::vector<Tensor> read;
  std::int64_t elements = 0;
  for (const auto& [name, node] : tensors.members(max_tensors)) {
    const Tensor& tensor = read.emplace_back(read_tensor(name, node));
    elements += tensor.size();
  }
  if (elements > max_total_elements) {
    tensors.fail(phrase("{} elements in all are more than the limit of {}", elements, max_total_elements));
  }
  std::ranges::stable_sort(read, {}, rank_in_listing);
  return read;
}

}  // namespace

std::vector<Tensor> read_update_tensors(const Node& tensors) {
  std::vector<Tensor> read = read_declared(tensors);
  if (std::ranges::count(read, Role::parameter, &Tensor::role) != 1 ||
      std::ranges::count(read, Role::input, &Tensor::role) != 1)
    tensors.fail(R"(an update needs one "parameter", and one "input" that is its gradient)");
  for (Tensor& tensor : read) {
    const Node node = tensors[tensor.name];
    const bool has_values = node.find("range") || node.find("values");
    if (node.find("gradient") || node.find("reference"))
      node.fail(R"(a tensor of an update takes neither "gradient" nor "reference")");
    if (tensor.role == Role::buffer && !has_values) tensor.range = {0, 0};
    if (!tensor.slot().differentiable()) continue;
    if (has_values) node.fail("gradgate supplies the values of the parameter and of its gradient");
    if (tensor.size() != tensors.variables().at("n"))
      node["shape"].fail(R"(gradgate chooses the size; write ["n"] or ["rows", "columns"])");
    if (tensor.role == Role::parameter && tensor.element != Element())
      node["dtype"].fail("the parameter of an update is float32");
  }
  return read;
}

std::vector<Tensor> read_tensors(const Node& tensors, bool has_backward) {
  std::vector<Tensor> read = read_declared(tensors);
  if (std::ranges::count(read, Use::output, &Tensor::use) == 0) tensors.fail(R"(none has the role "output")");
  add_gradients(read, has_backward);
  read_gradients(tensors, read);
  return read;
}

std::size_t find_tensor(const Node& name, std::span<const Tensor> tensors, bool in_backward) {
  return find_tensor(name, name.as<std::string>(), tensors, in_backward);
}

std::size_t find_tensor(const Node& name, const std::string& wanted, std::span<const Tensor> tensors,
                        bool in_backward) {
  const auto found = std::ranges::find(tensors, wanted, &Tensor::name);
  if (found == tensors.end()) {
    name.fail(phrase("there is no tensor \"{}\"; there are: {}", wanted,
                     listing(tensors | std::views::transform(&Tensor::name))));
  }
  if (!in_backward && (found->use == Use::upstream || found->use == Use::gradient)) {
    name.fail(phrase("{} exists only in backward", wanted));
  }
  return found->alias.value_or(found - tensors.begin());
}

}  // namespace gradgate::shader
