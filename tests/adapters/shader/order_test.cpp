// Traces in orders that a GPU may give, and a CPU driver does not.
#include <boost/test/unit_test.hpp>
#include <vector>

#include "adapters/shader/run/races.h"

namespace gradgate::shader {
namespace {

enum : std::uint8_t { reads, writes, reads_shared, writes_shared, signals, waits };

struct Found {
  int races = 0;
  int unwritten = 0;
};

Found search_in(const std::vector<Event>& events) {
  using enum Site::Kind;
  const std::vector<Site> sites{
      {read, Site::Space::buffer, 1, {{0, 4}}},   {write, Site::Space::buffer, 1, {{0, 4}}},
      {read, Site::Space::shared, 2, {{0, 4}}},   {write, Site::Space::shared, 2, {{0, 4}}},
      {atomic, Site::Space::buffer, 3, {{0, 4}}}, {acquired}};
  Found found;
  search({events, sites,
          [](const Site& site, std::uint32_t offset) {
            return Place{site.space == Site::Space::shared, site.variable, offset};
          },
          [&](const Place&, std::uint32_t, std::uint32_t) { ++found.races; },
          [&](const Place&, std::uint32_t) { ++found.unwritten; }});
  return found;
}

Event event(std::uint32_t site, std::uint32_t group, std::uint32_t invocation, std::uint32_t epoch) {
  return {site, group, invocation, epoch, 0, 0};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(the_order_of_a_trace)

BOOST_AUTO_TEST_CASE(is_not_taken_for_time_across_a_barrier) {
  const Found late = search_in({event(reads_shared, 0, 1, 1), event(writes_shared, 0, 0, 0)});
  BOOST_TEST(late.races + late.unwritten == 0);
  BOOST_TEST(search_in({event(writes_shared, 0, 0, 1), event(reads_shared, 0, 1, 0)}).unwritten == 1);
}

BOOST_AUTO_TEST_CASE(is_not_taken_for_time_between_work_groups) {
  const auto races = [](std::uint32_t epoch_of_signal) {
    return search_in({event(signals, 0, 0, epoch_of_signal), event(signals, 1, 0, 0), event(waits, 1, 0, 0),
                      event(reads, 1, 0, 0), event(writes, 0, 5, 0)})
        .races;
  };
  BOOST_TEST(races(1) == 0);
  BOOST_TEST(races(0) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradgate::shader
