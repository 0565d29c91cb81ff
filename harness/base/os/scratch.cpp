#include "harness/base/os/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "harness/base/text.h"

namespace gradgate {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string name = fs::absolute(fs::temp_directory_path()) / "gradgate-scratch-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make the folder " + in_quotes(name));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code nobody_to_tell;
  fs::remove_all(path_, nobody_to_tell);
}

}  // namespace gradgate
