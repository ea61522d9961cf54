#pragma once

#include <string>

#include <gnomon/core/libm.hpp>
#include <gnomon/core/shape.hpp>
#include <gnomon/core/types.hpp>

namespace gnomon {
namespace detail {

/// What an IndexError says about the indices that an operator reads.
struct IndexSite {
  Call call;
  /// Null for a value that should have been finite.
  const char* noun = "index";
  int rank = 1;
  index_t shape[kMaxRank] = {};
  const char* rule = "a whole number";
  /// Throws in place of the IndexError, for a fault of another kind.
  void (*raise)(const IndexSite& site, index_t position) = nullptr;
};

template <int N>
IndexSite index_site(const Call& call, const char* noun, const Shape<N>& shape) {
  IndexSite site{call, noun, N};
  for (int axis = 0; axis < N; ++axis) site.shape[axis] = shape[axis];
  return site;
}

/// What GNOMON_CHECK_FINITE throws.
struct GNOMON_DETAIL_SHARED NotFinite : Error {
  using Error::Error;
};

template <class T>
GNOMON_DETAIL_INLINE bool is_past_indices([[maybe_unused]] T value) {
  if constexpr (std::is_same_v<T, std::uint64_t>) return static_cast<index_t>(value) < 0;
  return false;
}

/// The first bad index since the last report. For the GPU it lies in mapped host memory.
struct IndexFault {
  unsigned ready = 0;
  IndexSite site;
  bool is_real = false;
  double real = 0;
  index_t whole = 0;
  index_t position = 0;
  index_t low = 0;
  index_t end = 0;

  bool is_ready() const { return __atomic_load_n(&ready, __ATOMIC_ACQUIRE) != 0; }

  [[noreturn]] void raise() const;
};

/// Where kernels record a bad index. The thread that wins `claim` writes the record.
struct FaultSlot {
  unsigned* claim = nullptr;
  IndexFault* record = nullptr;
};

template <class T>
GNOMON_DETAIL_COLD void record_fault(FaultSlot slot, const IndexSite& site, T value,
                                     index_t position, index_t low, index_t end) {
#if defined(__CUDA_ARCH__)
  if (atomicExch(slot.claim, 1U) != 0) return;
#else
  if (__atomic_exchange_n(slot.claim, 1U, __ATOMIC_ACQ_REL) != 0) return;
#endif
  IndexFault& fault = *slot.record;
  // By bytes: every kernel that calls this would otherwise set aside registers for the whole site.
  GNOMON_DETAIL_NO_UNROLL
  for (std::size_t byte = 0; byte < sizeof site; ++byte) {
    reinterpret_cast<char*>(&fault.site)[byte] = reinterpret_cast<const char*>(&site)[byte];
  }
  fault.is_real = kFloating<T> || is_past_indices(value);
  fault.real = static_cast<double>(value);
  if constexpr (!kFloating<T>) fault.whole = static_cast<index_t>(value);
  fault.position = position;
  fault.low = low;
  fault.end = end;
#if defined(__CUDA_ARCH__)
  __threadfence_system();
  *static_cast<volatile unsigned*>(&fault.ready) = 1;
#else
  __atomic_store_n(&fault.ready, 1U, __ATOMIC_RELEASE);
#endif
}

/// Converts a label, length or index. False if it is fractional, NaN or beyond 2^62.
template <class T>
GNOMON_DETAIL_INLINE bool to_whole(T value, index_t& whole) {
  if constexpr (kFloating<T>) {
    const bool fits = libm::is_within(value, static_cast<T>(0x1p62));
    whole = fits ? static_cast<index_t>(value) : 0;
    return fits && static_cast<T>(whole) == value;
  } else {
    whole = static_cast<index_t>(value);
    return !is_past_indices(value);
  }
}

/// The CPU's slot belongs to the thread that launches.
struct HostFaults {
  unsigned claim = 0;
  IndexFault record;

  GNOMON_DETAIL_SHARED static HostFaults& of_this_thread() {
    static thread_local HostFaults faults;
    return faults;
  }

  FaultSlot slot() { return {&claim, &record}; }

  void report() {
    if (claim == 0) return;
    claim = 0;
    record.ready = 0;
    record.raise();
  }
};

}  // namespace detail

/// Checks indices inside a user's kernel. Get one from `Stream::index_check`, and pass it by value.
class IndexCheck {
 public:
  /// Whether `value` is a whole number in [0, extent). If not, records an IndexError that names
  /// `position`.
  template <class T>
  GNOMON_DETAIL_INLINE bool operator()(T value, index_t extent, index_t position) const {
    const compute_t<T> widened = value;
    index_t whole = 0;
    if (detail::to_whole(widened, whole) && whole >= 0 && whole < extent) return true;
    detail::record_fault(slot_, site_, widened, position, 0, extent);
    return false;
  }

 private:
  template <class xpu>
  friend class Stream;

  IndexCheck(detail::FaultSlot slot, const detail::Call& call) : slot_(slot), site_{call} {}

  detail::FaultSlot slot_;
  detail::IndexSite site_;
};

}  // namespace gnomon

#if !defined(GNOMON_COMPILED)
namespace gnomon::detail {

__attribute__((cold)) GNOMON_DETAIL_ENTRY void IndexFault::raise() const {
  if (site.raise != nullptr) site.raise(site, position);
  index_t coordinates[kMaxRank] = {};
  index_t rest = position;
  for (int axis = site.rank - 1; axis > 0; --axis) {
    coordinates[axis] = rest % site.shape[axis];
    rest /= site.shape[axis];
  }
  coordinates[0] = rest;
  if (site.noun == nullptr) {
    site.call.fail<NotFinite>("stored ", real, " at ", NumberList{coordinates, site.rank},
                              " of shape ", NumberList{site.shape, site.rank},
                              ", and GNOMON_CHECK_FINITE is set");
  }
  site.call.fail<IndexError>(site.noun, " ", is_real ? TextPart(real) : TextPart(whole), " at ",
                             NumberList{coordinates, site.rank}, " is not ", site.rule, " in [",
                             low, ", ", end, ")");
}

}  // namespace gnomon::detail
#endif
