// The cells that LibTorch's LSTM and GRU call on any device but the CPU. The last result of each serves only
// LibTorch's own backward.
#include "engines/bridge/operators.h"

namespace gradgate::bridge {
namespace {

Tensor biased(const Tensor& gates, const Tensor& bias) { return bias.defined() ? gates + bias : gates; }

Tensors lstm_cell(const Tensor& from_input, const Tensor& from_hidden, const Tensor& cell,
                  const Tensor& input_bias, const Tensor& hidden_bias) {
  const Tensor gates = biased(from_input, input_bias) + biased(from_hidden, hidden_bias);
  // The quarters are the input gate, the forget gate, the candidate and the output gate.
  const Tensors open = gates.sigmoid().chunk(4, 1);
  const Tensor candidate = gates.narrow(1, 2 * cell.size(1), cell.size(1)).tanh();
  const Tensor next_cell = at::addcmul(open[1] * cell, open[0], candidate);
  return {open[3] * next_cell.tanh(), next_cell, gates.new_empty({0})};
}

Tensors gru_cell(const Tensor& from_input, const Tensor& from_hidden, const Tensor& hidden,
                 const Tensor& input_bias, const Tensor& hidden_bias) {
  // The thirds are the reset gate, the update gate and the candidate.
  const Tensors input = biased(from_input, input_bias).split(2 * hidden.size(1), 1);
  const Tensors state = biased(from_hidden, hidden_bias).split(2 * hidden.size(1), 1);
  const Tensors open = (input[0] + state[0]).sigmoid().chunk(2, 1);
  const Tensor candidate = at::addcmul(input[1], open[0], state[1]).tanh();
  return {at::addcmul(candidate, open[1], hidden - candidate), hidden.new_empty({0})};
}

}  // namespace

void define_recurrent() {
  compose("_thnn_fused_lstm_cell", lstm_cell);
  compose("_thnn_fused_gru_cell", gru_cell);
}

}  // namespace gradgate::bridge
