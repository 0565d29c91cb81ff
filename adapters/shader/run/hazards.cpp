#include "adapters/shader/run/hazards.h"

#include <algorithm>
#include <tuple>

#include "adapters/shader/run/races.h"
#include "adapters/shader/run/requirements.h"
#include "adapters/shader/text.h"
#include "harness/base/phrase.h"
#include "harness/subject/kinds.h"

namespace gradgate::shader {
namespace {

constexpr std::uint32_t widest_common_subgroup = 64;

/// Such as "5" for a row, and otherwise "(5, 2)".
std::string coordinates(std::uint32_t position, const std::array<std::uint32_t, 3>& size) {
  if (size[1] == 1 && size[2] == 1) return std::to_string(position);
  std::vector axes{position % size[0], position / size[0] % size[1]};
  if (size[2] > 1) axes.push_back(position / size[0] / size[1]);
  return "(" + listing(axes) + ")";
}

class Describer {
 public:
  Describer(const Program& program, const Step& step, Trace trace)
      : program_(program),
        step_(step),
        dispatch_(std::get<Dispatch>(step.action)),
        module_(dispatch_.shader->module),
        trace_(std::move(trace)) {
    for (const Resource& resource : dispatch_.shader->reflection.resources) {
      if (!resource.used) continue;
      if (const auto* bound = std::get_if<BoundTensor>(&dispatch_.bindings.at(resource.location)))
        tensors_[resource.variable] = bound->tensor;
    }
  }

  void add_to(std::vector<Hazard>& hazards) {
    for (std::uint32_t at = 0; at < trace_.events.size(); ++at) {
      if ((trace_.events[at].site & stray_site) != 0) stray(at);
    }
    const bool complete =
        search({trace_.events, trace_.shader->sites, std::bind_front(&Describer::locate, this),
                std::bind_front(&Describer::race, this), std::bind_front(&Describer::unwritten, this)});
    for (auto& [key, found] : found_) {
      if (found.elements.size() > 1)
        found.hazard.finding.message += phrase(" (the first of {} such elements)", found.elements.size());
      if (std::ranges::all_of(trace_.shader->sites, &std::string::empty, &Site::line))
        found.hazard.finding.hint += " Compile the SPIR-V with -g to see names and lines.";
      hazards.push_back(std::move(found.hazard));
    }
    if (!complete || !trace_.complete) {
      hazards.push_back(unseen("only the first few million accesses were searched for races",
                               "add a smaller size to the manifest"));
    }
    if (!trace_.shader->unseen.empty()) {
      const std::string& line = trace_.shader->unseen.front();
      hazards.push_back(
          unseen("accesses through variable pointers, cooperative matrices or copies of large arrays were "
                 "not searched for races" +
                     (line.empty() ? "" : ", as at " + line),
                 ""));
    }
  }

 private:
  struct Found {
    Hazard hazard;
    std::set<std::uint32_t> elements;
  };

  const Site& site(std::uint32_t event) const {
    return trace_.shader->sites[trace_.events[event].site & ~stray_site];
  }

  std::optional<Place> locate(const Site& from, std::uint32_t offset) const {
    if (from.space == Site::Space::shared) return Place{true, from.variable, offset};
    const auto within = [&](std::size_t tensor, std::uint32_t at) {
      return at < program_.tensors[tensor].bytes()
                 ? std::optional(Place{false, static_cast<std::uint32_t>(tensor), at})
                 : std::nullopt;
    };
    if (from.space == Site::Space::buffer) return within(tensors_.at(from.variable), offset);
    for (const auto& [tensor, address] : trace_.addresses) {
      if (const auto place = within(tensor, offset - static_cast<std::uint32_t>(address))) return place;
    }
    return std::nullopt;
  }

  std::string shared_name(Id variable) const {
    const std::string name = module_.name({variable});
    return name.empty() ? phrase("%{}", variable) : name;
  }

  /// Fills in the tensor, shape and index, and returns the element as the shader would write it.
  std::string name_element(const Place& place, Finding& finding) const {
    if (!place.shared) {
      const Tensor& tensor = program_.tensors[place.memory];
      finding.tensor = tensor.name;
      finding.shape = tensor.shape;
      finding.index = unravel(place.offset / tensor.element.bytes(), tensor.shape);
      return tensor.name + bracketed(*finding.index);
    }
    const MemoryLayout& layout = *dispatch_.layout;
    std::string text = finding.tensor = shared_name(place.memory);
    finding.shape = finding.index = Shape();
    std::uint64_t rest = place.offset;
    for (Placed whole{module_.pointee(place.memory).result}; layout.parts(whole.type) > 0;) {
      std::uint32_t index = layout.parts(whole.type) - 1;
      while (layout.offset(whole, index) > rest) --index;
      if (module_.definition(whole.type).op == spv::Op::OpTypeStruct) {
        text += "." + module_.name({whole.type, index});
      } else {
        text += phrase("[{}]", index);
        finding.shape->push_back(layout.parts(whole.type));
        finding.index->push_back(index);
      }
      rest -= layout.offset(whole, index);
      whole = layout.part(whole, index);
    }
    return "shared " + text;
  }

