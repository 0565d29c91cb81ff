#include "adapters/shader/scaffold.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <stdexcept>

#include "adapters/shader/element.h"
#include "adapters/shader/spirv/reflection.h"
#include "harness/base/json/codec.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace shader {
namespace {

/// A used binding of a shader, and what the shader does with it.
struct Port {
  Resource resource;
  std::string name;
  bool read = false;
  bool written = false;
  bool settings = false;
};

std::vector<Port> ports_of(const Module& module, const Reflection& reflection) {
  std::map<Location, Port> ports;
  std::map<Id, Port*> pointers;
  for (const Resource& resource : reflection.resources) {
    if (!resource.used) continue;
    std::string name = resource.members.size() == 1 ? resource.members[0].name : "";
    // In `buffer X { float data[]; } x;` the block's name says more.
    if (name.empty() || !module.name({resource.variable}).empty()) name = resource.name;
    if (name.empty()) name = phrase("buffer{}", resource.location.second);
    pointers[resource.variable] = &ports.try_emplace(resource.location, Port{resource, name}).first->second;
  }
  for (const Instruction& at : module.instructions()) {
    const auto from = at.uses.empty() ? pointers.end() : pointers.find(at.uses.front());
    if (from == pointers.end() || at.op == spv::Op::OpArrayLength ||
        (at.type == 0 && at.op != spv::Op::OpStore))
      continue;
    if (at.type != 0 && module.definition(at.type).op == spv::Op::OpTypePointer) {
      pointers[at.result] = from->second;
    } else {
      from->second->read |= at.op != spv::Op::OpStore;
      from->second->written |= at.op != spv::Op::OpLoad;
    }
  }
  std::vector<Port> list;
  for (auto& [location, port] : ports) {
    port.settings = port.resource.uniform ||
                    (!port.written && !port.resource.open_array && port.resource.members.size() > 1);
    list.push_back(std::move(port));
  }
  return list;
}

std::string lower(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

/// Whether a name is that of a tensor, with one of the usual marks of a gradient.
bool names_gradient_of(const std::string& name, const std::string& tensor) {
  std::string mark = lower(name);
  const std::string stem = lower(tensor);
  if (!mark.starts_with(stem) && !mark.ends_with(stem)) return false;
  mark.erase(mark.ends_with(stem) ? mark.size() - stem.size() : 0, stem.size());
  std::erase(mark, '_');
  return mark == "d" || mark == "g" || mark == "grad" || mark == "gradient";
}

class Scaffold {
 public:
  explicit Scaffold(std::span<const std::string> files) : has_backward_(files.size() > 1) {
    for (const std::string& file : files) {
      try {
        add(file, &file != files.data());
      } catch (const std::invalid_argument& error) {
        throw std::runtime_error(phrase("{}: {}", file, error.what()));
      }
    }
  }

  Json manifest() const {
    Json sizes = Json::array({{{"n", 2 * group_}}});
    if (tests_bounds_) sizes.push_back({{"n", 2 * group_ + 3}});
    Json all{{"description", "Roles, shapes, constants and group counts are guesses. Correct them first."},
             {"sizes", sizes},
             {"tensors", tensors_},
             {"forward", forward_}};
    if (has_backward_) all["backward"] = backward_;
    return all;
  }

 private:
  void add(const std::string& file, bool in_backward) {
    const Module module(load_spirv(file, {}));
    const std::string entry =
        std::ranges::find(module.instructions(), spv::Op::OpEntryPoint, &Instruction::op)->text(2);
    const Reflection reflection = reflect(module, entry);
    const std::vector<Port> ports = ports_of(module, reflection);
    const std::vector<std::string> names = in_backward ? match(ports) : declare(ports, reflection);
    Json& steps = in_backward ? backward_ : forward_;
    Json step{{"shader", file}};
    if (entry != "main") step["entry"] = entry;
    step["bindings"] = Json::object();
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const auto [set, binding] = ports[i].resource.location;
      step["bindings"][set == 0 ? std::to_string(binding) : phrase("{}.{}", set, binding)] =
          ports[i].settings ? values_of(whole_members(module, ports[i].resource)) : Json(names[i]);
      if (ports[i].read && ports[i].written && cleared_.insert(names[i]).second)
        steps.push_back({{"clear", names[i]}});
    }
    if (reflection.uses_push_constants) step["push_constants"] = values_of(reflection.push_constants);
    step["groups"] = {phrase("ceil(n / {})", reflection.group[0].size)};
    group_ = std::max(group_, reflection.group[0].size);
    steps.push_back(std::move(step));
  }

  /// The first integer is taken for the number of elements.
  Json values_of(std::span<const Member> members) {
    const bool named = std::ranges::count(members, "", &Member::name) == 0;
    Json values = named ? Json::object() : Json::array();
    bool sized = false;
    for (const Member& member : members) {
      Json numbers = Json::array();
      for (const Scalar& scalar : member.scalars) {
        if (scalar.kind == Scalar::Kind::address) {
          numbers.push_back("address(NAME)");
        } else {
          numbers.push_back(scalar.kind != Scalar::Kind::floating && !std::exchange(sized, true) ? Json("n")
                                                                                                 : Json(1));
        }
      }
      (named ? values[member.name] : values.emplace_back()) = numbers.size() == 1 ? numbers[0] : numbers;
    }
    tests_bounds_ |= sized;
    return values;
  }

  std::string declare(const Port& port, const std::string& role, const Element& element) {
    std::string name = port.name;
    while (tensors_.contains(name)) name += "_";
    Json& tensor = tensors_[name] = {{"role", role}, {"shape", {"n"}}};
    if (element != Element()) tensor["dtype"] = element.name();
    if (!element.is_float() && role == "constant") tensor["range"] = {0, 1};
    if (element.is_float()) (role == "output" ? outputs_ : inputs_).push_back(name);
    return name;
  }

  std::vector<std::string> declare(const std::vector<Port>& ports, const Reflection& reflection) {
    const auto is_float = [](const Port& port) { return scalar_of(port).kind == Scalar::Kind::floating; };
    const bool raw = reflection.reinterprets && std::ranges::none_of(ports, is_float);
    const std::set<std::string> weights{"w", "weight", "weights", "bias", "gamma", "beta", "kernel"};
    std::vector<std::string> names;
    for (const Port& port : ports) {
      const Scalar scalar = scalar_of(port);
      using enum Element::Kind;
      Element element{is_float(port)                                ? floating
                      : scalar.kind == Scalar::Kind::signed_integer ? signed_integer
                                                                    : unsigned_integer,
                      scalar.bits};
      if (raw && element.kind == unsigned_integer)
        element = scalar.bits == 16 ? Element{bfloat, 16} : Element();
      const char* role = port.written                            ? "output"
                         : !has_backward_ || !element.is_float() ? "constant"
                         : weights.contains(lower(port.name))    ? "parameter"
                                                                 : "input";
      names.push_back(port.settings ? "" : declare(port, role, element));
    }
    return names;
  }

  static Scalar scalar_of(const Port& port) {
    const std::vector<Member>& members = port.resource.members;
    return members.empty() || members.back().scalars.empty() ? Scalar() : members.back().scalars.front();
  }

  /// By name where the names tell, and the rest in order.
  std::vector<std::string> match(const std::vector<Port>& ports) {
    std::vector<std::string> names(ports.size());
    for (std::size_t i = 0; i < ports.size(); ++i) {
      for (const auto& tensor : tensors_.items()) {
        if (!ports[i].written && lower(tensor.key()) == lower(ports[i].name)) names[i] = tensor.key();
      }
      for (const std::string& tensor : ports[i].written ? inputs_ : outputs_) {
        if (names[i].empty() && names_gradient_of(ports[i].name, tensor)) names[i] = "grad(" + tensor + ")";
      }
    }
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (!names[i].empty() || ports[i].settings) continue;
      std::vector<std::string> choices;
      for (const std::string& tensor : ports[i].written ? inputs_ : outputs_)
        choices.push_back("grad(" + tensor + ")");
      if (!ports[i].written) choices.insert(choices.end(), inputs_.begin(), inputs_.end());
      const auto free = std::ranges::find_if(choices, [&](const std::string& choice) {
        return std::ranges::count(names, choice) == 0 && !given_.contains(choice);
      });
      names[i] = free != choices.end() ? *free : "NAME";
    }
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (ports[i].written) given_.insert(names[i]);
    }
    return names;
  }

  bool has_backward_;
  bool tests_bounds_ = false;
  std::uint32_t group_ = 1;
  Json tensors_ = Json::object();
  Json forward_ = Json::array();
  Json backward_ = Json::array();
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::set<std::string> given_;  ///< The gradients that earlier shaders write.
  std::set<std::string> cleared_;
};

}  // namespace
}  // namespace shader

std::string scaffold_manifest(std::span<const std::string> files) {
  // A line for each tensor and each step.
  std::string text = "{";
  const Json manifest = shader::Scaffold(files).manifest();
  for (const auto& [key, value] : manifest.items()) {
    text += phrase("{}\n  \"{}\": ", text.size() > 1 ? "," : "", key);
    if (!value.is_structured() || key == "sizes") {
      text += dump_json(value);
      continue;
    }
    std::string lines;
    for (const auto& [name, item] : value.items())
      lines += phrase("{}\n    {}{}", lines.empty() ? "" : ",",
                      value.is_object() ? dump_json(name) + ": " : "", dump_json(item));
    text += value.is_object() ? "{" + lines + "\n  }" : "[" + lines + "\n  ]";
  }
  return text + "\n}\n";
}

}  // namespace gradgate
