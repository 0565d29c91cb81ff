// The "forward" and "backward" of a manifest, each dispatch held against what its shader declares.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "adapters/shader/manifest/node.h"
#include "adapters/shader/program.h"

namespace gradgate::shader {

/// The shaders of one manifest, each compiled once however many sizes use it.
class Shaders {
 public:
  explicit Shaders(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::shared_ptr<const Shader> load(const std::string& file, const Defines& defines,
                                     const std::string& entry);

 private:
  std::filesystem::path folder_;
  std::map<std::tuple<std::string, Defines, std::string>, std::shared_ptr<const Shader>> loaded_;
};

/// `shared` holds push constants for every step whose shader has a member of that name.
std::vector<Step> read_steps(const Node& steps, std::span<const Tensor> tensors, bool in_backward,
                             const std::optional<Node>& shared, Shaders& shaders);

}  // namespace gradgate::shader
