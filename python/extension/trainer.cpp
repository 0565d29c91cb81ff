#include "python/extension/trainer.h"

#include <pybind11/stl.h>

#include <string>
#include <utility>
#include <vector>

#include "harness/subject/trainer.h"
#include "python/extension/arrays.h"
#include "python/extension/records.h"

namespace gradgate::python {
namespace {

template <class... Args>
py::object call(const py::object& target, const char* method, Args&&... args) {
  return from_harness([&] { return target.attr(method)(std::forward<Args>(args)...); });
}

py::module_ records() { return py::module_::import("gradgate._training.trainer"); }

py::object to_python(const Group& group) {
  const py::object make = records().attr("Weight");
  py::list weights;
  for (const Weight& weight : group.weights) {
    weights.append(make(weight.name, weight.shape, view_of(weight.values), to_string(weight.dtype),
                        weight.permuted, weight.frozen));
  }
  return records().attr("Group")(weights, group.settings);
}

StateEntry to_entry(py::handle record) {
  const auto values = record.attr("values").cast<Doubles>();
  StateEntry entry{.name = record.attr("name").cast<std::string>(),
                   .owner = record.attr("owner").cast<std::string>(),
                   .type = record.attr("type").cast<std::string>(),
                   .shape = Shape(values.shape(), values.shape() + values.ndim()),
                   .values = Values(values.data(), values.data() + values.size()),
                   .saved = record.attr("saved").cast<bool>(),
                   .registered = record.attr("registered").cast<bool>()};
  for (const Dtype dtype : {Dtype::float32, Dtype::float16, Dtype::bfloat16}) {
    if (entry.type == to_string(dtype)) entry.dtype = dtype;
  }
  return entry;
}

class PythonRun final : public TrainingRun {
 public:
  explicit PythonRun(py::object run) : run_(std::move(run)) {}

  void step(const Step& step) override {
    py::list bowls;
    for (const Bowl& bowl : step.bowls) {
      bowls.append(bowl.centre.empty() ? py::object(py::none())
                                       : py::make_tuple(view_of(bowl.curvature), view_of(bowl.centre)));
    }
    call(run_, "step", step.index, step.seed, bowls);
  }
  State weights() override { return each(call(run_, "weights"), to_entry); }
  State state() override { return each(call(run_, "state"), to_entry); }
  bool has_drawn() override { return call(run_, "has_drawn").cast<bool>(); }
  std::string save() override { return call(run_, "save").cast<std::string>(); }
  void load(const std::string& checkpoint) override { call(run_, "load", py::bytes(checkpoint)); }
  GroupSettings settings() override { return call(run_, "settings").cast<GroupSettings>(); }
  void set_rate(double rate) override { call(run_, "set_rate", rate); }
  void add_group(const Group& group) override { call(run_, "add_group", to_python(group)); }

 private:
  py::object run_;
};

class PythonTrainer final : public Trainer {
 public:
  explicit PythonTrainer(py::object trainer) : trainer_(std::move(trainer)) {}

  std::unique_ptr<TrainingRun> start(const Setup& setup) override {
    py::list groups;
    for (const Group& group : setup.groups) groups.append(to_python(group));
    return std::make_unique<PythonRun>(
        call(trainer_, "start",
             records().attr("Setup")(groups, setup.options, setup.reference, setup.sparse, setup.with_graph,
                                     setup.watch_draws, setup.seed)));
  }
  bool is_loop() override { return trainer_.attr("is_loop").cast<bool>(); }
  bool takes(const std::string& option) override { return call(trainer_, "takes", option).cast<bool>(); }
  std::vector<detail::Option> guessed_options() override {
    std::vector<detail::Option> options;
    for (auto& [name, values] :
         call(trainer_, "guessed_options").cast<std::map<std::string, std::vector<std::string>>>())
      options.push_back({name, std::move(values)});
    return options;
  }
  Declarations declarations() override { return to_declarations(call(trainer_, "declarations")); }
  std::vector<std::string> layer_classes() override {
    return call(trainer_, "layer_classes").cast<std::vector<std::string>>();
  }

 private:
  py::object trainer_;
};

}  // namespace

std::unique_ptr<Subject> wrap_trainer(py::object trainer) {
  return std::make_unique<PythonTrainer>(std::move(trainer));
}

}  // namespace gradgate::python
