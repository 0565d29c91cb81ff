#include "engines/bridge/counters.h"

#include <mutex>
#include <utility>

#include "engines/bridge/backend.h"

namespace gradgate::bridge {
namespace {

std::mutex mutex;
Counters totals;
std::map<std::string, std::int64_t> untaken_fallbacks;
thread_local Transfers Counters::* open_account = nullptr;

Transfers& account_for(std::int64_t elements) {
  if (open_account) return totals.*open_account;
  return elements == 1 ? totals.scalars : totals.tensors;
}

}  // namespace

TransferAccount::TransferAccount(Transfers Counters::* account)
    : before_(std::exchange(open_account, account)) {}
TransferAccount::~TransferAccount() { open_account = before_; }

void count_allocation(std::int64_t bytes) {
  const std::scoped_lock lock(mutex);
  totals.allocated_bytes += bytes;
}

void count_upload(std::int64_t elements, std::int64_t bytes) {
  const std::scoped_lock lock(mutex);
  Transfers& account = account_for(elements);
  ++account.uploads;
  account.uploaded_bytes += bytes;
}

void count_download(std::int64_t elements, std::int64_t bytes) {
  const std::scoped_lock lock(mutex);
  Transfers& account = account_for(elements);
  ++account.downloads;
  account.downloaded_bytes += bytes;
}

void count_fallback(const std::string& name) {
  const std::scoped_lock lock(mutex);
  ++totals.fallbacks[name];
  ++untaken_fallbacks[name];
}

Counters counters() {
  const std::scoped_lock lock(mutex);
  Counters reading = totals;
  for (c10::DeviceIndex index = 0; index < device_count; ++index) {
    const engines::CacheCounts counts = engine_of({c10::DeviceType::PrivateUse1, index}).cache_counts();
    reading.cache_hits += counts.hits;
    reading.cache_misses += counts.misses;
  }
  return reading;
}

std::map<std::string, std::int64_t> take_fallbacks() {
  const std::scoped_lock lock(mutex);
  return std::exchange(untaken_fallbacks, {});
}

}  // namespace gradgate::bridge
