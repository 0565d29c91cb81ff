// What an engine says about itself.
#pragma once

#include <string>
#include <vector>

namespace gradgate::engines {

struct Description {
  std::string unavailable;  ///< Why it cannot run, and what to do; empty if it can.
  std::string device;       ///< The one in use.
  std::string driver;
  std::vector<std::string> devices;  ///< Every one that could be chosen, where there is a choice.
};

}  // namespace gradgate::engines
