#include "base/workers.hpp"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>

#include "base/index.hpp"

namespace widemargin {
namespace {

constexpr double kStartNanoseconds = 3e5;  // a few times what starting a thread costs
constexpr double kShareNanoseconds = 1e4;  // a few times what handing over a range costs
constexpr double kLongestRange = 2e6;      // in nanoseconds; keeps cancellation prompt
constexpr double kShortestRange = 2e3;
constexpr auto kPollInterval = std::chrono::milliseconds(30);
constexpr int kInnermost = std::numeric_limits<int>::max();

thread_local int current_depth = 0;
std::atomic<std::chrono::steady_clock::rep> total_gained{0};

// Unwinds the helpers once the real failure has been recorded for the caller.
struct Cancelled {};

// Waits hot at first, since the next loop is usually microseconds away, then gives up the core.
class Backoff {
 public:
  void reset() { attempts_ = 0; }
  void wait() {
    if (++attempts_ > kYields) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    } else {
      std::this_thread::yield();
    }
  }

 private:
  static constexpr std::size_t kYields = 10000;  // a few milliseconds
  std::size_t attempts_ = 0;
};

}  // namespace

struct Workers::Loop {
  const std::function<void(std::size_t)>& body;
  std::size_t count;
  int depth;
  std::atomic<std::size_t> next{0};
  std::atomic<int> guests{0};
};

Workers::Workers(int threads, std::function<void()> poll)
    : threads_(std::max(threads, 1)), poll_(std::move(poll)) {}

Workers::~Workers() {
  closing_ = true;
  for (std::thread& helper : helpers_) helper.join();
  total_gained += gained_;
}

double Workers::seconds_gained() {
  return std::chrono::duration<double>(Clock::duration(total_gained)).count();
}

void Workers::for_tasks(std::size_t count, double nanoseconds,
                        const std::function<void(std::size_t)>& task) {
  Loop loop{task, count, current_depth + 1};
  run(loop, count > 1 && worth_sharing(nanoseconds));
}

void Workers::for_ranges(std::size_t size, std::size_t grain, double nanoseconds_each,
                         const std::function<void(std::size_t, std::size_t)>& body) {
  if (size == 0) return;
  const double total = static_cast<double>(size) * nanoseconds_each;
  const bool share = size > grain && worth_sharing(total);
  // Shared ranges taper off, so that the threads finish together.
  const auto items_in = [&](double nanoseconds) {
    return static_cast<std::size_t>(
               std::min(nanoseconds / nanoseconds_each, static_cast<double>(size))) +
           1;
  };
  const std::size_t longest = items_in(kLongestRange);
  const std::size_t shortest = share ? items_in(kShortestRange) : longest;
  std::vector<std::size_t> bounds{0};
  while (bounds.back() < size) {
    const std::size_t length =
        std::clamp((size - bounds.back()) / (2 * threads_), shortest, longest);
    bounds.push_back(std::min(size, bounds.back() + round_up(length, grain)));
  }
  const std::function<void(std::size_t)> range = [&](std::size_t i) {
    body(bounds[i], bounds[i + 1]);
  };
  Loop loop{range, bounds.size() - 1, kInnermost};
  run(loop, share);
}

bool Workers::worth_sharing(double nanoseconds) {
  if (threads_ == 1 || nanoseconds < kShareNanoseconds) return false;
  if (started_) return true;
  unshared_nanoseconds_ += nanoseconds;
  if (unshared_nanoseconds_ < kStartNanoseconds) return false;
  started_ = true;
  try {
    while (helpers_.size() + 1 < threads_) {
      helpers_.emplace_back([this] {
        for (Backoff idle; !closing_;) help(0) ? idle.reset() : idle.wait();
      });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  return true;
}

void Workers::run(Loop& loop, bool share) {
  if (!share) {
    for (std::size_t i = 0; i < loop.count; ++i) {
      checkpoint();
      loop.body(i);
    }
    return;
  }
  {
    const std::scoped_lock lock(mutex_);
    open_loops_.push_back(&loop);
    ++unclaimed_loops_;
  }
  drain(loop);
  {
    const std::scoped_lock lock(mutex_);
    std::erase(open_loops_, &loop);
  }
  const Clock::time_point drained = Clock::now();
  for (Backoff idle; loop.guests > 0;) {
    poll_if_due();
    (loop.depth != kInnermost && help(loop.depth)) ? idle.reset() : idle.wait();
  }
  gained_ -= (Clock::now() - drained).count();
  checkpoint();
}

void Workers::drain(Loop& loop) {
  const int outer_depth = std::exchange(current_depth, loop.depth);
  for (std::size_t i = loop.next++; i < loop.count; i = loop.next++) {
    if (i + 1 == loop.count) --unclaimed_loops_;
    poll_if_due();
    if (failed_) continue;
    try {
      loop.body(i);
    } catch (...) {
      record_failure();
    }
  }
  current_depth = outer_depth;
}

// Joins the oldest loop that has work left and lies deeper than the one this thread waits for.
bool Workers::help(int deeper_than) {
  if (unclaimed_loops_ == 0) return false;
  Loop* loop = nullptr;
  {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return true;
    const auto found = std::ranges::find_if(open_loops_, [&](const Loop* open) {
      return open->depth > deeper_than && open->next < open->count;
    });
    if (found == open_loops_.end()) return false;
    loop = *found;
    ++loop->guests;
  }
  const Clock::time_point joined = Clock::now();
  drain(*loop);
  --loop->guests;
  gained_ += (Clock::now() - joined).count();
  return true;
}

void Workers::poll_if_due() {
  if (!poll_ || failed_ || std::this_thread::get_id() != caller_) return;
  if (Clock::now() - last_poll_ < kPollInterval) return;
  try {
    poll_();
  } catch (...) {
    record_failure();
  }
  last_poll_ = Clock::now();
}

void Workers::record_failure() {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  failed_ = true;
}

void Workers::checkpoint() {
  poll_if_due();
  if (!failed_) return;
  if (std::this_thread::get_id() == caller_) std::rethrow_exception(failure_);
  throw Cancelled{};  // NOLINT(bugprone-std-exception-baseclass): it never leaves this class
}

}  // namespace widemargin
