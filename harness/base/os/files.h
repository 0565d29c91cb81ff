// Reading the files that users name, and writing reports without ever leaving half of one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#include "harness/base/text.h"

namespace gradgate {

/// Throws with the cause alone if the file cannot be read or is larger than `limit`.
std::string read_file(const std::string& path, std::size_t limit);

/// Returns parse(the file's text). Whatever goes wrong is thrown as "cannot read the ROLE 'PATH': CAUSE".
auto parse_file(const std::string& role, const std::string& path, std::size_t limit, const auto& parse) {
  try {
    return parse(read_file(path, limit));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot read the " + role + " " + in_quotes(path) + ": " + error.what());
  } catch (const std::bad_alloc&) {
    throw std::runtime_error("cannot read the " + role + " " + in_quotes(path) + ": out of memory");
  }
}

/// Where a write to this path would land: through every link, even one to a file that does not exist yet.
std::filesystem::path destination_of(const std::string& path);
/// Whether it is a device or a pipe, which a report is added to and never replaces.
bool is_stream(const std::string& path);

/// Throws what write_atomically would, and leaves the path as it is.
void require_writable(const std::string& path);
/// A reader sees the old file or the new one, never a part. A device or a pipe is simply written to.
void write_atomically(const std::string& path, std::string_view text);

}  // namespace gradgate
