// Work, inputs and parameters that have no effect. The contracts `tape` and `training` report them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "contracts/support/contract.h"

namespace gradgate {

/// The operators whose results a forward in train mode never uses, under any of several seeds.
std::vector<Finding> dropped_work(Rig& rig);

/// Finds the inputs whose values and shape move nothing, in every trial that has them.
class InputUse {
 public:
  /// This input is known to matter.
  void vouch_for(const std::string& name) { used_.insert(name); }
  /// Tries other values and shapes for the rest, and leaves the rig at its point.
  void examine(Rig& rig);
  std::vector<Finding> unused() const;

 private:
  std::set<std::string> used_;
  std::map<std::string, Slot> idle_;
};

/// The parameters that have a gradient at a jittered point, and never get one in training steps that start at
/// the point as built, in any example and under any of several seeds.
std::vector<Finding> stuck_parameters(const Trials& trials);

}  // namespace gradgate
