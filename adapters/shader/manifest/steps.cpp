#include "adapters/shader/manifest/steps.h"

#include <algorithm>
#include <ranges>

#include "adapters/shader/manifest/constants.h"
#include "adapters/shader/manifest/tensors.h"
#include "adapters/shader/spirv/guard.h"
#include "adapters/shader/text.h"
#include "harness/base/phrase.h"

namespace gradgate::shader {
namespace {

constexpr std::size_t max_steps = 128;
constexpr std::size_t max_bindings = 128;
constexpr std::size_t max_defines = 128;

/// As a manifest spells it: "3" in set 0, and "1.3" in set 1.
std::string key_of(const Location& location) {
  const auto [set, binding] = location;
  return set == 0 ? std::to_string(binding) : phrase("{}.{}", set, binding);
}

std::string label(const Resource& resource) {
  return key_of(resource.location) + (resource.name.empty() ? "" : " (" + resource.name + ")");
}

/// Replaces each {expression} with its value.
std::string interpolate(std::string_view text, const Variables& variables) {
  std::string result;
  for (std::size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
    const std::size_t close = text.find('}', open);
    if (close == std::string_view::npos) throw std::invalid_argument("\"}\" is missing");
    const double value = evaluate(text.substr(open + 1, close - open - 1), variables);
    result += phrase("{}{:.17g}", text.substr(0, open), value);
    text.remove_prefix(close + 1);
  }
  return result.append(text);
}

Defines read_defines(const Node& node) {
  Defines defines;
  for (const auto& [name, value] : node.members(max_defines)) {
    if (!is_variable_name(name)) value.fail("this is not a name for a macro");
    if (value.json().is_structured() || value.json().is_null()) value.fail_expecting("a string or a number");
    defines[name] = value.json().is_string()
                        ? value.blame([&] { return interpolate(value.as<std::string>(), node.variables()); })
                        : value.json().dump();
  }
  return defines;
}

/// The manifest's bindings by location, each of which the shader declares.
std::map<Location, Node> declared_bindings(const Node& node, std::span<const Resource> resources) {
  std::vector<std::pair<std::string, Node>> given;
  if (node.json().is_array()) {
    for (const Node& item : node.items(max_bindings)) given.emplace_back(std::to_string(given.size()), item);
  } else {
    given = node.members(max_bindings);
  }
  std::map<Location, Node> bindings;
  for (const auto& [key, value] : given) {
    if (value.json().is_null()) continue;
    const auto found = std::ranges::find_if(resources, [&](const Resource& resource) {
      const auto [set, binding] = resource.location;
      return key == key_of(resource.location) || key == phrase("{}.{}", set, binding);
    });
    if (found == resources.end()) {
      value.fail(phrase("the shader has no binding {}; it has: {}", key,
                        listing(resources | std::views::transform(label))));
    }
    if (!bindings.emplace(found->location, value).second) value.fail("this binding is given twice");
  }
  return bindings;
}

bool can_hold(const Scalar& scalar, const Element& element, const Reflection& reflection) {
  if (scalar.kind == Scalar::Kind::floating) return element.is_float() && scalar.bits == element.bits;
  // Narrow integers are commonly packed into words.
  if (!element.is_float())
    return scalar.bits == element.bits || (element.bits < 32 && scalar.bits > element.bits);
  // Adding floats atomically is commonly done by compare-and-swap on their bits.
  return reflection.uses_atomics ||
         (reflection.reinterprets && scalar.kind == Scalar::Kind::unsigned_integer);
}

/// A shader that sees narrow elements only in words cannot help touching all of the last one.
std::uint64_t visible_bytes(const Tensor& tensor, const Resource& resource) {
  std::uint32_t unit = 4;
  for (const Member& member : resource.members) {
    for (const Scalar& scalar : member.scalars) unit = std::min(unit, scalar.bits / 8);
  }
  return (tensor.bytes() + unit - 1) / unit * unit;
}

void require_fit(const Node& node, const Tensor& tensor, const Resource& resource,
                 const Reflection& reflection) {
  if (visible_bytes(tensor, resource) < resource.fixed_bytes) {
    node.fail(phrase("{} has {} bytes, but the shader's binding {} needs {}", tensor.name, tensor.bytes(),
                     label(resource), resource.fixed_bytes));
  }
  if (resource.open_array && resource.open_array->stride > max_stride) {
    node.fail(
        phrase("an element of the shader's binding {} has more than {} bytes", label(resource), max_stride));
  }
  std::set<std::string> held;
  for (const Member& member : resource.members) {
    for (const Scalar& scalar : member.scalars) {
      if (tensor.packed || can_hold(scalar, tensor.element, reflection)) return;
      held.insert(phrase("{} of {} bits", scalar.kind == Scalar::Kind::floating ? "floats" : "integers",
                         scalar.bits));
    }
  }
  node.fail(phrase(
      R"({} holds {}, but the shader's binding {} holds {}; check the order and "dtype", or if that is meant, give the tensor "packed": true)",
      tensor.name, tensor.element.name(), label(resource), listing(held)));
}

class StepReader {
 public:
  StepReader(std::span<const Tensor> tensors, bool in_backward, std::optional<Node> shared, Shaders& shaders)
      : tensors_(tensors), in_backward_(in_backward), shared_(std::move(shared)), shaders_(shaders) {}

