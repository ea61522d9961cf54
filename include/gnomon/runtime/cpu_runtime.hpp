#pragma once

#include <cstdlib>
#include <utility>

#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/interrupts.hpp>
#include <gnomon/runtime/runtime.hpp>
#include <gnomon/runtime/scratch_cache.hpp>
#include <gnomon/runtime/settings.hpp>

namespace gnomon::detail {

template <>
struct Runtime<cpu> {
  static constexpr index_t kAlignment = 64;

  static StreamRef resolved(StreamRef stream, const Call& /*call*/) { return stream; }
  static CUstream_st* handle_of(StreamRef stream) { return stream.native; }
  static bool is_captured(StreamRef /*stream*/) { return this_thread.recording != nullptr; }
  static void wait(StreamRef stream, const Call& call) {
    refuse_during_capture(call);
    deliver_interrupt(call);
    check(stream, call);
  }
  static void check(StreamRef /*stream*/, const Call& /*call*/) {
    HostFaults::of_this_thread().report();
  }
  static FaultSlot fault_slot(StreamRef /*stream*/, const Call& /*call*/) {
    Recording* const recording = this_thread.recording;
    return (recording != nullptr ? recording->faults : HostFaults::of_this_thread()).slot();
  }
  static void order(StreamRef /*first*/, StreamRef /*then*/, const Call& /*call*/) {}
  static void order_back(StreamRef /*first*/, StreamRef /*then*/, const Call& /*call*/) {}

  __attribute__((noinline)) static Memory allocate(index_t bytes, StreamRef /*stream*/,
                                                   const Call& call) {
    const auto release = [](void* memory, const Release& /*release*/) noexcept {
      std::free(memory);
    };
    return booked({release, {}, bytes, &host_ledger}, call,
                  [&] { return fresh_block(bytes, call); });
  }

  __attribute__((noinline)) static Memory scratch(index_t bytes, StreamRef /*stream*/,
                                                  const Call& call) {
    if (const auto hook = scratch_hook<cpu>.load()) return hook(bytes, {}, call);
    const auto release = [](void* memory, const Release& block) noexcept {
      ScratchCache* cache = ScratchCache::of_this_thread();
      cache != nullptr ? cache->keep(memory, block.bytes) : std::free(memory);
    };
    ScratchCache* const cache = ScratchCache::of_this_thread();
    const index_t size = cache != nullptr ? cache->block_size(bytes) : bytes;
    return booked({release, {}, size, &host_ledger}, call, [&] {
      void* memory = cache != nullptr ? cache->take(size) : nullptr;
      return memory != nullptr ? memory : fresh_block(size, call);
    });
  }

  static Memory allocate_pinned(index_t bytes, StreamRef stream, const Call& call) {
    return allocate(bytes, stream, call);
  }

  static MemoryStats memory_stats(int /*device*/, const Call& /*call*/) {
    return host_ledger.stats();
  }
  static void set_memory_limit(index_t bytes, int /*device*/, const Call& /*call*/) {
    host_ledger.set_limit(bytes);
  }
  static void release_cache(int /*device*/, const Call& /*call*/) {
    if (ScratchCache* cache = ScratchCache::of_this_thread()) cache->clear();
  }

 private:
  static void* fresh_block(index_t bytes, const Call& call) {
    const auto size = static_cast<std::size_t>(round_up(bytes, kAlignment));
    if (void* memory = std::aligned_alloc(kAlignment, size)) return memory;
    release_cache(-1, call);
    if (void* memory = std::aligned_alloc(kAlignment, size)) return memory;
    call.fail<OutOfMemory>("the host cannot give ", bytes, " bytes, where ",
                           host_ledger.stats().in_use - bytes, " are held");
  }
};

}  // namespace gnomon::detail
