#pragma once

#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include "base/buffer.hpp"

namespace widemargin {

// A solver's large buffers.
struct Workspace {
  Buffer<std::byte> cache;
  Buffer<std::byte> block;
};

// Passes workspaces from one task to the next, so that their pages are faulted in only once.
class WorkspacePool {
 public:
  template <class Use>
  void lend(Use&& use) {
    Workspace workspace;
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      workspace = std::move(idle_.back());
      idle_.pop_back();
    }
    use(workspace);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(workspace));
  }

 private:
  std::mutex mutex_;
  std::vector<Workspace> idle_;
};

}  // namespace widemargin
