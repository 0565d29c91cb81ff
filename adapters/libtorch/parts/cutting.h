// Cuts a forward into parts, where it turns from one submodule's tensors to another's.
//
// C++ modules have no hooks and no common way to be called, so a part is a run of the model's operator calls.
// A custom Function cannot be cut from what precedes it: its inputs are on the tape before any operator runs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "adapters/libtorch/parts/ledger.h"

namespace gradgate::libtorch {

class LayerSubject;

/// The moment before an operator call.
struct Cut {
  std::size_t call = 0;
  std::string operator_name;  ///< Empty at either end of the forward.
  bool operator==(const Cut&) const = default;
};

struct Part {
  std::string name;  ///< Its submodules and custom Functions, such as "blocks.0.up+SwishBackward".
  Cut begin;
  Cut end;
  std::vector<Origin> inputs;
  std::vector<Origin> outputs;
  std::set<std::string> tensors;  ///< The first names of the parameters and buffers that it reads.
  std::string work;               ///< Its operators, with their shapes and settings.
  bool custom = false;            ///< Some of its backward is the user's.
  bool operator==(const Part&) const = default;
};

/// Runs one forward, in the mode that the model is in.
std::vector<Part> cut_into_parts(LayerSubject& model);

}  // namespace gradgate::libtorch
