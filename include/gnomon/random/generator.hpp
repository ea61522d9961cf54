#pragma once

#include <memory>
#include <utility>

#include <gnomon/random/captured_draws.hpp>

namespace gnomon {
namespace detail {

struct Draw;

}  // namespace detail

/// A seed, and how far its sequence has been used. It serves both devices, and one thread at a
/// time. While a Graph is captured it can be drawn from, but not made, copied or asked its offset,
/// since a replay could not repeat that.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t offset = 0,
                  SourceLocation caller = SourceLocation::current())
      : own_{seed, offset} {
    refuse_in_graph(caller);
  }

  /// The copy gives the same numbers as the original will.
  Random(const Random& other, SourceLocation caller = SourceLocation::current())
      : Random(other.state().seed, other.state().offset, caller) {}

  /// Graphs that drew from `other` now draw from this one.
  Random(Random&& other) noexcept : own_(other.state()), shared_(std::move(other.shared_)) {
    other.own_ = own_;
  }

  /// Graphs that draw from this one go on from the new state, unless graphs move in with `other`.
  Random& operator=(Random other) noexcept {
    if (other.shared_ != nullptr) {
      shared_ = std::move(other.shared_);
    } else {
      (shared_ != nullptr ? *shared_ : own_) = other.own_;
    }
    return *this;
  }

  ~Random() = default;

  std::uint64_t seed() const { return state().seed; }

  /// The blocks of 128 bits that have been drawn.
  std::uint64_t offset(SourceLocation caller = SourceLocation::current()) const {
    refuse_in_graph(caller);
    return state().offset;
  }

 private:
  friend struct detail::Draw;

  const detail::RandomState& state() const { return shared_ != nullptr ? *shared_ : own_; }

  static void refuse_in_graph(SourceLocation caller) {
    if (detail::CapturedDraws::current() == nullptr) return;
    detail::Call{"Random", caller}.fail<Error>(
        "it cannot be made, copied or asked its offset while a Graph is captured; do that before "
        "or after the replay");
  }

  detail::RandomState own_;
  /// Replaces `own_` from the first capture on, so that the graph may outlive this.
  std::shared_ptr<detail::RandomState> shared_;
};

namespace detail {

/// Blocks that have been set aside for one expression.
struct Draw {
  Draw(Random& random, index_t blocks) {
    const auto count = static_cast<std::uint64_t>(blocks);
    if (CapturedDraws* const draws = CapturedDraws::current()) {
      if (random.shared_ == nullptr) random.shared_ = std::make_shared<RandomState>(random.own_);
      replayed = draws->sequence_of(random.shared_);
      start.offset = std::exchange(replayed->blocks, replayed->blocks + count);
    } else {
      RandomState& state = random.shared_ != nullptr ? *random.shared_ : random.own_;
      start = state;
      state.offset += count;
    }
  }

  /// In a graph, the offset counts from the start of the replay.
  RandomState start;
  std::shared_ptr<ReplayedSequence> replayed;
};

}  // namespace detail
}  // namespace gnomon
