// What backward predicts at one point.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "harness/slopes/projector.h"

namespace gradgate {

/// The slopes that a rig's backward predicts under each row of a projector. The projector may belong to a
/// twin of the rig at the same point. Gradients are not stored, so memory does not grow with the rows.
class Predictions {
 public:
  /// Given a focus, only those slots are projected now. Asking about another runs backward again.
  Predictions(Rig& rig, const Projector& projector, std::span<const std::size_t> focus = {});

  bool reached(std::size_t slot) const { return reached_[slot]; }
  bool finite(std::size_t slot) const { return std::isfinite(size(slot)); }
  /// The prediction along one of the projector's directions, through whole slots.
  Slopes along(std::span<const std::size_t> slots, std::size_t direction) const;
  /// Every prediction for a slot, over rows and directions.
  const Slopes& all(std::size_t slot) const;
  /// The root mean square of all().
  double size(std::size_t slot) const;
  /// The largest distance of a repeated forward from the projector's centre, in its units.
  double scatter() const { return scatter_; }

  /// The prediction along any direction through part of one slot.
  Slopes along(const std::optional<Key>& key, const Part& part);
  /// A slot's gradient under each row's upstream. Runs backward again, and keeps only the latest slot's.
  const std::vector<SnapshotPtr>& gradients(std::size_t slot);

 private:
  /// Projects a gradient of the last backward along each of the projector's directions.
  void project(std::size_t slot) const;
  void project_the_rest() const;

  Rig* rig_;
  const Projector* projector_;
  std::vector<bool> reached_;
  mutable std::vector<Slopes> projections_;  ///< For each slot, by row and then by direction.
  double scatter_ = 0;
  std::optional<std::size_t> kept_slot_;
  std::vector<SnapshotPtr> kept_;
};

}  // namespace gradgate
