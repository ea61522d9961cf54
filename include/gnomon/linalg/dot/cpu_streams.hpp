#pragma once

#include <gnomon/linalg/dot/cpu_tiles.hpp>

// Products of a few rows by a matrix, which is read once, in its own type and in the order in
// which it lies. Each loop follows a few lines that are far apart, which draws a quarter more from
// memory than one stream does, and more than fetching ahead by hand.
namespace gnomon::detail {

/// `sums += a * b`, for b of any element type. The rows of a and of `sums` are dense.
template <class Real>
struct StreamProduct {
  index_t rows;
  index_t columns;
  index_t depth;
  Block<const Real> a;
  index_t b;
  /// Bytes from one of b's dense lines to the next.
  index_t pitch;
  Block<Real> sums;
};

template <class Real, class Unit, class T>
GNOMON_DETAIL_INLINE auto load_as(index_t address) {
  return convert<Real>(load_pack<Unit>(pointer_at<const T>(address)));
}

/// For b with dense rows of a pack or more. `sums` has room for a whole last pack, which holds the
/// last columns and so repeats some of those before it.
template <class Real, class T>
struct StreamRows {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const StreamProduct<Real>& product) {
    const index_t bands = divide_up(product.depth, product.rows == 1 ? 4 : 8);
    for (index_t band = 0; band < bands; ++band) {
      for (index_t row = 0; row < product.rows; row += 4) {
        if (product.rows - row == 1) {
          add_band<Unit, 1, 8>(product, row, {band, bands});
        } else {
          add_band<Unit, 4, 2>(product, row, {band, bands});
        }
      }
    }
  }

 private:
  /// A band is the rows of b that are added between a load of the sums and their store.
  template <class Unit, int kRows, int kPacks>
  GNOMON_DETAIL_INLINE static void add_band(const StreamProduct<Real>& product, index_t row,
                                            LaneWalk band) {
    constexpr index_t kLanes = Unit::lanes;
    index_t column = 0;
    for (; column + kPacks * kLanes <= product.columns; column += kPacks * kLanes) {
      add<Unit, kRows, kPacks>(product, row, band, column, column);
    }
    for (; column < product.columns; column += kLanes) {
      add<Unit, kRows, 1>(product, row, band, lesser(column, product.columns - kLanes), column);
    }
  }

  template <class Unit, int kRows, int kPacks>
  GNOMON_DETAIL_INLINE static void add(const StreamProduct<Real>& product, index_t row,
                                       LaneWalk band, index_t column, index_t place) {
    using P = typename Unit::template Pack<Real>;
    constexpr index_t kLanes = Unit::lanes;
    const Real* a[kRows];
    Real* to[kRows];
    P sums[kRows][kPacks];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int i = 0; i < kRows; ++i) {
      // A row past the last one repeats it, and stores the same values again.
      const index_t own = lesser(row + i, product.rows - 1);
      a[i] = product.a.data + own * product.a.row_step;
      to[i] = product.sums.data + own * product.sums.row_step + place;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kPacks; ++j) sums[i][j] = load_pack<Unit>(to[i] + j * kLanes);
    }
    const index_t pitch = product.pitch * band.step;
    const index_t end = product.depth;
    index_t k = band.offset;
    index_t b = product.b + k * product.pitch + column * kSizeOf<T>;
    do {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kPacks; ++j) {
        const P terms = load_as<Real, Unit, T>(b + j * kLanes * kSizeOf<T>);
        GNOMON_DETAIL_UNROLL_SLOTS
        for (int i = 0; i < kRows; ++i) sums[i][j] = multiply_add(P(a[i][k]), terms, sums[i][j]);
      }
      b += pitch;
      k = unrelated(k + band.step);
    } while (GNOMON_DETAIL_GOES_ON(k < end));
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int i = 0; i < kRows; ++i) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kPacks; ++j) store_pack<Unit>(to[i] + j * kLanes, sums[i][j]);
    }
  }
};

/// For b with dense columns. `sums` has room for a multiple of four.
template <class Real, class T>
struct StreamColumns {
  static constexpr int kColumns = 4;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const StreamProduct<Real>& product) {
    const index_t apart = divide_up(product.columns, kColumns);
    for (index_t column = 0; column < apart; ++column) {
      index_t row = 0;
      for (; row + 2 <= product.rows; row += 2) add<Unit, 2>(product, row, {column, apart});
      if (row < product.rows) add<Unit, 1>(product, row, {column, apart});
    }
  }

 private:
  template <class Unit, int kRows>
  GNOMON_DETAIL_INLINE static void add(const StreamProduct<Real>& product, index_t row,
                                       LaneWalk columns) {
    using P = typename Unit::template Pack<Real>;
    constexpr index_t kLanes = Unit::lanes;
    index_t b[kColumns];
    P sums[kRows][kColumns];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int j = 0; j < kColumns; ++j) {
      b[j] = product.b + lesser(columns.at(j), product.columns - 1) * product.pitch;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int i = 0; i < kRows; ++i) sums[i][j] = P(0);
    }
    const Block<const Real> a{product.a.at(row, 0), product.a.row_step};
    const index_t depth = product.depth;
    index_t k = 0;
    for (; GNOMON_DETAIL_GOES_ON(k + kLanes <= depth); k = unrelated(k + kLanes)) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kColumns; ++j) {
        const P terms = load_as<Real, Unit, T>(b[j] + k * kSizeOf<T>);
        GNOMON_DETAIL_UNROLL_SLOTS
        for (int i = 0; i < kRows; ++i) {
          sums[i][j] = multiply_add(load_pack<Unit>(a.at(i, k)), terms, sums[i][j]);
        }
      }
    }
    if (k < depth) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kColumns; ++j) {
        const P terms = convert<Real>(load_first<Unit>(pointer_at<const T>(b[j]) + k, depth - k));
        GNOMON_DETAIL_UNROLL_SLOTS
        for (int i = 0; i < kRows; ++i) {
          sums[i][j] = multiply_add(load_first<Unit>(a.at(i, k), depth - k), terms, sums[i][j]);
        }
      }
    }
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int i = 0; i < kRows; ++i)
      add_totals(product.sums.at(row + i, columns.offset), columns.step, sums[i]);
  }

  template <class P>
  GNOMON_DETAIL_INLINE static P pair_sums(const P& a, const P& b) {
    return every_other(a, b, Constant<0>{}) + every_other(a, b, Constant<1>{});
  }

  template <class P>
  GNOMON_DETAIL_INLINE static void add_totals(Real* totals, index_t step,
                                              const P (&sums)[kColumns]) {
    const P halves[] = {pair_sums(sums[0], sums[1]), pair_sums(sums[2], sums[3])};
    P all = pair_sums(halves[0], halves[1]);
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int each = P::lanes / kColumns; each > 1; each /= 2) all = pair_sums(all, all);
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int j = 0; j < kColumns; ++j)
      totals[j * step] += P::lanes < kColumns ? halves[j / 2][j % 2] : all[j];
  }
};

}  // namespace gnomon::detail
