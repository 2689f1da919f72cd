#include "svm/tasks.hpp"

#include <algorithm>
#include <functional>

namespace widemargin {

std::vector<Task> tasks_largest_first(Members members, std::size_t weightings) {
  std::vector<Task> tasks;
  for (std::size_t w = 0; w < weightings; ++w) {
    if (members.size() == 1) tasks.push_back({w, 0, 0, members[0].size()});
    for (std::size_t first = 0; first < members.size(); ++first) {
      for (std::size_t second = first + 1; second < members.size(); ++second) {
        tasks.push_back({w, first, second, members[first].size() + members[second].size()});
      }
    }
  }
  std::ranges::stable_sort(tasks, std::greater(), &Task::rows);
  return tasks;
}

std::vector<Task> take_trials(std::vector<Task>& tasks, Members members, std::size_t most_rows) {
  constexpr std::size_t kMostTrials = 4;
  constexpr std::size_t kTasksPerTrial = 12;
  const std::vector<Index> in_doubt = indices_where(tasks.size(), [&](std::size_t t) {
    const std::size_t larger =
        std::max(members[tasks[t].first].size(), members[tasks[t].second].size());
    return larger > kSmallClass && larger <= most_rows;
  });
  const std::size_t count = std::min(kMostTrials, divide_up(in_doubt.size(), kTasksPerTrial));
  std::vector<Task> trials(count);
  for (std::size_t i = count; i-- > 0;) {
    const auto trial = tasks.begin() + in_doubt[(2 * i + 1) * in_doubt.size() / (2 * count)];
    trials[i] = *trial;
    tasks.erase(trial);
  }
  return trials;
}

}  // namespace widemargin
