// What this process knows of itself.
#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <string>

namespace gradgate {

std::filesystem::path own_program();
/// Another number in a forked child.
int own_process_id();
std::map<std::string, std::string> own_environment();
bool is_a_terminal(std::FILE* stream);
/// Such as "x86_64".
std::string machine_name();
/// Returns the pages that the allocator holds free to the system.
void release_free_memory();
/// Replaces any earlier limit. 0 sets none.
void end_process_after(unsigned seconds);
/// Runs this program again in place of the process. Returns only if that fails.
void restart(char** arguments);

}  // namespace gradgate
