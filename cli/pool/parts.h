// What workers are told under `--parts`, where loading a target runs its models.
#pragma once

#include <filesystem>

#include "cli/options/settings.h"

namespace gradgate {

bool cuts_into_parts(const WorkerSettings& settings);

/// Passes on `--set` and `--timeout`, and keeps the cases whole that the configuration expects to fail.
void prepare_parts(Settings& settings);

/// From now on a worker keeps in this file the name of the case that it is cutting.
void follow_cutting(WorkerSettings& settings, const std::filesystem::path& file);

/// After a worker was lost: if it was cutting a case, later workers leave that case whole. Returns whether
/// it was.
bool keep_fatal_case_whole(WorkerSettings& settings);

}  // namespace gradgate
