// LibTorch's own ways to copy a module: clone(), and torch::save with torch::load.

#include <sstream>

#include "adapters/libtorch/class_name.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/framework.h"
#include "adapters/libtorch/subject.h"

namespace gradgate::libtorch {
namespace {

void require_module(const LayerSubject& subject, const char* action) {
  if (subject.is_function()) throw Unsupported(c10::str("a function has no state to ", action));
}

class ModuleCloning final : public Cloning {
 public:
  explicit ModuleCloning(LayerSubject& subject) : subject_(subject) {}

  std::unique_ptr<Subject> clone() override {
    require_module(subject_, "clone");
    return with_short_errors([&] {
      const auto copy = clone_module();
      const std::string name = class_name(subject_.module());
      if (!copy) throw std::runtime_error("clone() of " + name + " returned null");
      if (class_name(*copy) != name) {
        throw no_clone(name + " has no clone() of its own: the one that it inherits makes a " +
                       class_name(*copy));
      }
      return subject_.with_module(copy);
    });
  }

 private:
  static Unsupported no_clone(const std::string& cause) {
    return Unsupported(cause + "; " + framework()->how_to.at("clone"));
  }

  std::shared_ptr<torch::nn::Module> clone_module() const {
    // clone() initialises anew before it copies. Under the factory's seed,
    // weights that it left out would match.
    constexpr std::uint64_t unlikely_seed = 0x9e3779b9;
    const LentGenerators generators(subject_.placement().device, unlikely_seed);
    try {
      return subject_.module().clone();
    } catch (const c10::Error& error) {
      if (!is_raised_in(error, {"/api/src/nn/module.cpp"}) || !is_raised_in(error, {" clone "})) throw;
      throw no_clone(error.msg().substr(0, error.msg().find(". ")));
    }
  }

  LayerSubject& subject_;
};

class ModuleSaving final : public Saving {
 public:
  explicit ModuleSaving(LayerSubject& subject) : subject_(subject) {}

  std::string save() override {
    require_module(subject_, "save");
    return with_short_errors([&] {
      std::ostringstream stream;
      torch::save(subject_.description().module, stream);
      return std::move(stream).str();
    });
  }

  void load(const std::string& checkpoint) override {
    require_module(subject_, "load");
    subject_.table().mark_stale();
    with_short_errors([&] {
      auto module = subject_.description().module;
      torch::load(module, checkpoint.data(), checkpoint.size());
    });
  }

 private:
  LayerSubject& subject_;
};

}  // namespace

std::unique_ptr<Cloning> make_cloning(LayerSubject& subject) {
  return std::make_unique<ModuleCloning>(subject);
}

std::unique_ptr<Saving> make_saving(LayerSubject& subject) { return std::make_unique<ModuleSaving>(subject); }

}  // namespace gradgate::libtorch
