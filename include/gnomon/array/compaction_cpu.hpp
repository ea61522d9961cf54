#pragma once

#include <gnomon/launch/kernel.hpp>
#include <gnomon/tensor/tensor.hpp>

// Lists the positions of a mask's true elements: each block counts its own, and then writes them.
namespace gnomon::detail {

/// For each byte, the places of its set bits in order.
inline constexpr auto kPlacesOfBits = [] {
  Array<Array<std::uint32_t, 8>, 256> places{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    int count = 0;
    for (unsigned bit = 0; bit < 8; ++bit) {
      if (((byte >> bit) & 1U) != 0) places[static_cast<int>(byte)][count++] = bit;
    }
  }
  return places;
}();

struct CpuCompaction {
  static constexpr const char* name = "nonzero";
  static constexpr index_t parallel_from = 4;
  static constexpr index_t kBlock = 16384;

  /// Leaves a block's count in `ends`.
  static void Map(index_t block, const bool* mask, index_t size, index_t* ends) {
    const index_t end = lesser((block + 1) * kBlock, size);
    index_t count = 0;
    index_t at = block * kBlock;
    for (; at + 8 <= end; at += 8) count += count_in(word_at(mask + at));
    for (; at < end; ++at) count += mask[at] ? 1 : 0;
    ends[block] = count;
  }

  /// By now `ends` has the running sums of the counts.
  static void Map(index_t block, const bool* mask, const index_t* ends, index_t* positions) {
    const index_t end = ends[block];
    index_t next = block > 0 ? ends[block - 1] : 0;
    index_t at = block * kBlock;
    // A position that is not wanted is overwritten, which takes no branch. While eight more are to
    // come, there are eight more to read.
    for (; next + 8 <= end; at += 8) {
      const std::uint64_t word = word_at(mask + at);
      // The product's top byte has a bit for each of the eight.
      const auto& places = kPlacesOfBits[static_cast<int>(word * 0x0102040810204080U >> 56)];
      for (int k = 0; k < 8; ++k) positions[next + k] = at + places[k];
      next += count_in(word);
    }
    for (; next < end; ++at) {
      positions[next] = at;
      next += static_cast<index_t>(mask[at]);
    }
  }

 private:
  static std::uint64_t word_at(const bool* mask) {
    std::uint64_t word = 0;
    __builtin_memcpy(&word, mask, sizeof word);
    return word;
  }

  /// The product's top byte is the sum of the eight.
  static index_t count_in(std::uint64_t word) {
    return static_cast<index_t>(word * 0x0101010101010101U >> 56);
  }
};

/// `allocate(count)` gives the room for the positions.
template <class Allocate>
void compact(const Tensor<cpu, 1, const bool>& mask, const Allocate& allocate, const Call& call) {
  const StreamRef stream = TensorAccess::stream(mask);
  const index_t blocks = divide_up(mask.size(), CpuCompaction::kBlock);
  const Memory memory = Runtime<cpu>::scratch(blocks * kSizeOf<index_t>, stream, call);
  auto* const ends = static_cast<index_t*>(memory.get());
  Kernel<CpuCompaction, cpu>::Launch({stream, call.caller}, blocks, mask.data(), mask.size(), ends);
  Runtime<cpu>::wait(stream, call);
  index_t count = 0;
  for (index_t block = 0; block < blocks; ++block) ends[block] = count += ends[block];
  index_t* const positions = allocate(count);
  Kernel<CpuCompaction, cpu>::Launch({stream, call.caller}, blocks, mask.data(), ends, positions);
}

}  // namespace gnomon::detail
