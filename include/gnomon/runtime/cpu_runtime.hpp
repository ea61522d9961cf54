#pragma once

#include <cstdlib>
#include <utility>

#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/runtime.hpp>
#include <gnomon/runtime/settings.hpp>

namespace gnomon::detail {

/// A thread's last few scratch blocks, so that a steady loop takes no page faults.
class ScratchCache {
 public:
  /// Null once the thread has begun to end.
  static ScratchCache* of_this_thread() {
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

  /// Raises `bytes` to the size of the block that it returns.
  void* take(index_t& bytes) {
    for (Block& block : blocks_) {
      if (block.memory == nullptr || block.bytes < bytes || block.bytes > 2 * bytes) continue;
      bytes = block.bytes;
      return std::exchange(block.memory, nullptr);
    }
    return nullptr;
  }

  void keep(void* memory, index_t bytes) {
    if (bytes > kLargestBlock) return std::free(memory);
    Block* place = &blocks_[next_victim_++ % kBlocks];
    for (Block& block : blocks_) {
      if (block.memory == nullptr) place = &block;
    }
    std::free(place->memory);
    *place = {memory, bytes};
  }

  void clear() {
    for (Block& block : blocks_) std::free(std::exchange(block.memory, nullptr));
  }

 private:
  struct Block {
    void* memory = nullptr;
    index_t bytes = 0;
  };

  static constexpr unsigned kBlocks = 8;
  static constexpr index_t kLargestBlock = index_t{32} << 20;
  static inline thread_local bool gone_ = false;

  Block blocks_[kBlocks];
  unsigned next_victim_ = 0;
};

template <>
struct Runtime<cpu> {
  static constexpr index_t kAlignment = 64;

  static StreamRef resolved(StreamRef stream, const Call& /*call*/) { return stream; }
  static void wait(StreamRef stream, const Call& call) { check(stream, call); }
  static void check(StreamRef /*stream*/, const Call& /*call*/) {
    HostFaults::of_this_thread().report();
  }
  static FaultSlot fault_slot(StreamRef /*stream*/, const Call& /*call*/) {
    return HostFaults::of_this_thread().slot();
  }
  static void order(StreamRef /*first*/, StreamRef /*then*/, const Call& /*call*/) {}

  static Memory allocate(index_t bytes, StreamRef /*stream*/, const Call& call) {
    const auto release = [](void* memory, const Release& /*release*/) noexcept {
      std::free(memory);
    };
    if (bytes == 0) return {};
    ++activity.allocations;
    return {fresh_block(bytes, call), Release{release, {}, bytes}};
  }

  static Memory scratch(index_t bytes, StreamRef /*stream*/, const Call& call) {
    const auto release = [](void* memory, const Release& block) noexcept {
      ScratchCache* cache = ScratchCache::of_this_thread();
      cache != nullptr ? cache->keep(memory, block.bytes) : std::free(memory);
    };
    if (bytes == 0) return {};
    ++activity.allocations;
    ScratchCache* cache = ScratchCache::of_this_thread();
    void* memory = cache != nullptr ? cache->take(bytes) : nullptr;
    return {memory != nullptr ? memory : fresh_block(bytes, call), Release{release, {}, bytes}};
  }

 private:
  static void* fresh_block(index_t bytes, const Call& call) {
    const auto size = static_cast<std::size_t>(round_up(bytes, kAlignment));
    if (void* memory = std::aligned_alloc(kAlignment, size)) return memory;
    if (ScratchCache* cache = ScratchCache::of_this_thread()) cache->clear();
    if (void* memory = std::aligned_alloc(kAlignment, size)) return memory;
    call.fail<OutOfMemory>("the host cannot give ", bytes, " bytes");
  }
};

}  // namespace gnomon::detail
