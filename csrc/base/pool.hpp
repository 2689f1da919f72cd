#pragma once

#include <mutex>
#include <utility>
#include <vector>

namespace widemargin {

// Passes buffers from one use to the next, so that their pages are faulted in only once.
template <class Buffers>
class Pool {
 public:
  template <class Use>
  void lend(Use&& use) {
    Buffers buffers;
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      buffers = std::move(idle_.back());
      idle_.pop_back();
    }
    use(buffers);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(buffers));
  }

 private:
  std::mutex mutex_;
  std::vector<Buffers> idle_;
};

}  // namespace widemargin
