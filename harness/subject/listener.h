// Word from deep inside a check to whoever started it, before the check returns.
#pragma once

#include <functional>
#include <utility>

namespace gradgate {

/// While it lives, it hears what this thread announces. The innermost one alone hears.
template <class News>
class Listener {
 public:
  explicit Listener(std::function<void(const News&)> hear)
      : hear_(std::move(hear)), outer_(std::exchange(innermost(), this)) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { innermost() = outer_; }

  static void announce(const News& news) {
    if (innermost() != nullptr) innermost()->hear_(news);
  }

 private:
  static Listener*& innermost() {
    static thread_local Listener* listener = nullptr;
    return listener;
  }

  std::function<void(const News&)> hear_;
  Listener* outer_;
};

}  // namespace gradgate
