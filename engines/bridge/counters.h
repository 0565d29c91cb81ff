// The recording side of bridge.h's counters.
#pragma once

#include <cstdint>
#include <string>

#include "engines/bridge/bridge.h"

namespace gradgate::bridge {

/// While it lives, this thread's transfers are counted in `account`.
class TransferAccount {
 public:
  explicit TransferAccount(Transfers Counters::* account);
  TransferAccount(const TransferAccount&) = delete;
  TransferAccount& operator=(const TransferAccount&) = delete;
  ~TransferAccount();

 private:
  Transfers Counters::* before_;
};

void count_allocation(std::int64_t bytes);
void count_upload(std::int64_t elements, std::int64_t bytes);
void count_download(std::int64_t elements, std::int64_t bytes);
void count_fallback(const std::string& name);

}  // namespace gradgate::bridge
