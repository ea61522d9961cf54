#pragma once

#include <gnomon/indexing/sort/rows.hpp>
#include <gnomon/launch/cub_workspace.hpp>

#if defined(__CUDACC__)
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

// <utmpx.h> defines a name that CUB uses.
#pragma push_macro("EMPTY")
#undef EMPTY
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#pragma pop_macro("EMPTY")

namespace gnomon::detail {

/// A block takes whole rows, and each element counts those that come before it. CUB would give
/// each row, however short, a block and a tile of thousands.
template <class T>
struct RankRowsInBlock : Polls<false> {
  static constexpr const char* name = "sort";
  static constexpr int max_threads = 256;
  static constexpr int kLongest = 512;
  using Key = typename SortRows<T>::Key;

  GNOMON_DETAIL_DEVICE static void Map(const SortRows<T>& job, int rows_of_block) {
    __shared__ Key keys[kLongest];
    const int length = static_cast<int>(job.length);
    const index_t first_row = index_t{blockIdx.x} * rows_of_block;
    const index_t first = first_row * length;
    const int count =
        static_cast<int>(lesser<index_t>(rows_of_block, job.rows - first_row)) * length;
    const int thread = static_cast<int>(threadIdx.x);
    for (int i = thread; i < count; i += max_threads) keys[i] = job.key_at(first + i);
    __syncthreads();
    GNOMON_DETAIL_NO_UNROLL
    for (int i = thread; i < count; i += max_threads) {
      const int position = i % length;
      const Key* const row = keys + (i - position);
      const Key own = row[position];
      int rank = 0;
      for (int other = 0; other < position; ++other) rank += row[other] <= own ? 1 : 0;
      for (int other = position + 1; other < length; ++other) rank += row[other] < own ? 1 : 0;
      job.store(first + (i - position), rank, own, position);
    }
  }
};

/// Wider keys are sorted word by word, the least significant first. So CUB's sorts, which are slow
/// to compile, are needed for one type of key only.
using SortWord = std::uint32_t;

/// A call into CUB. DeviceSegmentedSort is no choice: it waits for the device, which a Graph
/// cannot.
template <class Word>
struct WordSort {
  Word* words;
  SortPosition* positions;
  Word* sorted_words;
  SortPosition* sorted_positions;
  int rows;
  int length;
  int bits;
  /// The segmented sort gives each row one block, which leaves a card idle if they are few.
  bool row_by_row;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;

  struct RowStart {
    int length;

    __host__ __device__ int operator()(int row) const { return row * length; }
  };

  /// With no workspace, only sets `workspace_bytes`.
  void queue(cudaStream_t stream, const Call& call) {
    if (!row_by_row) {
      const auto starts =
          thrust::make_transform_iterator(thrust::make_counting_iterator(0), RowStart{length});
      return check_cuda(
          cub::DeviceSegmentedRadixSort::SortPairs(workspace, workspace_bytes, words, sorted_words,
                                                   positions, sorted_positions, rows * length, rows,
                                                   starts, starts + 1, 0, bits, stream),
          "cub::DeviceSegmentedRadixSort", call);
    }
    for (int row = 0; row < (workspace != nullptr ? rows : 1); ++row) {
      const int first = row * length;
      check_cuda(cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, words + first,
                                                 sorted_words + first, positions + first,
                                                 sorted_positions + first, length, 0, bits, stream),
                 "cub::DeviceRadixSort", call);
    }
  }

  static void issue(const LaunchRecord& launch) {
    WordSort sort = *static_cast<const WordSort*>(launch.arguments);
    sort.queue(launch.native, {"sort", launch.site.caller});
    CUDA_POST_KERNEL_CHECK(launch);
  }

  static const char* name() { return "sort"; }
};

/// Fills in CUB's input: for a later word, in the order that the earlier ones gave.
struct MakeSortWords {
  static constexpr const char* name = "sort";

  template <class T>
  GNOMON_DETAIL_DEVICE static void Map(index_t i, const SortRows<T>& job,
                                       const WordSort<SortWord>& sort, int word) {
    const SortPosition own = static_cast<unsigned>(i) % static_cast<unsigned>(sort.length);
    const SortPosition position = word == 0 ? own : sort.sorted_positions[i];
    sort.words[i] = static_cast<SortWord>(job.key_at(i - own + position) >> (32 * word));
    sort.positions[i] = position;
  }
};

struct StoreSorted {
  static constexpr const char* name = "sort";

  template <class T>
  GNOMON_DETAIL_DEVICE static void Map(index_t i, const SortRows<T>& job,
                                       const WordSort<SortWord>& sort) {
    const index_t rank = static_cast<unsigned>(i) % static_cast<unsigned>(sort.length);
    if constexpr (sizeof(T) <= sizeof(SortWord)) {
      job.store(i - rank, rank, sort.sorted_words[i], sort.sorted_positions[i]);
    } else {
      job.store(i - rank, rank, sort.sorted_positions[i]);
    }
  }
};

/// Takes the rows in groups that 32 bits can index, which use the same memory in turn.
template <class T>
void sort_with_cub(const SortRows<T>& job, StreamRef stream, const Call& call) {
  using Sorter = WordSort<SortWord>;
  const index_t rows = clamped<index_t>(thresholds.map_launch / 4 / job.length, 1, job.rows);
  const index_t room = round_up(rows * job.length, 64);
  const Memory arrays = Runtime<gpu>::scratch(4 * room * kSizeOf<SortWord>, stream, call);
  auto* const first = static_cast<SortWord*>(arrays.get());
  Sorter sort{first,
              first + room,
              first + 2 * room,
              first + 3 * room,
              static_cast<int>(rows),
              static_cast<int>(job.length),
              8 * lesser(kSizeOf<T>, kSizeOf<SortWord>),
              rows == 1 || job.length >= rows * thresholds.split_from / 2};
  const Memory workspace = attach_workspace(sort, stream, call);

  for (index_t row = 0; row < job.rows; row += rows) {
    const SortRows<T> group = job.some_rows(row, lesser(rows, job.rows - row));
    const index_t count = group.rows * job.length;
    sort.rows = static_cast<int>(group.rows);
    for (int word = 0; word * kSizeOf<SortWord> < kSizeOf<T>; ++word) {
      Kernel<MakeSortWords, gpu>::Launch({stream, call.caller}, count, group, sort, word);
      launch_on_gpu({{Sorter::name, call.caller}, stream, Sorter::issue, &sort, sizeof sort});
    }
    Kernel<StoreSorted, gpu>::Launch({stream, call.caller}, count, group, sort);
  }
}

template <class T>
void run_sort(gpu /*device*/, const SortRows<T>& job, StreamRef stream, const Call& call) {
  using Rank = RankRowsInBlock<T>;
  if (job.length > Rank::kLongest) return sort_with_cub(job, stream, call);
  const int rows_of_block = Rank::kLongest / static_cast<int>(job.length);
  const LaunchConfig config{divide_up(job.rows, rows_of_block), Rank::max_threads};
  Kernel<Rank, gpu>::Launch({stream, call.caller}, config, job, rows_of_block);
}

}  // namespace gnomon::detail
#endif
