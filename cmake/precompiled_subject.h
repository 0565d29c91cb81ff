// What most files of the harness include.
#pragma once

#include "cmake/precompiled.h"
#include "harness/base/phrase.h"
#include "harness/base/result.h"
#include "harness/subject/case.h"
#include "harness/subject/errors.h"
#include "harness/subject/kinds.h"

namespace gradgate::precompiled {

/// Never called. What it instantiates is kept in the precompiled header.
inline void instantiate(Result& result, Forward& forward, std::vector<std::string>& names,
                        std::vector<Values>& values, std::vector<std::size_t>& slots) {
  result = Result(result);
  result.findings.push_back(result.findings.front());
  result.findings.emplace_back();
  forward = Forward(forward);
  values = std::vector<Values>(values);
  slots.push_back(std::ranges::count(names, names.front()));
  names.push_back(phrase("{}", names.front()));
  part_of(Numbers(), {0, count_of(Numbers())});
}

}  // namespace gradgate::precompiled
