#pragma once

#include <memory>
#include <optional>

#include "binding/arrays.hpp"
#include "kernel/training_kernel.hpp"

namespace widemargin::binding {

// A training kernel with the Python data that it refers to.
struct HeldKernel {
  std::optional<HeldMatrix> data;
  std::unique_ptr<TrainingKernel> kernel;

  int usable_threads(int wanted) const {
    if (kernel->is_serial()) return 1;
    return data ? affordable_threads(data->view(), wanted) : wanted;
  }
};

}  // namespace widemargin::binding
