// The abilities of a LibTorch subject.
#pragma once

#include <memory>

#include "core/abilities.h"

namespace gradgate::libtorch {

class LayerSubject;

std::unique_ptr<Cloning> make_cloning(LayerSubject& subject);
std::unique_ptr<Saving> make_saving(LayerSubject& subject);
std::unique_ptr<Surface> make_surface(LayerSubject& subject);
std::unique_ptr<HiddenState> make_hidden_state(LayerSubject& subject);
std::unique_ptr<Metering> make_metering(LayerSubject& subject);
std::unique_ptr<Stages> make_stages(LayerSubject& subject);
std::unique_ptr<OperatorAudit> make_operator_audit(LayerSubject& subject);
std::unique_ptr<SecondOrder> make_second_order(LayerSubject& subject);
std::unique_ptr<ForwardMode> make_forward_mode(LayerSubject& subject);
std::unique_ptr<Capturing> make_capturing(LayerSubject& subject);

struct Abilities {
  std::unique_ptr<Cloning> cloning;
  std::unique_ptr<Saving> saving;
  std::unique_ptr<Surface> surface;
  std::unique_ptr<HiddenState> hidden_state;
  std::unique_ptr<Metering> metering;
  std::unique_ptr<Stages> stages;
  std::unique_ptr<OperatorAudit> operator_audit;
  std::unique_ptr<SecondOrder> second_order;
  std::unique_ptr<ForwardMode> forward_mode;
  std::unique_ptr<Capturing> capturing;
};

inline Abilities make_abilities(LayerSubject& subject) {
  return {make_cloning(subject),        make_saving(subject),       make_surface(subject),
          make_hidden_state(subject),   make_metering(subject),     make_stages(subject),
          make_operator_audit(subject), make_second_order(subject), make_forward_mode(subject),
          make_capturing(subject)};
}

}  // namespace gradgate::libtorch
