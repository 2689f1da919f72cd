#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <unordered_map>

#include "base/index.hpp"

namespace widemargin {

// Assigns keys to a number of slots, evicting the least recently used key when they run out. It
// knows nothing of what the slots hold.
class Lru {
 public:
  explicit Lru(std::size_t capacity) : capacity_(capacity) {}

  std::size_t capacity() const { return capacity_; }
  // The slots below this are in use.
  std::size_t size() const { return entries_.size(); }
  void enlarge(std::size_t capacity) { capacity_ = capacity; }

  // The key's slot, if it has one. Finding a key counts as using it.
  std::optional<std::size_t> find(Index key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return std::nullopt;
    recent_first_.splice(recent_first_.begin(), recent_first_, found->second);
    return found->second->slot;
  }

  // Gives a slot to a key that has none.
  std::size_t insert(Index key) {
    std::size_t slot = size();
    if (slot == capacity_) {
      slot = recent_first_.back().slot;
      entries_.erase(recent_first_.back().key);
      recent_first_.pop_back();
    }
    recent_first_.push_front({key, slot});
    entries_.emplace(key, recent_first_.begin());
    return slot;
  }

  // Makes the keys that fail the test the first to be evicted, and returns how many pass.
  template <class Test>
  std::size_t favour(Test&& test) {
    std::list<Entry> others;
    for (auto next = recent_first_.begin(); next != recent_first_.end();) {
      const auto entry = next++;
      if (!test(entry->key)) others.splice(others.end(), recent_first_, entry);
    }
    const std::size_t favoured = recent_first_.size();
    recent_first_.splice(recent_first_.end(), others);
    return favoured;
  }

  // Calls visit(key, slot) for every key, which does not count as using it.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const Entry& entry : recent_first_) visit(entry.key, entry.slot);
  }

 private:
  struct Entry {
    Index key;
    std::size_t slot;
  };

  std::size_t capacity_;
  std::list<Entry> recent_first_;
  std::unordered_map<Index, std::list<Entry>::iterator> entries_;
};

}  // namespace widemargin
