#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <numeric>
#include <optional>

namespace widemargin {

// Hands jobs that advance in stages to a few lanes, in order. The last jobs take turns, so that
// five on two lanes end after two and a half jobs' time rather than three.
class Turns {
 public:
  Turns(std::size_t jobs, std::size_t lanes) : waiting_(jobs), lanes_(lanes) {
    std::iota(waiting_.begin(), waiting_.end(), 0);
  }

  std::optional<std::size_t> next() {
    const std::scoped_lock lock(mutex_);
    if (waiting_.empty()) return std::nullopt;
    const std::size_t job = waiting_.front();
    waiting_.pop_front();
    return job;
  }

  // Between stages: takes the job back if it is another's turn, and returns whether it did.
  bool give_way(std::size_t job) {
    const std::scoped_lock lock(mutex_);
    if (waiting_.empty() || waiting_.size() >= lanes_) return false;
    waiting_.push_back(job);
    return true;
  }

 private:
  std::mutex mutex_;
  std::deque<std::size_t> waiting_;
  std::size_t lanes_;
};

}  // namespace widemargin
