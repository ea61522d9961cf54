#pragma once

#include <new>
#include <utility>

#include <gnomon/core/config.hpp>

namespace gnomon::detail {

/// All of `ThreadRoom` that does not depend on its use, so that a file compiles it once.
class BorrowedRoom {
 public:
  BorrowedRoom(const BorrowedRoom&) = delete;
  BorrowedRoom& operator=(const BorrowedRoom&) = delete;

  char* data() const { return static_cast<char*>(block_.memory); }
  /// If not, it holds what its last holder left.
  bool is_new() const { return is_new_; }

 protected:
  static constexpr int kMostBlocks = 8;

  struct Block {
    void* memory = nullptr;
    index_t bytes = 0;

    Block() = default;
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { release(); }

    void swap(Block& other) noexcept {
      std::swap(memory, other.memory);
      std::swap(bytes, other.bytes);
    }

    void release() {
      if (memory != nullptr) ::operator delete(std::exchange(memory, nullptr), kAlignment);
      // Volatile, since the destructor of a static may still assign after its thread's block ended.
      *static_cast<volatile index_t*>(&bytes) = 0;
      *static_cast<void* volatile*>(&memory) = nullptr;
    }
  };

  struct Kept {
    Block blocks[kMostBlocks];
    int count = 0;
  };

  /// `kept` gives the calling thread's blocks.
  __attribute__((noinline)) BorrowedRoom(index_t bytes, Kept& (*kept)()) : kept_(kept) {
    if (bytes == 0) return;
    if (Kept& own = kept(); own.count > 0) block_.swap(own.blocks[--own.count]);
    if (block_.bytes >= bytes) return;
    block_.release();
    block_.memory = ::operator new(static_cast<std::size_t>(bytes), kAlignment);
    block_.bytes = bytes;
    is_new_ = true;
  }

  __attribute__((noinline)) ~BorrowedRoom() {
    if (block_.bytes == 0 || block_.bytes > kMostKept) return;
    if (Kept& own = kept_(); own.count < kMostBlocks) block_.swap(own.blocks[own.count++]);
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  static constexpr index_t kMostKept = index_t{1} << 20;

  Kept& (*kept_)();
  Block block_;
  bool is_new_ = false;
};

/// Working memory that is too large for a small stack. Each thread keeps a few blocks for each
/// `Use`, so that holders within one another, as in a pool of a pool, each get their own back.
template <class Use>
class ThreadRoom : public BorrowedRoom {
 public:
  explicit ThreadRoom(index_t bytes) : BorrowedRoom(bytes, kept) {}

 private:
  static Kept& kept() {
    thread_local Kept own;
    return own;
  }
};

}  // namespace gnomon::detail
