#pragma once

#include "svm/training.hpp"

namespace widemargin {

// Settles a kernel that could be held whole, in the way that suits this job.
void settle_kernel(TrainingKernel& kernel, const TrainingJob& job, const SolverOptions& options,
                   Workers& workers);

}  // namespace widemargin
