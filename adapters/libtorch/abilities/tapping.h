// Adds zeros to the intermediate results of a forward, so that the gradient arriving at each can be checked.
//
// C++ modules have no hooks, so the taps go around operators. Views, in-place operators and custom autograd
// Functions cannot be wrapped; they lie between one operator's taps and the next one's.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "adapters/libtorch/dispatch/interception.h"
#include "adapters/libtorch/graph.h"

namespace gradgate::libtorch {

struct Tap {
  enum class Side {
    made,      ///< On an input of the layer, or a result of an operator or custom Function.
    read,      ///< On one operator's use of a tensor.
    returned,  ///< On an output of the layer.
  };
  Side side = Side::made;
  at::Tensor zeros;  ///< Undefined once the tap is found to be of no use.
  double scale = 1;
  std::size_t call = 0;  ///< Equal for the taps of one call of an operator.
  std::string operator_name;
  /// The last operator that used the tapped memory outside autograd's sight, or wrote to it.
  std::string untapped_use;
  Edge before;  ///< The history of the tapped tensor.
  Edge after;   ///< The history of what the layer went on with.
  Edge at_use;  ///< Its history at the untapped use, which in-place operators may have lengthened.
};

/// Returns such as "SwishBackward" for a node whose backward its user wrote; empty for LibTorch's own.
std::string custom_node_name(const torch::autograd::Node& node);

/// The first forward makes the taps. Later ones find them by their order,
/// and pass over those whose shape differs.
class Tapping final : public Observer {
 public:
  void begin_forward();
  /// Lets go of the first forward's graph.
  void end_discovery();

  at::Tensor tap(const at::Tensor& tensor, Tap::Side side, const std::string& operator_name = {});
  void observe(const OperatorCall& call, c10::function_ref<void()> run) override;

  std::vector<Tap> taps;

 private:
  /// Null if this place has no tap.
  Tap* next_tap(const at::Tensor& tensor, Tap::Side side, const std::string& operator_name);
  void tap_between_functions(const at::Tensor& tensor);
  void note_untapped_use(const at::Tensor& tensor, const std::string& operator_name);

  bool discovering_ = true;
  std::size_t next_ = 0;
  std::size_t calls_ = 0;
  std::unordered_set<Edge> seen_;
  /// Each entry holds its tensor, so that no address is used twice.
  std::unordered_map<const void*, std::pair<std::size_t, at::Tensor>> tap_of_memory_;
};

}  // namespace gradgate::libtorch