  Step read(const Node& node) {
    if (const auto cleared = node.find("clear")) {
      node.require_keys({"clear"}, {});
      return {node.place() + " (clear)", Clear{find_tensor(*cleared, tensors_, in_backward_)}};
    }
    node.require_keys({"shader", "bindings", "groups"},
                      {"entry", "defines", "push_constants", "specialization"});
    return {phrase("{} ({})", node.place(), node["shader"].as<std::string>()), read_dispatch(node)};
  }

 private:
  Dispatch read_dispatch(const Node& node) {
    Dispatch dispatch{.shader = load_shader(node)};
    const Reflection& reflection = dispatch.shader->reflection;
    bind(node["bindings"], dispatch);
    if (const auto values = node.find("push_constants")) {
      dispatch.push_constants = read_block(*values, reflection.push_constants, finder(), shared_);
    } else if (reflection.uses_push_constants && shared_) {
      const Json none = Json::object();
      dispatch.push_constants = read_block({none, node.variables(), node.place() + ".push_constants"},
                                           reflection.push_constants, finder(), shared_);
    } else if (reflection.uses_push_constants) {
      node.fail(
          R"("push_constants" is missing; the shader has: )" +
          listing(reflection.push_constants | std::views::transform(&Member::name), "some without names"));
    }
    if (const auto values = node.find("specialization")) {
      dispatch.constants = read_specialization(*values, reflection.constants);
    }
    dispatch.layout = std::make_shared<const MemoryLayout>(dispatch.shader->module, dispatch.constants);
    std::ranges::transform(reflection.group, dispatch.group.begin(), [&](const GroupAxis& axis) {
      const bool specialized = axis.constant && dispatch.constants.contains(*axis.constant);
      return specialized ? dispatch.constants.at(*axis.constant) : axis.size;
    });
    const std::vector<Node> groups = node["groups"].items(dispatch.groups.size());
    if (groups.empty()) node["groups"].fail("expected one to three counts");
    for (std::size_t axis = 0; axis < groups.size(); ++axis) {
      dispatch.groups[axis] = groups[axis].integer(0, UINT32_MAX);
    }
    return dispatch;
  }

  FindTensor finder() const {
    return [this](const Node& place, const std::string& name) {
      return find_tensor(place, name, tensors_, in_backward_);
    };
  }

  std::shared_ptr<const Shader> load_shader(const Node& node) {
    const auto file = node["shader"].as<std::string>();
    const Defines defines = node.find("defines") ? read_defines(node["defines"]) : Defines();
    const std::string entry = node.find("entry") ? node["entry"].as<std::string>() : "main";
    return node["shader"].blame([&] { return shaders_.load(file, defines, entry); });
  }

  /// A binding that the shader declares and never uses, as in a shared header, may be given or left out.
  void bind(const Node& node, Dispatch& dispatch) const {
    const Reflection& reflection = dispatch.shader->reflection;
    const std::map<Location, Node> given = declared_bindings(node, reflection.resources);
    for (const Resource& resource : reflection.resources) {
      const auto found = given.find(resource.location);
      if (found == given.end()) {
        if (resource.used) node.fail(phrase("nothing is bound to the shader's binding {}", label(resource)));
        continue;
      }
      const Node& value = found->second;
      if (!resource.used) {
        if (value.json().is_string()) find_tensor(value, tensors_, in_backward_);
      } else if (value.json().is_structured()) {
        const auto members = value.blame([&] { return whole_members(dispatch.shader->module, resource); });
        Block block = read_block(value, members, finder());
        block.uniform = resource.uniform;
        dispatch.bindings[resource.location] = std::move(block);
      } else if (resource.uniform) {
        value.fail_expecting("the values of the uniform buffer " + label(resource));
      } else {
        bind_tensor(value, resource, dispatch);
      }
    }
  }

  void bind_tensor(const Node& name, const Resource& resource, Dispatch& dispatch) const {
    if (!name.json().is_string())
      name.fail_expecting("a tensor's name, or values, for the storage buffer " + label(resource));
    const std::size_t index = find_tensor(name, tensors_, in_backward_);
    require_fit(name, tensors_[index], resource, dispatch.shader->reflection);
    auto* bound = std::get_if<BoundTensor>(&dispatch.bindings[resource.location]);
    if (bound == nullptr) name.fail("the shader uses this binding as both a uniform and a storage buffer");
    // Of several views of one binding, one that can write decides.
    const std::uint64_t bytes = std::max(bound->bytes, visible_bytes(tensors_[index], resource));
    if (!bound->writable) *bound = {index, resource.writable, resource.open_array};
    bound->bytes = bytes;
  }

  std::span<const Tensor> tensors_;
  bool in_backward_;
  std::optional<Node> shared_;
  Shaders& shaders_;
};

}  // namespace

std::shared_ptr<const Shader> Shaders::load(const std::string& file, const Defines& defines,
                                            const std::string& entry) {
  std::shared_ptr<const Shader>& shader = loaded_[{file, defines, entry}];
  if (shader) return shader;
  Module module(load_spirv(beside(folder_, file), defines));
  Reflection reflection = reflect(module, entry);
  return shader = std::make_shared<const Shader>(Shader{std::move(module), entry, std::move(reflection)});
}

std::vector<Step> read_steps(const Node& steps, std::span<const Tensor> tensors, bool in_backward,
                             const std::optional<Node>& shared, Shaders& shaders) {
  StepReader reader(tensors, in_backward, shared, shaders);
  std::vector<Step> read;
  for (const Node& step : steps.items(max_steps)) read.push_back(reader.read(step));
  if (read.empty()) steps.fail("expected at least one step");
  return read;
}

}  // namespace gradgate::shader
