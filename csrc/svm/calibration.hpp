#pragma once

#include <span>
#include <vector>

#include "base/index.hpp"
#include "base/workers.hpp"

namespace widemargin {

// Platt's P(first class | f) = 1 / (1 + exp(a f + b)), f being positive for that class.
struct Sigmoid {
  double a = 0;
  double b = 0;
};

struct HeldOut {
  std::span<const double> values;  // as in TrainedModel
  Indices labels;
  std::span<const double> weights;  // a row of weight zero has no part
  std::span<const double> doubts;   // how far each class's targets keep from 0 and 1
};

// For each pair of classes, the sigmoid with a ≤ 0 of the least weighted cross-entropy.
std::vector<Sigmoid> fit_sigmoids(const HeldOut& held_out, Workers& workers);

}  // namespace widemargin
