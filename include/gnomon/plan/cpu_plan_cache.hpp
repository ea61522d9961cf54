#pragma once

#include <gnomon/plan/cpu_plan.hpp>
#include <gnomon/plan/cpu_plan_key.hpp>
#include <gnomon/runtime/thread_room.hpp>

// Planning takes longer than a few thousand elements do, and programs repeat their statements. So
// each thread keeps its latest plans, which serve again for other tensors of the same layout.
namespace gnomon::detail {

class PlanCache {
 public:
  PlanCache() : room_(kBytes), index_(*reinterpret_cast<Index*>(room_.data())) {
    if (room_.is_new()) clear();
  }

  enum class Found { nothing, key, plan };

  /// Runs the statement if it finds a plan. One is worth keeping from the second time that its key
  /// is seen.
  __attribute__((noinline)) Found try_to_run(const PlanKey& key, const Statement& statement) {
    const std::uint64_t hash = key.hash();
    Entry* const entry = find(hash);
    if (entry == nullptr) {
      set_of(hash)[index_.turn++ % kWays] = {hash, nullptr};
      return Found::nothing;
    }
    Kept* const kept = entry->kept;
    if (kept == nullptr || kept->key.size != key.words().size ||
        __builtin_memcmp(kept->key.first, key.words().first, bytes_of(kept->key)) != 0) {
      return Found::key;
    }
    CpuPlan& plan = kept->plan;
    if (plan.program != statement.program) plan.move_program_to(statement.program);
    for (const EqualNodes& nodes : Span<EqualNodes>{plan.equal_nodes.data(), plan.equal_count}) {
      if (!nodes.same(nodes.first, nodes.second)) return Found::key;
    }
    for (Buffer& buffer : plan.buffers) {
      if (buffer.kind == Buffer::tensor)
        buffer.origin = statement.slots[buffer.slot].operand.origin;
    }
    plan.faults = statement.faults;
    launch_on_cpu(plan, kept->work, statement);
    return Found::plan;
  }

  /// When the room is full, all plans go.
  __attribute__((noinline, cold)) void keep(const PlanKey& key, const CpuPlan& plan, index_t work) {
    const std::size_t bytes = sizeof(Kept) + bytes_of(key.words()) + bytes_of(plan.buffers) +
                              bytes_of(plan.steps) + bytes_of(plan.operands) + 8;
    if (index_.used + bytes > kBytes) clear();
    Entry* const entry = find(key.hash());
    if (entry == nullptr || index_.used + bytes > kBytes) return;
    char* const place = room_.data() + std::exchange(index_.used, index_.used + sizeof(Kept));
    Kept& kept = *(entry->kept = ::new (place) Kept{plan, copied(key.words()), work});
    kept.plan.buffers = copied<Buffer>({plan.buffers.first, plan.buffers.size});
    kept.plan.steps = copied<CpuStep>({plan.steps.first, plan.steps.size});
    kept.plan.operands = copied<int>({plan.operands.first, plan.operands.size});
  }

 private:
  static constexpr std::size_t kBytes = 256 << 10;
  static constexpr int kWays = 4;
  static constexpr int kSetBits = 6;

  struct Kept {
    CpuPlan plan;
    Span<index_t> key;
    index_t work;
  };

  struct Entry {
    std::uint64_t hash;
    Kept* kept;
  };

  /// The start of the room.
  struct Index {
    Entry entries[kWays << kSetBits];
    std::size_t used;
    std::size_t turn;
  };

  template <class T>
  static std::size_t bytes_of(Span<T> table) {
    return static_cast<std::size_t>(table.size) * sizeof(T);
  }

  template <class T>
  Span<T> copied(Span<const T> table) {
    char* const copy = room_.data() + index_.used;
    __builtin_memcpy(copy, table.first, bytes_of(table));
    index_.used += (bytes_of(table) + 7) / 8 * 8;
    return {reinterpret_cast<T*>(copy), table.size};
  }

  Entry* set_of(std::uint64_t hash) { return index_.entries + (hash >> (64 - kSetBits)) * kWays; }

  Entry* find(std::uint64_t hash) {
    for (Entry& entry : Span<Entry>{set_of(hash), kWays}) {
      if (entry.hash == hash) return &entry;
    }
    return nullptr;
  }

  void clear() {
    __builtin_memset(&index_, 0, sizeof index_);
    index_.used = sizeof index_;
  }

  ThreadRoom<PlanCache> room_;
  Index& index_;
};

}  // namespace gnomon::detail
