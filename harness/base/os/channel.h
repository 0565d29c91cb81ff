// The socket between the command and a worker, which carries lines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gradgate {

/// Where a worker finds the socket when it starts.
inline constexpr int worker_socket = 3;

/// Returns false if the other side is gone.
bool send_line(int socket, std::string_view line);

/// Cuts what arrives on a socket into lines.
class LineBuffer {
 public:
  /// Reads once, and returns false if the other side is gone.
  bool fill(int socket);
  std::optional<std::string> take();

 private:
  std::string pending_;
};

/// A worker's first line, which stays in the socket. Empty if there is none, or it is very long.
std::string peek_first_line();

/// Moves a worker's socket out of reach of the layer, and returns it; nothing if it has none. From now on the
/// worker, and whatever it has started, end if the command is killed outright.
std::optional<int> claim_worker_socket();

}  // namespace gradgate
