#pragma once

#include <concepts>

#include <gnomon/cpu/panel.hpp>
#include <gnomon/simd/isa.hpp>

// The innermost loops of the CPU's matrix products: a tile of the result stays in registers while
// its terms are added.
namespace gnomon::detail {

inline constexpr int kTileRows = 6;

/// With the operands' packs, a tile fills 16 registers, or AVX-512's 32.
GNOMON_DETAIL_INLINE constexpr int tile_packs(int register_bytes) {
  return register_bytes == 64 ? 4 : 2;
}

/// Elements in the cache, with steps in elements.
template <class T>
struct Block {
  T* data;
  index_t row_step;
  index_t column_step = 1;

  GNOMON_DETAIL_INLINE T* at(index_t row, index_t column) const {
    return data + row * row_step + column * column_step;
  }
  GNOMON_DETAIL_INLINE Block from(index_t row, index_t column) const {
    return {at(row, column), row_step, column_step};
  }
  GNOMON_DETAIL_INLINE Block transposed() const { return {data, column_step, row_step}; }
  template <std::same_as<const T> ReadOnly>
  GNOMON_DETAIL_INLINE operator Block<ReadOnly>() const {
    return {data, row_step, column_step};
  }
};

/// Memory that the next block will read: `runs` runs of bytes, `pitch` apart.
struct Lookahead {
  index_t address = 0;
  index_t pitch = 0;
  index_t run_bytes = 0;
  index_t runs = 0;
  /// A tile's steps from one line to the next. Fetched in bursts, lines would stall the arithmetic.
  index_t interval = INT64_MAX;
  index_t done = 0;

  GNOMON_DETAIL_INLINE void fetch_line() {
    if (runs == 0) return;
    prefetch_lines<1>(address + done);
    done += 64;
    if (done < run_bytes) return;
    done = 0;
    address += pitch;
    if (--runs == 0) interval = INT64_MAX;
  }
};

/// `c = scale * a * b`, or `c += ...`. The rows of b and c are dense, and b is read up to a whole
/// pack past its last column.
template <class Real>
struct TileProduct {
  index_t rows;
  index_t columns;
  index_t depth;
  Block<const Real> a;
  /// Its `column_step` counts only from one tile to the next, so that each may have a panel of
  /// its own.
  Block<const Real> b;
  Block<Real> c;
  Real scale = 1;
  bool accumulate = false;
};

template <class Unit, class T>
GNOMON_DETAIL_INLINE auto load_pack(const T* elements) {
  return Unit::template load_block<T>(elements);
}

/// The lanes from `count` on are 0.
template <class Unit, class T>
GNOMON_DETAIL_INLINE auto load_first(const T* elements, index_t count) {
  const int end = static_cast<int>(count);
  const auto pack = Unit::template load<T>({address_of(elements), kSizeOf<T>}, 0, end);
  return choose(Unit::between(0, end), pack, decltype(pack)(0));
}

template <class Unit, class T, class P>
GNOMON_DETAIL_INLINE void store_pack(T* elements, const P& pack) {
  Unit::template store_block<T>(elements, pack);
}

template <class Unit, class T, class P>
GNOMON_DETAIL_INLINE void store_first(T* elements, index_t count, const P& pack) {
  Unit::template store<T>({address_of(elements), kSizeOf<T>}, 0, static_cast<int>(count), pack);
}

template <class Real>
struct TileLoop {
  using Function = void (*)(const TileProduct<Real>&, Lookahead&);

  /// Six rows of a stay in L1 while b passes by.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const TileProduct<Real>& product, Lookahead& ahead) {
    constexpr index_t kWidth = kPacksOf<Unit> * Unit::lanes;
    alignas(64) Real sums[kTileRows * kWidth];
    for (index_t row = 0; row < product.rows; row += kTileRows) {
      const index_t rows = lesser<index_t>(product.rows - row, kTileRows);
      for (index_t column = 0; column < product.columns; column += kWidth) {
        const Block<Real> c{product.c.at(row, 0) + column, product.c.row_step};
        for (index_t i = 0; i < rows; ++i) {
          prefetch_lines<kPacksOf<Unit> / 2 + 1, true>(address_of(c.at(i, 0)));
        }
        if (rows > 4) {
          sum_tile<Unit, kTileRows>(product, row, column, sums, &ahead);
        } else if (rows > 2) {
          sum_tile<Unit, 4>(product, row, column, sums, &ahead);
        } else {
          sum_tile<Unit, 2>(product, row, column, sums, &ahead);
        }
        store_tile<Unit>(sums, c, rows, lesser(product.columns - column, kWidth), product.scale,
                         product.accumulate);
      }
    }
  }

 private:
  template <class Unit>
  static constexpr int kPacksOf = tile_packs(Unit::lanes * kSizeOf<Real>);

