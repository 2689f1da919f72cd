#pragma once

#include "base/matrix.hpp"
#include "base/pool.hpp"
#include "kernel/encoding.hpp"
#include "kernel/gram.hpp"
#include "kernel/panel.hpp"
#include "kernel/points.hpp"

namespace widemargin {

// Computes kernel values from feature rows: the smaller side is packed into panels, and the other
// streams past them. Several threads may use it at once.
template <class T>
class FeatureGram : public Gram<T> {
 public:
  FeatureGram(const Matrix& data, const Encoding& encoding, Workers& workers);

  void block(Indices rows, Indices columns, T* const* out, Workers& workers) override;
  void square(Indices rows, T* out, std::size_t stride, Workers& workers) override;
  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override;
  const typename Gram<T>::Traits& traits() const override { return traits_; }

  double largest_norm() const { return largest_norm_; }
  // The encoded rows if they are kept and not centred, else the caller's.
  Matrix stored_rows() const {
    return keeps_points_ && encoding_.centre<T>().empty() ? points_.matrix() : data_;
  }

 protected:
  typename Gram<T>::Traits& editable_traits() { return traits_; }

 private:
  // Valid until this thread's next call.
  simd::Rows<T> encoded(Indices rows) const;

  // Calls use(panel, its first index in `packed`, rows, their first index in `streamed`) for every
  // panel and pass of rows, each row meeting the panels in order.
  template <class Use>
  void sweep(Indices packed, const double* weights, Indices streamed, Workers& workers, Use&& use);
  template <class Use>
  void sweep(std::vector<Panel<T>>& panels, Indices packed, const double* weights, Indices streamed,
             Workers& workers, Use&& use) const;

  Matrix data_;
  const Encoding& encoding_;
  simd::Formula<T> formula_;
  bool keeps_points_;
  Points<T> points_;
  Pool<std::vector<Panel<T>>> panels_;
  double largest_norm_ = 0;
  typename Gram<T>::Traits traits_;
};

}  // namespace widemargin
