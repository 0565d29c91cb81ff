// The tensors behind a subject's slots.
#pragma once

#include <torch/nn/module.h>
#include <torch/types.h>

#include <vector>

#include "adapters/libtorch/dispatch/interception.h"
#include "harness/subject/slot.h"

namespace gradgate::libtorch {

struct SlotEntry {
  Slot slot;
  /// Leaves over the same memory; see Registered.
  std::vector<torch::Tensor> tensors;
  torch::Tensor gradient;  ///< Kept between reads, until the next backward.

  const torch::Tensor& tensor() const { return tensors.front(); }
};

/// A slot that is not the module's: an input, an upstream gradient or a tap. It owns `tensor`.
SlotEntry make_entry(std::string name, Role role, const torch::Tensor& tensor);

class SlotTable {
 public:
  explicit SlotTable(const torch::nn::Module& module) : module_(module) {}

  /// Lists the module's tensors anew. `footprint` tells where the padding rows are.
  std::vector<Slot> list(const Footprint& footprint);
  /// The layer has run, and may have bound other tensors to its names.
  void mark_stale() { stale_ = true; }

  std::size_t size() const { return registered_.size() + added.size(); }
  /// Throws std::out_of_range for an index past the last listing.
  SlotEntry& at(std::size_t index);

  /// The slots after the module's own.
  std::vector<SlotEntry> added;

 private:
  void rebind();

  const torch::nn::Module& module_;
  std::vector<SlotEntry> registered_;
  bool stale_ = false;
};

}  // namespace gradgate::libtorch
