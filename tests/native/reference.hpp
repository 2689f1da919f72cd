// Random problems, and plain float64 arithmetic to judge the core's answers by.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "kernel/kernel.hpp"
#include "svm/formulation.hpp"

namespace widemargin::reference {

// Rows held both dense and as CSR, with overlapping classes or a noisy target. Every tenth row
// repeats the one before it.
struct Data {
  std::size_t height, width, classes;
  std::vector<double> dense, stored, y, weights;
  std::vector<Index> columns;
  std::vector<std::int64_t> offsets{0};

  Data(std::size_t height, std::size_t width, std::size_t classes, double density = 1,
       bool is_binary = false)
      : height(height), width(width), classes(classes), dense(height * width) {
    std::mt19937 generator(height + width);
    const auto uniform = [&] { return static_cast<double>(generator()) / 0x1p32; };
    const double scale = 3 / std::sqrt(density * static_cast<double>(width));
    for (std::size_t i = 0; i < height; ++i) {
      double signal = uniform();
      for (std::size_t k = 0; k < width; ++k) {
        double& x = dense[i * width + k];
        if (i % 10 == 9) {
          x = row(i - 1)[k];
        } else if (uniform() < density) {
          x = is_binary ? 1 : scale * (uniform() - 0.5);
        }
        signal += is_binary && k % 2 == 0 ? -x : x;
        if (x == 0) continue;
        stored.push_back(x);
        columns.push_back(static_cast<Index>(k));
      }
      offsets.push_back(std::ssize(stored));
      const double unit = (1 + std::tanh(signal - 0.5)) / 2;
      y.push_back(classes > 0 ? std::floor(unit * static_cast<double>(classes)) : signal);
      weights.push_back(0.5 + uniform());
    }
  }

  std::span<const double> row(std::size_t i) const { return {&dense[i * width], width}; }

  Matrix matrix() const {
    if (2 * stored.size() > dense.size()) {
      return {dense.data(), false, nullptr, nullptr, height, width};
    }
    return {stored.data(), false, columns.data(), offsets.data(), height, width};
  }
};

inline double kernel_value(const Kernel& kernel, std::span<const double> a,
                           std::span<const double> b) {
  double sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    const double apart = std::abs(a[k] - b[k]);
    sum += kernel.type == KernelType::rbf         ? apart * apart
           : kernel.type == KernelType::laplacian ? apart
                                                  : a[k] * b[k];
  }
  switch (kernel.type) {
    case KernelType::linear:
      return sum;
    case KernelType::poly:
      return std::pow(kernel.gamma * sum + kernel.coef0, kernel.degree);
    case KernelType::sigmoid:
      return std::tanh(kernel.gamma * sum + kernel.coef0);
    default:
      return std::exp(-kernel.gamma * sum);
  }
}

// How far a row is from the KKT conditions, in units of f. Its coefficient lies in [low, high], and
// its residual is its target less f.
inline double violation(double coefficient, double low, double high, double residual,
                        double epsilon) {
  const double slack = 1e-9 * (high - low);
  if (coefficient < low - slack || coefficient > high + slack || std::isnan(residual)) {
    return kInfinity;
  }
  const double rise = residual - (coefficient >= -slack ? epsilon : -epsilon);
  const double fall = residual - (coefficient > slack ? epsilon : -epsilon);
  return std::max(coefficient < high - slack ? rise : 0, coefficient > low + slack ? -fall : 0);
}

}  // namespace widemargin::reference
