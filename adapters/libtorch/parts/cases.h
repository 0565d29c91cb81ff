// `gradgate check --parts` for LibTorch cases.
#pragma once

#include <vector>

#include "harness/subject/case.h"

/// Adds a case for each distinct part of `whole`, or none if it is no LibTorch model of several parts. Adds
/// `whole` too if it has a sweep, or a declaration that no part can answer for. The worker links no LibTorch,
/// so it looks this up in a plugin's libraries.
extern "C" void gradgate_add_parts(const gradgate::Case& whole, std::vector<gradgate::Case>& cases);
