// "These two runs agree": the whole pass, and the same inputs run in pieces along one axis.
#pragma once

#include <string>
#include <vector>

#include "contracts/intent/labelled_rig.h"

namespace gradgate::intent {

/// Each index of the axis lies in one piece.
using Pieces = std::vector<Indices>;

/// Consecutive pieces of these sizes, of which the last is repeated as far as `length`.
Pieces pieces_of(std::int64_t length, const Indices& sizes);
/// Such as "1, 3, 2".
std::string sizes_of(const Pieces& pieces);

struct Assembly {
  std::string axis;
  bool stepped = false;   ///< Each piece goes on from the one before, through the declared step.
  bool additive = false;  ///< Outputs without the axis are summed. Else they are left out.
};

/// Outputs and gradients that have the axis are joined along it, and other gradients are summed.
class Reassembly {
 public:
  Reassembly(LabelledRig& layer, Assembly assembly);

  /// Whether any output can be compared.
  bool has_outputs() const { return !expected_.empty(); }
  /// A difference is a failure, unless the layer is random. Throws LayerError if the layer refuses a piece.
  Outcome check(const Pieces& pieces, const Complaint& complaint);

 private:
  bool takes_part(const Reading& reading) const;
  std::vector<std::size_t> match_outputs(const Forward& part) const;
  Observation run(const Pieces& pieces);
  void run_piece(Rig& rig, const Indices& piece, Observation& parts, std::vector<Values>& sums);

  LabelledRig& layer_;
  Assembly assembly_;
  std::vector<Values> upstream_;  ///< Empty if gradients are not judged.
  Observation expected_;
  RoundingSamples rounding_;
};

}  // namespace gradgate::intent
