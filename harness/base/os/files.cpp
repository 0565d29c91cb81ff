#include "harness/base/os/files.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "harness/base/os/descriptor.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

void write_all(const Descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file.number(), text.data(), text.size());
    require(written >= 0);
    text.remove_prefix(written);
  }
}

/// A file beside its destination, which is removed unless it takes the destination's place.
class Draft {
 public:
  explicit Draft(const fs::path& destination) : destination_(destination_of(destination)) {
    if (!destination_.has_filename() || fs::is_directory(destination_)) {
      throw std::system_error(std::make_error_code(std::errc::is_a_directory));
    }
    path_ = destination_.parent_path() / ".gradgate-XXXXXX";
    file_ = Descriptor(mkostemp(path_.data(), O_CLOEXEC));
    require(file_.is_open());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  void publish(std::string_view text) {
    const mode_t mask = umask(0);
    umask(mask);
    const mode_t mode =
        fs::exists(destination_) ? static_cast<mode_t>(fs::status(destination_).permissions()) : 0666 & ~mask;
    fchmod(file_.number(), mode);  // Some file systems have no modes.
    write_all(file_, text);
    require(fsync(file_.number()) == 0);
    fs::rename(path_, destination_);
  }

 private:
  fs::path destination_;
  std::string path_;
  Descriptor file_;
};

void writing(const std::string& path, const auto& step) {
  try {
    step();
  } catch (const std::system_error& error) {
    throw std::runtime_error("cannot write the report " + in_quotes(path) + ": " + error.code().message());
  }
}

}  // namespace

fs::path destination_of(const std::string& path) {
  fs::path destination = fs::weakly_canonical(fs::absolute(path));
  for (int links = 0; fs::is_symlink(destination); ++links) {
    if (links == MAXSYMLINKS)
      throw std::system_error(std::make_error_code(std::errc::too_many_symbolic_link_levels));
    destination = fs::weakly_canonical(destination.parent_path() / fs::read_symlink(destination));
  }
  return destination;
}

// /dev/stdout counts even when it leads to a regular file, which renaming would take from under the shell.
bool is_stream(const std::string& path) {
  return fs::is_other(path) || path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/");
}

std::string read_file(const std::string& path, std::size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  require(file.is_open() && fstat(file.number(), &status) == 0);
  std::string text;
  std::array<char, 65536> chunk;
  // A pipe has no size until it is read.
  while (static_cast<std::size_t>(status.st_size) <= limit && text.size() <= limit) {
    const ssize_t size = read(file.number(), chunk.data(), chunk.size());
    require(size >= 0);
    if (size == 0) return text;
    text.append(chunk.data(), size);
  }
  throw std::runtime_error("it is larger than the limit of " + std::to_string(limit >> 20U) + " MiB");
}

void require_writable(const std::string& path) {
  writing(path, [&] {
    if (fs::exists(path)) require(access(path.c_str(), W_OK) == 0);
    if (!is_stream(path)) const Draft trial(path);
  });
}

void write_atomically(const std::string& path, std::string_view text) {
  writing(path, [&] {
    if (!is_stream(path)) return Draft(path).publish(text);
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    require(stream.is_open());
    write_all(stream, text);
  });
}

}  // namespace gradgate