  /// Such as "invocation 3 of group 0 writes it at row.glsl:12".
  std::string deed(std::uint32_t at, std::string_view object) const {
    const Event& event = trace_.events[at];
    constexpr std::array verbs{"reads", "writes", "atomically updates", "atomically reads"};
    return phrase("invocation {} of group {} {} {}{}", coordinates(event.invocation, dispatch_.group),
                  coordinates(event.group, dispatch_.groups),
                  verbs.at(static_cast<std::size_t>(site(at).kind)), object,
                  site(at).line.empty() ? "" : " at " + site(at).line);
  }

  /// Counts the element, and returns the entry for its memory.
  Found& note(Hazard::Kind kind, const Place& place) {
    const Hazard first{kind, &step_, place.shared ? place.memory : 0, false, {.stage = step_.name}};
    Found& found = found_.try_emplace({kind, place.shared, place.memory}, first).first->second;
    found.elements.insert(place.shared ? place.offset
                                       : place.offset / program_.tensors[place.memory].element.bytes());
    return found;
  }

  void race(const Place& place, std::uint32_t earlier, std::uint32_t later) {
    Hazard& hazard = note(Hazard::Kind::race, place).hazard;
    const Event& a = trace_.events[earlier];
    const Event& b = trace_.events[later];
    // Lanes that a wider subgroup would elect one of all write. A read is more likely to lack its barrier.
    const bool both_write = site(earlier).kind == Site::Kind::write && site(later).kind == Site::Kind::write;
    const std::uint32_t lanes = both_write ? widest_common_subgroup : customary_subgroup_size;
    if (a.group != b.group || (place.shared && a.invocation / lanes != b.invocation / lanes))
      hazard.across_subgroups = true;
    Finding& finding = hazard.finding;
    if (!finding.message.empty()) return;
    finding.kind = kinds::race;
    finding.message = phrase("a race for {}: {}, and {}, with nothing to order them",
                             name_element(place, finding), deed(earlier, "it"), deed(later, "it"));
    finding.hint =
        a.group != b.group
            ? "No barrier orders two work groups. Add atomically, give each group elements of its own, or "
              "split the dispatch in two."
            : "Put barrier() between the two, or subgroupBarrier() if they always share a subgroup; or use "
              "atomics. Right results on one device prove nothing, since its invocations may happen to run "
              "in step.";
  }

  void unwritten(const Place& place, std::uint32_t read) {
    Finding& finding = note(Hazard::Kind::unwritten, place).hazard.finding;
    if (!finding.message.empty()) return;
    finding.kind = kinds::uninitialised;
    finding.message = deed(read, name_element(place, finding)) + ", before anything has written it";
    finding.hint =
        "Shared memory starts with whatever an earlier group left. Let idle invocations store a neutral "
        "value too.";
  }

  void stray(std::uint32_t at) {
    const Event& event = trace_.events[at];
    Finding& finding = note(Hazard::Kind::stray, {true, site(at).variable, event.value}).hazard.finding;
    const bool reads = site(at).kind == Site::Kind::read || site(at).kind == Site::Kind::atomic_read;
    if (!finding.message.empty() && (reads || finding.kind == kinds::out_of_bounds)) return;
    finding.tensor = shared_name(site(at).variable);
    finding.kind = reads ? kinds::out_of_bounds_read : kinds::out_of_bounds;
    finding.message =
        phrase("{}, with the index {} into a length of {}", deed(at, "outside shared " + finding.tensor),
               static_cast<std::int32_t>(event.value), event.offset);
    finding.hint = "Size the array for the whole work group, or test the index first.";
  }

  Hazard unseen(std::string message, std::string hint) const {
    return {Hazard::Kind::unseen,
            &step_,
            0,
            false,
            {.kind = kinds::unsearched,
             .message = std::move(message),
             .hint = std::move(hint),
             .stage = step_.name}};
  }

  const Program& program_;
  const Step& step_;
  const Dispatch& dispatch_;
  const Module& module_;
  Trace trace_;
  std::map<Id, std::size_t> tensors_;
  std::map<std::tuple<Hazard::Kind, bool, std::uint32_t>, Found> found_;
};

}  // namespace

std::vector<Hazard> find_hazards(const Program& program, IsolatedRun& isolated) {
  std::vector<Hazard> hazards;
  isolated.run(std::nullopt, [&](Machine& machine, const Step& step) {
    if (std::holds_alternative<Clear>(step.action)) return machine.run(step);
    Describer(program, step, machine.trace(step)).add_to(hazards);
  });
  return hazards;
}

}  // namespace gradgate::shader
