// Instances that one contract leaves for the next, since building a layer may cost more than checking it.
#pragma once

#include <list>
#include <map>

#include "harness/state/rig.h"

namespace gradgate {

/// It may lend only if the layer's warm instances agree with cold ones.
class InstancePool {
 public:
  /// As the function `settled`. It is an earlier rig's subject if one is idle and, put back at the point as
  /// built, repeats the outputs of its first forward to the bit.
  Rig settled(const Trial& trial, Twin twin);

  /// A new rig, and the forward that settled it.
  std::pair<Rig, Forward> build(const Trial& trial, Twin twin);
  /// Takes such a rig, which has run no other forward. If it is the next that is asked for, it counts as new.
  void hand_on(Rig rig) { unused_ = std::move(rig); }

  /// Called before each contract. The first borrows nothing, since its failures cost most to explain twice.
  void begin_round(bool lends);
  /// Whether any was, in this round.
  bool has_lent() const { return has_lent_; }

  /// For a subject that was changed in more than its values.
  void forget(const Subject& subject);
  /// Drops idle instances until those that remain are small.
  void make_room();
  void clear() { instances_.clear(); }

 private:
  struct Pooled {
    Rig as_built;  ///< Shares its subject with the rig that has borrowed it.
    std::map<std::optional<Mode>, std::vector<SnapshotPtr>> first_outputs;

    bool is_idle() const { return as_built.subject_.use_count() == 1; }
    bool repeats(const Trial& trial, const Forward& forward);
  };

  std::optional<Rig> lend(Pooled& pooled, const Trial& trial);

  std::list<Pooled> instances_;
  std::optional<Rig> unused_;
  int rounds_ = 0;
  bool lends_ = true;
  bool has_lent_ = false;
};

}  // namespace gradgate
