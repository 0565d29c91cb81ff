// Turns the factory of a GRADGATE_CASE into a Case.

#include <gradgate/detail/description.h>

#include <algorithm>
#include <charconv>

#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/framework.h"
#include "adapters/libtorch/generators.h"
#include "adapters/libtorch/optimizer/trainer.h"
#include "adapters/libtorch/stamp.h"
#include "adapters/libtorch/subject.h"
#include "adapters/libtorch/surface/registered.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate::detail {
namespace {

void validate(const Description& description, const Point& parameters) {
  if (!description.module) throw std::invalid_argument("the case gave gradgate::layer a null module");
  for (const Option& option : description.declared.options) {
    if (option.values.empty())
      throw std::invalid_argument(phrase("options takes at least one value for {}", in_quotes(option.name)));
    if (parameters.contains(option.name) || libtorch::is_optimizer(description)) continue;
    throw std::invalid_argument(
        phrase("options names {}, which is no parameter of the case; write the case as "
               "GRADGATE_SWEEP(\"name\", {{\"{}\", {{{}}}}}), and build the layer with point.at(\"{}\")",
               in_quotes(option.name), option.name, option.values.front(), option.name));
  }
  for (const std::size_t argument : description.constants) {
    const auto has_argument = [&](const Example& example) { return argument < example.arguments; };
    if (std::ranges::none_of(description.examples, has_argument)) {
      const std::string input = TensorVisitor::argument_name(argument);
      const char* const method = input == description.declared.padding    ? ".padding("
                                 : input == description.declared.segments ? ".segments("
                                                                          : ".constant(";
      throw std::invalid_argument(c10::str(method, argument, ") names no input: positions start at 0, and ",
                                           "the case has ", description.examples.front().arguments));
    }
  }
}

/// Gives each tensor of `plain` the values of the one of its name in `own`. It may keep buffers of its own.
void copy_by_name(const torch::nn::Module& own, const torch::nn::Module& plain) {
  std::map<std::string, torch::Tensor> sources;
  for (const auto& state : libtorch::registered_tensors(own)) {
    for (const std::string& name : state.names) sources[name] = state.tensors.front();
  }
  for (const auto& state : libtorch::registered_tensors(plain)) {
    const std::string& name = state.names.front();
    const auto source = sources.find(name);
    if (source == sources.end() && state.buffer) continue;
    if (source == sources.end() || source->second.sizes() != state.tensors.front().sizes()) {
      throw std::invalid_argument(c10::str("the reference has the tensor ", name, " of shape ",
                                           state.tensors.front().sizes(), ", and the layer does not"));
    }
    state.tensors.front().variable_data().copy_(source->second.detach());
  }
}

void turn_into_reference(Description& description) {
  if (const auto& plain = description.reference_module) {
    copy_by_name(*description.module, *plain);
    if (plain->is_training() != description.module->is_training())
      plain->train(description.module->is_training());
    description.module = plain;
    description.flush = nullptr;
  }
  for (Example& example : description.examples) {
    example.forward = [example, plain = description.reference](torch::nn::Module& module,
                                                               const libtorch::Tensors& tensors) {
      return plain(module, example, tensors);
    };
  }
}

Point point_at(Point point, const Parameters& parameters) {
  for (const auto& [name, text] : parameters) {
    const char* const end = text.data() + text.size();
    if (text == "true" || text == "false") {
      point[name] = text == "true";
    } else if (const auto read = std::from_chars(text.data(), end, point[name]);
               read.ec != std::errc() || read.ptr != end) {
      throw std::invalid_argument(phrase("{} takes a number, not {}", name, in_quotes(text)));
    }
  }
  return point;
}

class Builder {
 public:
  Builder(std::string stamp, Point defaults, std::function<Description(const Point&)> factory)
      : stamp_(std::move(stamp)), defaults_(std::move(defaults)), factory_(std::move(factory)) {}

  std::unique_ptr<Subject> operator()(const Build& build) {
    require_matching_stamp(stamp_, "this case");
    return libtorch::with_short_errors([&]() -> std::unique_ptr<Subject> {
      const libtorch::Placement placement{libtorch::device_for(build), build.float64};
      const Point point = point_at(defaults_, build.parameters);
      Description description = run_factory(point, build.seed, placement.device);
      if (auto trainer = libtorch::trainer_for(description, placement.device)) return trainer;
      if (build.layer_seed) {
        auto examples = std::move(description.examples);
        description = run_factory(point, *build.layer_seed, placement.device);
        description.examples = std::move(examples);
      }
      if (build.example >= description.examples.size()) {
        throw std::out_of_range(c10::str("the case has no example ", build.example));
      }
      if (build.oracle) turn_into_reference(description);
      return std::make_unique<libtorch::LayerSubject>(std::move(description), build.example, placement);
    });
  }

 private:
  Description run_factory(const Point& point, std::uint64_t seed, torch::Device device) {
    const libtorch::LentGenerators generators(device, seed);
    const torch::AutoGradMode autograd(true);
    Description description = factory_(point);
    validate(description, defaults_);
    if (description.module == last_module_.lock()) {
      throw std::invalid_argument(
          "the case returned the same module twice; build a new one in its body, because each contract needs "
          "instances of its own");
    }
    last_module_ = description.module;
    return description;
  }

  std::string stamp_;
  Point defaults_;
  std::function<Description(const Point&)> factory_;
  std::weak_ptr<torch::nn::Module> last_module_;
};

}  // namespace

bool add_case(const char* stamp, std::string name, std::vector<std::string> tags,
              std::function<Description()> factory) {
  return add_sweep(stamp, std::move(name), std::move(tags), {},
                   [factory = std::move(factory)](const Point&) { return factory(); });
}

bool add_sweep(const char* stamp, std::string name, std::vector<std::string> tags,
               const std::vector<Swept>& sweep, std::function<Description(const Point&)> factory) {
  Case added{.name = std::move(name), .tags = std::move(tags), .framework = libtorch::framework()};
  Point defaults;
  for (auto [parameter, values] : sweep) {
    if (values.empty()) continue;
    defaults[parameter] = values.front();
    added.parameters.push_back(parameter);
    added.sweep.push_back({.name = parameter, .usual = phrase("{}", values.front())});
    std::ranges::sort(values);
    for (const double value : values) added.sweep.back().values.push_back(phrase("{}", value));
  }
  added.build = Builder(stamp, std::move(defaults), std::move(factory));
  register_case(std::move(added));
  return true;
}

void TensorVisitor::visit_tensor(torch::Tensor& tensor, const std::string& name) {
  if (!tensor.defined()) return;
  if (replacements_ != nullptr) {
    tensor = replacements_->at(replaced_++);
  } else {
    found.push_back({name, tensor});
  }
}

std::string TensorVisitor::argument_name(std::size_t index) { return "input" + std::to_string(index); }

std::string TensorVisitor::indexed(const std::string& name, std::size_t index) {
  return name + '[' + std::to_string(index) + ']';
}

std::string TensorVisitor::keyed(const std::string& name, const std::string& key) { return name + '.' + key; }

}  // namespace gradgate::detail
