#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace widemargin {

// The threads of one call, and its cancellation. They start once there is enough work and end with
// the call, so nothing is left running across a fork. Loops may nest: a thread with no task of its
// own helps the inner loops of the others.
class Workers {
 public:
  // `poll` runs every few tens of milliseconds on the constructing thread; it cancels by throwing.
  explicit Workers(int threads, std::function<void()> poll = {});
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  std::size_t threads() const { return threads_; }

  // Runs task(0) … task(count − 1), which may start loops of their own. `nanoseconds` is a rough
  // total, used only to keep small jobs on this thread.
  void for_tasks(std::size_t count, double nanoseconds,
                 const std::function<void(std::size_t)>& task);

  // Covers [0, size) with calls body(begin, end), `begin` being a multiple of `grain`. The split
  // depends on the thread count, so results must not depend on it. `body` starts no loops.
  void for_ranges(std::size_t size, std::size_t grain, double nanoseconds_each,
                  const std::function<void(std::size_t, std::size_t)>& body);

  // Over all finished calls: the time that helpers spent in loops, less the time that any thread
  // waited inside one. Added to the calls' own duration, it gives all the time spent working.
  static double seconds_gained();

  // Throws if the call was cancelled or another thread failed.
  void checkpoint();

 private:
  struct Loop;
  using Clock = std::chrono::steady_clock;

  bool worth_sharing(double nanoseconds);
  void run(Loop& loop, bool share);
  void drain(Loop& loop);
  bool help(int deeper_than);
  void poll_if_due();
  void record_failure();

  std::size_t threads_;
  std::function<void()> poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  double unshared_nanoseconds_ = 0;
  bool started_ = false;
  std::vector<std::thread> helpers_;

  std::mutex mutex_;  // guards open_loops_ and failure_
  std::vector<Loop*> open_loops_;
  std::exception_ptr failure_;
  std::atomic<int> unclaimed_loops_{0};
  std::atomic<Clock::rep> gained_{0};
  std::atomic<bool> failed_{false};
  std::atomic<bool> closing_{false};
};

}  // namespace widemargin
