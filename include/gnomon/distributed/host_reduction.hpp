#pragma once

#include <gnomon/core/types.hpp>
#include <gnomon/distributed/mpi_world.hpp>

namespace gnomon {

/// How `all_reduce` joins the ranks' elements.
enum class ReduceOp { sum, mean, max, min };

namespace detail {

template <class T>
MPI_Datatype mpi_type_of() {
  if (std::is_same_v<T, float>) return MPI_FLOAT;
  if (std::is_same_v<T, double>) return MPI_DOUBLE;
  if (kUnsignedLane<T>) return sizeof(T) == 4 ? MPI_UINT32_T : MPI_UINT64_T;
  return std::is_same_v<T, std::int32_t> ? MPI_INT32_T : MPI_INT64_T;
}

/// MPI's own maximum keeps or drops a NaN by the order of its operands, so ranks could differ.
template <class T, bool kIsMax>
void keep_extremes(void* given, void* kept, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) {
    const T value = static_cast<const T*>(given)[i];
    T& best = static_cast<T*>(kept)[i];
    const bool wins_tie = value == best && (bits_as<SignedOfSize<sizeof(T)>>(value) >= 0) == kIsMax;
    const bool wins = wins_tie || (kIsMax ? value > best : value < best);
    if (is_nan(value) || (wins && !is_nan(best))) best = value;
  }
}

template <class T>
MPI_Op mpi_op_of(ReduceOp op, const Call& call) {
  if (op == ReduceOp::sum || op == ReduceOp::mean) return MPI_SUM;
  if constexpr (kFloating<T>) {
    const auto make = [&](MPI_User_function* function) {
      MPI_Op made = MPI_OP_NULL;
      check_mpi(MPI_Op_create(function, 1, &made), "MPI_Op_create", call);
      return made;
    };
    static const MPI_Op maximum = make(keep_extremes<T, true>);
    static const MPI_Op minimum = make(keep_extremes<T, false>);
    return op == ReduceOp::max ? maximum : minimum;
  } else {
    return op == ReduceOp::max ? MPI_MAX : MPI_MIN;
  }
}

/// Reduces packed elements in host memory. Those below 4 bytes travel widened.
struct HostReduction {
  /// For each element, at `wide`.
  index_t scratch_bytes = 0;
  void (*run)(const MpiWorld& world, void* data, void* wide, index_t count, ReduceOp op,
              const Call& call) = nullptr;
};

template <class T>
void reduce_on_host(const MpiWorld& world, void* data, void* wide, index_t count, ReduceOp op,
                    const Call& call) {
  using Wide = NumericLane<T>;
  constexpr bool kWidens = !std::is_same_v<T, Wide>;
  T* const elements = static_cast<T*>(data);
  Wide* const values = static_cast<Wide*>(kWidens ? wide : data);
  if constexpr (kWidens) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8_t is a number here
    for (index_t i = 0; i < count; ++i) values[i] = static_cast<Wide>(elements[i]);
  }
  world.all_reduce(values, count, mpi_type_of<Wide>(), mpi_op_of<Wide>(op, call), call);
  if (op == ReduceOp::mean) {
    for (index_t i = 0; i < count; ++i) values[i] /= static_cast<Wide>(world.size());
  }
  if constexpr (kWidens) {
    for (index_t i = 0; i < count; ++i) elements[i] = static_cast<T>(values[i]);
  }
}

template <class T>
inline constexpr HostReduction kHostReduction{
    std::is_same_v<T, NumericLane<T>> ? 0 : kSizeOf<NumericLane<T>>, reduce_on_host<T>};

}  // namespace detail
}  // namespace gnomon
