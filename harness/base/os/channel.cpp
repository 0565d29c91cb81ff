#include "harness/base/os/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

namespace gradgate {

bool send_line(int socket, std::string_view line) {
  while (!line.empty()) {
    const ssize_t sent = send(socket, line.data(), line.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) line.remove_prefix(sent);
  }
  return true;
}

bool LineBuffer::fill(int socket) {
  std::array<char, 65536> chunk;
  const ssize_t size = read(socket, chunk.data(), chunk.size());
  if (size > 0) pending_.append(chunk.data(), size);
  return size > 0 || (size < 0 && errno == EINTR);
}

std::optional<std::string> LineBuffer::take() {
  const std::size_t end = pending_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

std::string peek_first_line() {
  std::string line(1 << 16, '\0');
  while (line.find('\n') == std::string::npos) {
    const ssize_t got = recv(worker_socket, line.data(), line.size(), MSG_PEEK);
    if (got <= 0 || got == std::ssize(line)) return "";
  }
  return line.substr(0, line.find('\n'));
}

std::optional<int> claim_worker_socket() {
  struct stat status{};
  if (fstat(worker_socket, &status) != 0 || !S_ISSOCK(status.st_mode)) return std::nullopt;
  // Out of reach of programs that a layer starts, and of a stray write to a low descriptor.
  const int socket = fcntl(worker_socket, F_DUPFD_CLOEXEC, 100);
  close(worker_socket);
  // A thread of its own sees the command go even while the layer hangs.
  std::thread([socket] {
    pollfd watched{.fd = socket, .events = 0};
    while (poll(&watched, 1, -1) < 1) {
    }
    if ((watched.revents & POLLHUP) != 0) kill(getpgrp() == getpid() ? 0 : getpid(), SIGKILL);
  }).detach();
  return socket;
}

}  // namespace gradgate
