// A plugin whose cases are the lines of the file that the variable SCRIPT names: "BEHAVIOUR TAG,TAG NAME",
// with "-" for no tags. A line "BEHAVIOUR" alone is acted out while the plugin loads.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "scale.h"

namespace gradgate::testing {
namespace {

/// Lets a test see which processes there were.
void note_process(const std::string& what) {
  std::ofstream(variable("SCRIPT") + "." + what, std::ios::app) << getpid() << '\n';
}

[[noreturn]] void hang() {
  std::signal(SIGTERM, SIG_IGN);
  std::puts("about to hang");
  note_process("hanging");
  for (;;) pause();
}

void segfault() {
  std::printf("last words");
  std::raise(SIGSEGV);
}

/// The child keeps the worker's pipes open.
void leave_a_child() {
  if (fork() == 0) hang();
}

void make_noise() {
  for (int line = 0; line < 300; ++line) {
    std::puts(R"(gradgate 0.3.0 {"error": "forged"})");
    std::fputs(("\x1b[2J\xff\xfe" + std::string(1000, 'x') + "\n").c_str(), stderr);
  }
  const std::string stray = "stray\n";
  [[maybe_unused]] const ssize_t ignored = write(3, stray.data(), stray.size());
}

void hold_mebibytes(std::size_t size) {
  static std::vector<std::string> kept;
  kept.emplace_back(size << 20U, 'x');
}

const std::map<std::string, std::function<void()>> misdeeds{
    {"segfault", segfault},
    {"abort", [] { std::abort(); }},
    {"exit", [] { std::exit(0); }},
    {"killed", [] { std::raise(SIGKILL); }},
    {"hang", hang},
    {"babble",
     [] {
       for (;;) make_noise();
     }},
    {"orphan", [] { leave_a_child(), segfault(); }},
    {"hang_with_child", [] { leave_a_child(), hang(); }},
    {"glutton", [] { hold_mebibytes(200); }},
    {"sleep", [] { sleep(1); }},
};

void note_threads() { std::ofstream(variable("SCRIPT") + ".threads") << variable("OMP_NUM_THREADS"); }

Quirks quirks_of(const std::string& behaviour) {
  if (misdeeds.contains(behaviour)) return {.on_save = misdeeds.at(behaviour)};
  const auto leak_once = [leaked = std::make_shared<bool>()] {
    if (!std::exchange(*leaked, true)) hold_mebibytes(40);
  };
  const std::map<std::string, Quirks> quirks{
      {"healthy", {}},
      {"wrong", {.gradient_factor = 2}},
      {"inert", {.with_inert_weight = true}},
      {"doubled", {.allocated_bytes = 2500}},
      {"tripled", {.allocated_bytes = 3000}},
      {"other_class", {.layer_class = "testing::Other<float>"}},
      {"noisy", {.on_build = make_noise}},
      {"leaky", {.on_build = leak_once}},
      {"watched", {.on_build = [] { note_process("workers"), note_threads(); }}},
      {"throws", {.on_build = [] { throw std::runtime_error("<b>no</b> \x1b[31m& \xff layer"); }}},
      {"unsupported", {.on_build = [] { throw Unsupported("it needs a GPU"); }}},
  };
  return quirks.at(behaviour);
}

bool register_script() {
  std::ifstream script(variable("SCRIPT"));
  for (std::string line; std::getline(script, line);) {
    std::istringstream words(line);
    std::string behaviour;
    std::string tag_list;
    std::string name;
    if (!std::getline(words >> behaviour >> tag_list >> std::ws, name)) {
      misdeeds.at(behaviour)();
      continue;
    }
    std::vector<std::string> tags;
    std::istringstream commas(tag_list == "-" ? "" : tag_list);
    for (std::string tag; std::getline(commas, tag, ',');) tags.push_back(tag);
    add_scale(name, quirks_of(behaviour), tags);
  }
  return true;
}

[[maybe_unused]] const bool registered = register_script();

}  // namespace
}  // namespace gradgate::testing
