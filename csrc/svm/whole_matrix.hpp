// Whether to compute a kernel's whole matrix ahead of the solver. None is begun unless there is
// time for it.
#pragma once

#include "svm/training.hpp"

namespace widemargin {

// Prepares the kernel in the way that suits this job, unless it is prepared already.
void prepare_for_job(TrainingKernel& kernel, const TrainingJob& job, const SolverOptions& options,
                     Workers& workers);

// The same ahead of many jobs, which may also share a table. Returns the cache's bytes that it
// took.
std::size_t prepare_for_many(TrainingKernel& kernel, const SolverOptions& options,
                             Workers& workers);

}  // namespace widemargin
