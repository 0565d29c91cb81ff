// Turns the factory of a GRADGATE_CASE into a Case.

#include <gradgate/detail/description.h>

#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/framework.h"
#include "adapters/libtorch/generators.h"
#include "adapters/libtorch/stamp.h"
#include "adapters/libtorch/subject.h"

namespace gradgate::detail {
namespace {

void validate(const Description& description) {
  if (!description.module) throw std::invalid_argument("the case gave gradgate::layer a null module");
  for (const std::size_t argument : description.constants) {
    const auto has_argument = [&](const Example& example) { return argument < example.arguments; };
    if (std::ranges::none_of(description.examples, has_argument)) {
      throw std::invalid_argument(c10::str(".constant(", argument,
                                           ") names no input: positions start at 0, and ", "the case has ",
                                           description.examples.front().arguments));
    }
  }
}

class Builder {
 public:
  Builder(std::string stamp, std::function<Description()> factory)
      : stamp_(std::move(stamp)), factory_(std::move(factory)) {}

  std::unique_ptr<Subject> operator()(const Build& build) {
    require_matching_stamp(stamp_, "this case");
    return libtorch::with_short_errors([&] {
      const libtorch::Placement placement{libtorch::device_for(build), build.float64};
      Description description = run_factory(build.seed, placement.device);
      if (build.layer_seed) {
        auto examples = std::move(description.examples);
        description = run_factory(*build.layer_seed, placement.device);
        description.examples = std::move(examples);
      }
      if (build.example >= description.examples.size()) {
        throw std::out_of_range(c10::str("the case has no example ", build.example));
      }
      return std::make_unique<libtorch::LayerSubject>(std::move(description), build.example, placement);
    });
  }

 private:
  Description run_factory(std::uint64_t seed, torch::Device device) {
    const libtorch::LentGenerators generators(device, seed);
    const torch::AutoGradMode autograd(true);
    Description description = factory_();
    validate(description);
    if (description.module == last_module_.lock()) {
      throw std::invalid_argument(
          "the case returned the same module twice; build a new one in its body, because each contract needs "
          "instances of its own");
    }
    last_module_ = description.module;
    return description;
  }

  std::string stamp_;
  std::function<Description()> factory_;
  std::weak_ptr<torch::nn::Module> last_module_;
};

}  // namespace

bool add_case(const char* stamp, std::string name, std::vector<std::string> tags,
              std::function<Description()> factory) {
  register_case(
      {std::move(name), std::move(tags), libtorch::framework(), Builder(stamp, std::move(factory))});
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
