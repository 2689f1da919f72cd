#pragma once

#include <cstddef>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace widemargin {

// Uninitialised storage that starts on a cache line. Pages cost nothing until they are written.
template <class T>
class Buffer {
 public:
  // Makes room for `size` elements. Growing discards the contents.
  T* reserve(std::size_t size) {
    if (size > capacity_) {
      storage_.reset();
      capacity_ = 0;
      const std::size_t bytes = size * sizeof(T);
      const std::size_t alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
      std::size_t space = bytes + alignment;
      storage_.reset(::operator new(space));
      void* start = storage_.get();
      data_ = static_cast<T*>(std::align(alignment, bytes, start, space));
      capacity_ = size;
#ifdef __SANITIZE_ADDRESS__
      // The room left for alignment would hide an overrun of up to one vector.
      ASAN_POISON_MEMORY_REGION(storage_.get(), bytes + alignment);
      ASAN_UNPOISON_MEMORY_REGION(data_, bytes);
#endif
#ifdef __linux__
      // Faulting in small pages would cost more than computing their kernel values.
      if (alignment == kHugePage) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
    }
    return data_;
  }

  T* data() const { return data_; }
  T& operator[](std::size_t i) const { return data_[i]; }

 private:
  static constexpr std::size_t kCacheLine = 64;
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;
  struct Release {
    void operator()(void* storage) const { ::operator delete(storage); }
  };

  std::unique_ptr<void, Release> storage_;
  T* data_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace widemargin
