#pragma once

#include <gnomon/expr/map.hpp>
#include <gnomon/random/cpu_words.hpp>
#include <gnomon/random/generator.hpp>
#include <gnomon/random/host_replays.hpp>

// The nodes that every distribution is a map of. A value depends on the element's row-major
// position alone, so no view, launch shape or device can change it.
namespace gnomon::detail {

template <class Unit>
inline constexpr bool kVectorUnit = requires { Unit::dense_loops; };

/// Slot 0 is the position. Slot 1 stands still, at 0 or at what a replay adds to `start`.
template <class T, int kCost>
struct DrawNode : NodeOver<T, 2, kCost> {
  static constexpr NodeKind kind = NodeKind::counter;
  static constexpr bool splits_tall_packs = true;

  RandomState start;
  index_t size;

  bool same_as(const DrawNode& other) const {
    return start.seed == other.start.seed && start.offset == other.start.offset;
  }

  template <class At>
  GNOMON_DETAIL_INLINE RandomState state(const At& at) const {
    if (__builtin_expect(at.walks[1].offset == 0, 1)) return start;
    const RandomState replay = *pointer_at<const RandomState>(at.walks[1].offset);
    return {replay.seed + start.seed, replay.offset + start.offset};
  }
};

/// The next 32 or 64 bits of the sequence for each element.
template <class Bits>
struct RandomWords : DrawNode<Bits, 16> {
  static constexpr int per_block = 16 / kSizeOf<Bits>;

  unsigned buffer = draws_of_thread++ % ReadAhead::kBuffers;

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, Bits> load(const At& at) const {
    if constexpr (kVectorUnit<typename At::Unit>) {
      return vector_of_words<Bits, typename At::Unit>(this->state(at), this->size, at.located(0),
                                                      buffer);
    } else {
      return lanes_of<typename At::Unit>(this->state(at), at.located(0));
    }
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static auto lanes_of(const RandomState& from, LaneWalk position) {
    const auto block_of = [](index_t element) GNOMON_DETAIL_LAMBDA {
      return static_cast<std::uint64_t>(element) / per_block;
    };
    typename Unit::template Pack<Bits> result = 0;
    Array<std::uint32_t, 4> words{};
    if constexpr (Unit::lanes >= per_block) {
      if (position.step == 1 && position.offset >= 0)
        return adjacent_lanes<Unit>(from, position.offset);
    }
    GNOMON_DETAIL_NO_UNROLL
    for (int lane = 0; lane < Unit::lanes; ++lane) {
      const index_t element = position.at(lane);
      if (lane == 0 || block_of(element) != block_of(element - position.step)) {
        words = philox_block(from.seed, from.offset + block_of(element));
      }
      const decltype(result) value = part_of(words, static_cast<int>(element & 3));
      result = choose(Unit::iota() == lane, value, result);
    }
    return result;
  }

  /// A pack that does not begin with a block needs one block more, and moves its words down.
  template <class Unit>
  GNOMON_DETAIL_INLINE static auto adjacent_lanes(const RandomState& from, index_t position) {
    constexpr int kWords = Unit::lanes + per_block;
    const std::uint64_t first = from.offset + static_cast<std::uint64_t>(position) / per_block;
    Bits words[kWords];
    const auto draw = [&](int block) GNOMON_DETAIL_LAMBDA {
      const auto drawn = philox_block(from.seed, first + block);
      GNOMON_DETAIL_UNROLL
      for (int k = 0; k < per_block; ++k) words[block * per_block + k] = part_of(drawn, k);
    };
    GNOMON_DETAIL_UNROLL
    for (int block = 0; block < Unit::lanes / per_block; ++block) draw(block);
    if (const auto shift = static_cast<int>(position) & (per_block - 1); shift != 0) {
      draw(Unit::lanes / per_block);
      GNOMON_DETAIL_UNROLL
      for (int by = 1; by < per_block; by *= 2) {
        GNOMON_DETAIL_UNROLL
        for (int k = 0; k + by < kWords; ++k)
          words[k] = (shift & by) != 0 ? words[k + by] : words[k];
      }
    }
    typename Unit::template Pack<Bits> result;
    GNOMON_DETAIL_UNROLL
    for (int lane = 0; lane < Unit::lanes; ++lane) result.set(lane, words[lane]);
    return result;
  }

  /// By selects, since a variable index would move the words out of registers.
  GNOMON_DETAIL_INLINE static Bits part_of(const Array<std::uint32_t, 4>& words, int element) {
    const bool upper = (element & (per_block / 2)) != 0;
    const std::uint32_t low = upper ? words[2] : words[0];
    const std::uint32_t high = upper ? words[3] : words[1];
    if constexpr (per_block == 2) {
      return joined_words(low, high);
    } else {
      return static_cast<Bits>((element & 1) != 0 ? high : low);
    }
  }
};

/// What `BlockNumbers` loads.
template <class Unit>
struct OwnBlocks {
  typename Unit::template Pack<std::int64_t> numbers;
  std::uint64_t seed;
};

/// Gives each element a block number to itself, with which it can make any number of attempts.
struct BlockNumbers : DrawNode<std::int64_t, 2> {
  static constexpr int per_block = 1;

  template <class At>
  GNOMON_DETAIL_INLINE OwnBlocks<typename At::Unit> load(const At& at) const {
    const RandomState from = state(at);
    const LaneWalk position = at.located(0);
    return {convert<std::int64_t>(At::Unit::iota()) * position.step + position.offset +
                static_cast<std::int64_t>(from.offset),
            from.seed};
  }
};

/// Advances `random`, so every other check comes first.
template <class Node, int N>
auto drawn(Random& random, const Shape<N>& shape, const Call& call) {
  check_extents(shape, call);
  const Draw draw(random, divide_up(shape.size(), Node::per_block));
  Node node;
  node.start = draw.start;
  node.size = shape.size();
  auto expr = Builder<AnyDevice, N, typename Node::Value, Node>(node, shape)
                  .add({}, row_major_strides(shape))
                  .add({.role = Role::replay, .producer = draw.replayed.get()}, {})
                  .finish();
  if (draw.replayed != nullptr) expr.owners = Owners(draw.replayed);
  return expr;
}

}  // namespace gnomon::detail
