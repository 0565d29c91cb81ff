// Whether each option of a layer runs, and changes something.
#pragma once

#include <string>

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_options(const Trials& trials);
bool declares_options(const Trial& trial);

/// The key of Build::parameters that sets this option: the case's own parameter, if it has one of that name.
std::string parameter_for(const Case& checked, const std::string& option);

}  // namespace gradgate
