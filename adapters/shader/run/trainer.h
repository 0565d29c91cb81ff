// The update of a manifest, as a Trainer.
#pragma once

#include <optional>

#include "adapters/authored/optimizer.h"
#include "adapters/shader/manifest/manifest.h"

namespace gradgate::shader {

SubjectFactory trainer_factory(Update update, std::optional<OptimizerReference> reference);

}  // namespace gradgate::shader
