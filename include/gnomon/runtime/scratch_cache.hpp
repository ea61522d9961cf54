#pragma once

#include <cstdlib>
#include <new>
#include <utility>

#include <gnomon/runtime/memory_ledger.hpp>

namespace gnomon::detail {

/// A thread's freed scratch blocks on the host, so that a steady loop takes no page faults.
class ScratchCache {
 public:
  /// Null once the thread has begun to end.
  GNOMON_DETAIL_SHARED static ScratchCache* of_this_thread() {
    if (gone_) return nullptr;
    static thread_local ScratchCache cache;
    return &cache;
  }

  ScratchCache() = default;
  ScratchCache(const ScratchCache&) = delete;
  ScratchCache& operator=(const ScratchCache&) = delete;
  ~ScratchCache() {
    clear();
    gone_ = true;
  }

  /// For a thread that trains: each step frees all that the next will ask for.
  void keep_everything() { largest_block_ = most_bytes_ = index_t{1} << 60; }

  /// Blocks have few sizes, so that one can serve the next request.
  index_t block_size(index_t bytes) const {
    if (bytes <= kSmallestBlock || bytes > largest_block_) return bytes;
    return round_up(bytes, index_t{1} << (bits_of(bytes) - 3));
  }

  void* take(index_t bytes) {
    return bytes > largest_block_ || list_for(bytes) == nullptr ? nullptr : pop(list_for(bytes));
  }

  void keep(void* memory, index_t bytes) {
    if (bytes > largest_block_ || bytes != block_size(bytes)) return std::free(memory);
    if (bytes_ + bytes > most_bytes_) clear();
    list_for(bytes) = ::new (memory) Block{list_for(bytes), bytes};
    count(bytes);
  }

  __attribute__((noinline, cold)) void clear() {
    for (Block*& list : lists_) {
      while (list != nullptr) std::free(pop(list));
    }
  }

 private:
  /// It lies in the freed memory itself.
  struct Block {
    Block* next;
    index_t bytes;
  };

  static int bits_of(index_t bytes) {
    return 64 - __builtin_clzll(static_cast<std::uint64_t>(bytes));
  }

  /// Four lists for each power of two.
  Block*& list_for(index_t size) {
    size = greater(size, kSmallestBlock);
    return lists_[index_t{4} * bits_of(size) + (size >> (bits_of(size) - 3)) - 4];
  }

  void* pop(Block*& list) {
    count(-list->bytes);
    return std::exchange(list, list->next);
  }

  void count(index_t bytes) {
    bytes_ += bytes;
    host_ledger.add_cached(bytes);
  }

  /// Every block has room for this.
  static constexpr index_t kSmallestBlock = 64;
  GNOMON_DETAIL_SHARED static inline thread_local bool gone_ = false;

  Block* lists_[4 * 62] = {};
  index_t bytes_ = 0;
  index_t largest_block_ = index_t{32} << 20;
  index_t most_bytes_ = index_t{256} << 20;
};

}  // namespace gnomon::detail
