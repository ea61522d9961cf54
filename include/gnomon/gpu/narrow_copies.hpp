#pragma once

#include <gnomon/gpu/shared_memory.hpp>

// Copies of bytes and 16-bit elements, which are too narrow for `cp.async`.
#if defined(__CUDACC__)
namespace gnomon::detail {

/// Copies `count` adjacent elements that are narrower than a register, and so moves a register's
/// worth in each access to global memory. Element `own + constant` is at `place(own, constant)` in
/// shared memory.
template <Way kWay, class Element, class Place>
GNOMON_DETAIL_DEVICE void copy_narrow_elements(index_t global, int count, int threads,
                                               const Place& place) {
  constexpr bool kFetch = kWay == Way::fetch;
  constexpr int kSize = kSizeOf<Element>;
  constexpr int kInWord = 4 / kSize;
  constexpr int kWords = 32 / kInWord;
  struct alignas(4) Word {
    Element elements[kInWord];
  };
  const int head = lesser(static_cast<int>(-global & 3) / kSize, count);
  const int words = static_cast<int>(static_cast<unsigned>(count - head) / kInWord);
  const int own = static_cast<int>(threadIdx.x) & (threads - 1);
  const int loose = own < head ? own : own + words * kInWord;
  Element* const single = pointer_at<Element>(global) + loose;
  Element kept{};
  if (kFetch && loose < count) kept = *single;
  // A run counts as whole without its last word, which a head would otherwise cost the last run.
  for_each_run<kWords, kWords>(
      words + kWarp - 1, threads, [&](int first, auto /*run*/, bool is_whole) GNOMON_DETAIL_LAMBDA {
        const int element = head + first * kInWord;
        index_t address = global + index_t{element} * kSize;
        // Opaque, or it is worked out again under each word's branch.
        asm volatile("" : "+l"(address));
        Word* const in_global = pointer_at<Word>(address);
        const auto exists = [&](int u) GNOMON_DETAIL_LAMBDA {
          return (is_whole && u + 1 < kWords) || u * kWarp < words - first;
        };
        [[maybe_unused]] unsigned loaded[kWords] = {};
        GNOMON_DETAIL_UNROLL
        for (int u = 0; kFetch && u < kWords; ++u) {
          if (!exists(u)) break;
          loaded[u] = *reinterpret_cast<const unsigned*>(in_global + u * kWarp);
        }
        GNOMON_DETAIL_UNROLL
        for (int u = 0; u < kWords; ++u) {
          // Without a branch now and then, ptxas would hold all the places in registers at once.
          if (kFetch && u % 4 == 3 ? u * kWarp >= words - first : !exists(u)) break;
          [[maybe_unused]] Word word;
          GNOMON_DETAIL_UNROLL
          for (int k = 0; k < kInWord; ++k) {
            Element& copy = *shared_pointer_at<Element>(place(element, u * kWarp * kInWord + k));
            if constexpr (kFetch) {
              copy = static_cast<Element>(loaded[u] >> (8 * kSize * k));
            } else {
              word.elements[k] = copy;
            }
          }
          if constexpr (!kFetch) in_global[index_t{u} * kWarp] = word;
        }
      });
  if (loose >= count) return;
  Element& element = *shared_pointer_at<Element>(place(loose, 0));
  if constexpr (kFetch) {
    element = kept;
  } else {
    *single = element;
  }
}

/// As `copy_rectangle`, for narrow elements with no gaps between their lines in global memory.
template <Way kWay, class Element>
__device__ __noinline__ void copy_narrow_rectangle(Rectangle area, int threads) {
  constexpr int kSize = kSizeOf<Element>;
  const int gap = area.shared_pitch - area.length * area.step;
  const unsigned reciprocal = 0x7FFFFFFFU / area.length + 1;
  // What is known of the gaps and the step spares instructions for each element.
  const auto copy = [&](bool has_gaps, bool is_adjacent) GNOMON_DETAIL_LAMBDA {
    copy_narrow_elements<kWay, Element>(
        area.global, area.length * area.lines, threads,
        [&](int own, int constant) GNOMON_DETAIL_LAMBDA {
          const int twice = 2 * (own + constant);
          const auto line = static_cast<int>(__umulhi(twice, reciprocal));
          // A longer step is even. Times `constant`, it would take a register for each element.
          if (!is_adjacent)
            return multiply_add(twice, area.step / 2, multiply_add(line, gap, area.shared));
          const int straight = area.shared + own * kSize;
          return (has_gaps ? multiply_add(line, gap, straight) : straight) + constant * kSize;
        });
  };
  if (area.step != kSize) return copy(true, false);
  area.lines == 1 || gap == 0 ? copy(false, true) : copy(true, true);
}

}  // namespace gnomon::detail
#endif
