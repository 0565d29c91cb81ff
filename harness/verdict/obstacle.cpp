#include "harness/verdict/obstacle.h"

namespace gradgate {

std::string_view describe(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::not_finite:
      return "its gradient is not finite at the jittered points";
    case Obstacle::no_finite_output:
      return "no output is finite; give inputs inside the layer's domain";
    case Obstacle::unrepeatable:
      return "the forward does not repeat under one seed, so no slope can be measured; look for a random "
             "generator of the layer's own, or for state that outlives an instance";
    case Obstacle::stale:
      return "stale cache: the forward does not follow its weights";
    case Obstacle::domain:
      return "even tiny steps make the forward throw or turn non-finite; give inputs further inside the "
             "layer's domain, or declare this one constant";
    case Obstacle::precision:
      return "no step measures the slope to within 2% in this precision; try smaller inputs and shapes, or "
             "offer a float64 version of the layer";
    case Obstacle::noise:
      return "no step measures the slope to within 2%: the forward is noisy, chaotic or full of jumps here; "
             "try smaller inputs or fewer iterations, and look for a cast to a narrow type";
    case Obstacle::flat:
      return "the outputs do not move at any step, which rounding alone could explain; try inputs that make "
             "this tensor matter more, or a float64 version of the layer";
    case Obstacle::sawtooth:
      return "the outputs look almost flat, as a sawtooth finer than every step would; try smaller inputs or "
             "frequencies";
    case Obstacle::staircase:
      return "backward describes the treads of a staircase, and wide steps see its overall slope; if the "
             "layer quantises, declare a surrogate gradient";
    case Obstacle::coarser_than_asked:
      return "which is coarser than --resolution allows";
    case Obstacle::no_gradient:
      return "no gradient could be measured; if the layer has none, declare it forward only";
    case Obstacle::unowned:
      return "the contract that should name the cause finds none; try more seeds";
    case Obstacle::exhausted:
      return "nothing is known of that point";
    case Obstacle::other_device:
      return R"(say which with "subgroup_size" in the manifest)";
    case Obstacle::incomparable:
      return "it cannot be compared with the baseline's; if the change is meant, accept it with --accept";
    case Obstacle::intermittent:
      return "it was wrong at one point and not at two nearby, so the fault may lie in a rarely taken "
             "branch; try more seeds or larger inputs";
  }
  return "";
}

}  // namespace gradgate
