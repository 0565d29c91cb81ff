// How much error rounding explains in each type. Every comparison of numbers takes its allowance from here.
#pragma once

#include "harness/subject/slot.h"

namespace gradgate {

/// The relative difference of one element that needs no explanation.
double rounding_allowance(double epsilon);

/// What is allowed between two runs, given how far rounding was seen to move one of them.
struct Allowance {
  double worst = 0;    ///< For the worst element; see Gap.
  double overall = 0;  ///< For the whole tensor.
};
Allowance allowance_for(double epsilon, Allowance seen);

/// The relative error that may last in a correct kernel however many points are averaged: the rounding of
/// factors that many elements share, and short constants.
double bias_floor(Dtype dtype);

/// The same for a backward that is held against its own forward, whose approximations then count too.
double integral_floor(Dtype dtype);

/// How far points are dithered, relative to each element, so that each has roundings of its own.
double dither_reach(Dtype dtype);

/// Outputs further apart than this in norm differ, whatever the cause.
inline constexpr double widest_agreement = 0.2;

/// An element this many times above its tensor's level is a mask.
inline constexpr double mask_ratio = 64;

}  // namespace gradgate