  template <class Unit, int kRows>
  GNOMON_DETAIL_INLINE static void sum_tile(const TileProduct<Real>& product, index_t row,
                                            index_t column, Real* sums, Lookahead* ahead) {
    constexpr index_t kLanes = Unit::lanes;
    constexpr int kPacks = kPacksOf<Unit>;
    const Real* const b = product.b.at(0, column);
    const index_t left = product.columns - column;
    if (left > (kPacks - 1) * kLanes) {
      return Unit::template apart<Sums<Unit, kRows, kPacks>>(product, row, b, sums, ahead);
    }
    index_t done = 0;
    if (kPacks > 2 && left > kLanes) {
      Unit::template apart<Sums<Unit, kRows, 2>>(product, row, b, sums, ahead);
      done = 2 * kLanes;
    }
    if (done < left)
      Unit::template apart<Sums<Unit, kRows, 1>>(product, row, b + done, sums + done, ahead);
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void store_tile(const Real* sums, Block<Real> c, index_t rows,
                                              index_t columns, Real factor, bool accumulate) {
    constexpr index_t kLanes = Unit::lanes;
    const typename Unit::template Pack<Real> scale = factor;
    for (index_t column = 0; column < columns; column += kLanes) {
      const index_t left = columns - column;
      for (index_t row = 0; row < rows; ++row) {
        keep_branches();
        const auto sum = load_pack<Unit>(sums + row * kPacksOf<Unit> * kLanes + column);
        Real* const to = c.data + row * c.row_step + column;
        if (left >= kLanes) {
          store_pack<Unit>(
              to, accumulate ? multiply_add(sum, scale, load_pack<Unit>(to)) : sum * scale);
        } else {
          store_first<Unit>(
              to, left,
              accumulate ? multiply_add(sum, scale, load_first<Unit>(to, left)) : sum * scale);
        }
      }
    }
  }

  /// A function of its own, with no branch after the loop, or g++ keeps the sums in memory.
  template <class Unit, int kRows, int kPacks>
  struct Sums {
    using P = typename Unit::template Pack<Real>;
    static constexpr index_t kLanes = Unit::lanes;

    GNOMON_DETAIL_INLINE static void run(const TileProduct<Real>& product, index_t row,
                                         const Real* b, Real* results, Lookahead* ahead) {
      const Real* a[kRows];
      P sums[kRows][kPacks];
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int i = 0; i < kRows; ++i) {
        // A row past the last one repeats it.
        const index_t own = i == kRows - 1 ? lesser(row + i, product.rows - 1) : row + i;
        a[i] = pointer_at<const Real>(unrelated(address_of(product.a.at(own, 0))));
        GNOMON_DETAIL_UNROLL_SLOTS
        for (int j = 0; j < kPacks; ++j) sums[i][j] = P(0);
      }
      const index_t a_step = product.a.column_step;
      const index_t b_step = product.b.row_step;
      index_t k = 0;
      index_t left = product.depth;
      do {
        const index_t steps = lesser(left, ahead->interval);
        const Real* const end = b + steps * b_step;
        left -= steps;
        ahead->fetch_line();
        do {
          P terms[kPacks];
          GNOMON_DETAIL_UNROLL_SLOTS
          for (int j = 0; j < kPacks; ++j) terms[j] = load_pack<Unit>(b + j * kLanes);
          GNOMON_DETAIL_UNROLL_SLOTS
          for (int i = 0; i < kRows; ++i) {
            const P factor = a[i][k];
            GNOMON_DETAIL_UNROLL_SLOTS
            for (int j = 0; j < kPacks; ++j)
              sums[i][j] = multiply_add(factor, terms[j], sums[i][j]);
          }
          k = unrelated(k + a_step);
          b += b_step;
        } while (GNOMON_DETAIL_GOES_ON(b != end));
      } while (left > 0);
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int each = 0; each < kRows * kPacks; ++each) {
        store_pack<Unit>(results + (each / kPacks * kPacksOf<Unit> + each % kPacks) * kLanes,
                         sums[each / kPacks][each % kPacks]);
      }
    }
  };
};

/// The depth must be above 0.
template <class Real>
void multiply_tiles(const TileProduct<Real>& product, Lookahead& ahead) {
  vectorised<typename TileLoop<Real>::Function, TileLoop<Real>, kSizeOf<Real>>()(product, ahead);
}

template <class Real>
void multiply_tiles(const TileProduct<Real>& product) {
  Lookahead none;
  multiply_tiles(product, none);
}

template <class Real>
index_t tile_columns() {
  return index_t{tile_packs(register_bytes())} * register_bytes() / kSizeOf<Real>;
}

}  // namespace gnomon::detail
