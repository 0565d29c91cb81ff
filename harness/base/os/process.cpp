#include "harness/base/os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <system_error>

#include "harness/base/text.h"

namespace gradgate {
namespace {

/// Enough to reach back past a backtrace, to the line that says what happened.
constexpr std::size_t tail_bytes = 128 << 10;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

pid_t spawn(std::vector<std::string>& command, std::vector<std::string>& environment, int socket,
            int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, socket, worker_socket);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  sigset_t every_signal;
  sigfillset(&every_signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &every_signal);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  pid_t id = 0;
  const int error = posix_spawnp(&id, command.front().c_str(), &files, &attributes,
                                 pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot start " + in_quotes(command.front()));
  return id;
}

/// Also those that have left the process group. Each is stopped first, so that it starts no more.
void kill_descendants(pid_t parent) {
  kill(parent, SIGSTOP);
  std::error_code gone;
  std::filesystem::directory_iterator thread("/proc/" + std::to_string(parent) + "/task", gone);
  for (; !gone && thread != std::filesystem::directory_iterator(); thread.increment(gone)) {
    std::ifstream children(thread->path() / "children");
    for (pid_t child = 0; children >> child;) {
      kill_descendants(child);
      kill(child, SIGKILL);
    }
  }
}

std::string signal_name(int signal) {
  static const std::map<int, std::string> names{
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"},
      {SIGPIPE, "SIGPIPE"}, {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  const std::string meaning = signal == SIGKILL ? "most often for want of memory" : strsignal(signal);
  return "signal " + std::to_string(signal) + (names.contains(signal) ? ", " + names.at(signal) : "") + " (" +
         meaning + ")";
}

}  // namespace

void replace_process(std::vector<std::string> command, std::vector<std::string> environment) {
  execvpe(command.front().c_str(), pointers_to(command).data(), pointers_to(environment).data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + in_quotes(command.front()));
}

Process::Process(std::vector<std::string> command, std::vector<std::string> environment, bool echo_output)
    : echo_output_(echo_output) {
  std::array<int, 2> sockets{-1, -1};
  std::array<int, 2> pipe{-1, -1};
  const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0 &&
                         pipe2(pipe.data(), O_CLOEXEC) == 0;
  socket_ = Descriptor(sockets[0]);
  output_ = Descriptor(pipe[0]);
  const Descriptor far_socket(sockets[1]);
  const Descriptor far_output(pipe[1]);
  if (!connected) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  id_ = spawn(command, environment, far_socket.number(), far_output.number());
}

Process::~Process() {
  // The leader is reaped last, so that its number cannot have passed to another group.
  kill_descendants(id_);
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send(const std::string& line) {
  read_output();
  tail_.clear();
  send_line(socket_.number(), line);  // If the worker is gone, ending() says so.
}

void Process::dismiss() { shutdown(socket_.number(), SHUT_WR); }

void Process::listen(std::span<Process* const> processes, std::chrono::milliseconds patience) {
  std::vector<pollfd> watched;
  for (const Process* each : processes) {
    watched.push_back({each->socket_ended_ ? -1 : each->socket_.number(), POLLIN});
    watched.push_back({each->output_.number(), POLLIN});
  }
  if (poll(watched.data(), watched.size(), static_cast<int>(patience.count())) <= 0) return;
  for (std::size_t i = 0; i < processes.size(); ++i) {
    Process& each = *processes[i];
    if (watched[2 * i].revents != 0) each.socket_ended_ = !each.replies_.fill(each.socket_.number());
    if ((watched[2 * i + 1].revents & POLLIN) != 0) {
      each.read_output();
    } else if (watched[2 * i + 1].revents != 0) {
      each.output_ = Descriptor();
    }
  }
}

std::optional<std::string> Process::ending() const {
  siginfo_t info{};
  if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_EXITED) return "exited with code " + std::to_string(info.si_status);
  return "was killed by " + signal_name(info.si_status);
}

std::uint64_t Process::peak_bytes() const {
  std::ifstream status("/proc/" + std::to_string(id_) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoull(line.substr(line.find(':') + 1)) << 10U;
  }
  return 0;
}

std::string Process::output_tail() {
  read_output();
  return tail_;
}

void Process::read_output() {
  int waiting = 0;
  if (!output_.is_open() || ioctl(output_.number(), FIONREAD, &waiting) != 0 || waiting == 0) return;
  std::string chunk(waiting, '\0');
  chunk.resize(std::max<ssize_t>(0, read(output_.number(), chunk.data(), chunk.size())));
  if (echo_output_) std::fwrite(chunk.data(), 1, chunk.size(), stderr);
  tail_ += chunk;
  if (tail_.size() > tail_bytes) tail_.erase(0, tail_.size() - tail_bytes);
}

}  // namespace gradgate
