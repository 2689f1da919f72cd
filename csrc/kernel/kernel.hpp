#pragma once

#include <cstdint>

namespace widemargin {

enum class KernelType : std::uint8_t {
  linear,     // x·y
  poly,       // (γ x·y + coef0)^degree
  rbf,        // exp(−γ ‖x − y‖²)
  laplacian,  // exp(−γ ‖x − y‖₁)
  sigmoid,    // tanh(γ x·y + coef0)
};

struct Kernel {
  KernelType type = KernelType::rbf;
  double gamma = 1;
  int degree = 3;
  double coef0 = 0;

  bool uses_distance() const { return type == KernelType::rbf || type == KernelType::laplacian; }
};

}  // namespace widemargin
