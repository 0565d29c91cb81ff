// The abilities of a LibTorch subject.
#pragma once

#include <memory>

#include "harness/subject/abilities.h"

namespace gradgate::libtorch {

class LayerSubject;

std::unique_ptr<Cloning> make_cloning(LayerSubject& subject);
std::unique_ptr<Saving> make_saving(LayerSubject& subject);
std::unique_ptr<Surface> make_surface(LayerSubject& subject);
std::unique_ptr<HiddenState> make_hidden_state(LayerSubject& subject);
std::unique_ptr<Metering> make_metering(LayerSubject& subject);
std::unique_ptr<Stages> make_stages(LayerSubject& subject);
std::unique_ptr<OperatorAudit> make_operator_audit(LayerSubject& subject);

std::unique_ptr<ForwardMode> make_forward_mode(LayerSubject& subject);

std::vector<Output> record_intermediates(LayerSubject& subject, const Pass& pass);
/// Runs the forward once or twice, and leaves the subject as after one.
std::vector<DroppedWork> run_for_dropped_work(LayerSubject& subject, const Pass& pass);

// Its variants. Each replaces the subject's program.
void run_as_gradients(LayerSubject& subject, const Pass& pass);
void run_traced(LayerSubject& subject, const Pass& pass);
void run_stepped(LayerSubject& subject, const Pass& pass);
void run_undropped(LayerSubject& subject, const Pass& pass);
void run_on_recorded_statistics(LayerSubject& subject, const Pass& pass);

struct Abilities {
  std::unique_ptr<Cloning> cloning;
  std::unique_ptr<Saving> saving;
  std::unique_ptr<Surface> surface;
  std::unique_ptr<HiddenState> hidden_state;
  std::unique_ptr<Metering> metering;
  std::unique_ptr<Stages> stages;
  std::unique_ptr<OperatorAudit> operator_audit;

  std::unique_ptr<ForwardMode> forward_mode;
};

inline Abilities make_abilities(LayerSubject& subject) {
  return {make_cloning(subject),        make_saving(subject),      make_surface(subject),
          make_hidden_state(subject),   make_metering(subject),    make_stages(subject),
          make_operator_audit(subject), make_forward_mode(subject)};
}

}  // namespace gradgate::libtorch
