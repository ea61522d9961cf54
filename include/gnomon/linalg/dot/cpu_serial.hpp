#pragma once

#include <algorithm>

#include <gnomon/launch/cpu_threads.hpp>
#include <gnomon/linalg/dot/cpu_factor.hpp>
#include <gnomon/runtime/thread_room.hpp>

// One thread's matrix product, in blocks that suit its caches.
namespace gnomon::detail {

/// `c = scale * a * b`, or `c += ...`. The rows or the columns of c are dense.
template <class Real>
struct HostProduct {
  Factor<Real> a;
  Factor<Real> b;
  Block<Real> c;
  Real scale = 1;
  bool accumulate = false;

  index_t rows() const { return a.layout.rows; }
  index_t columns() const { return b.layout.columns; }
  index_t depth() const { return a.layout.columns; }

  HostProduct transposed() const {
    return {b.transposed(), a.transposed(), c.transposed(), scale, accumulate};
  }

  HostProduct part(index_t row, index_t most_rows, index_t column, index_t most_columns) const {
    return {a.part(row, most_rows, 0, depth()), b.part(0, depth(), column, most_columns),
            c.from(row, column), scale, accumulate};
  }

  /// The terms from `first` on.
  HostProduct terms(index_t first, index_t most) const {
    return {a.part(0, rows(), first, most), b.part(first, most, 0, columns()), c, scale,
            accumulate || first > 0};
  }

  /// Finishes some columns of a row, whose sums begin at column 0. A sum may be in parts,
  /// which lie as far apart as there are results.
  void store_sums(index_t row, Bounds some, const Real* sums, index_t parts = 1) const {
    vectorised<void (*)(const HostProduct&, index_t, Bounds, const Real*, index_t), StoreSums,
               kSizeOf<Real>>()(*this, row, some, sums, parts);
  }

  struct StoreSums {
    template <class Unit>
    GNOMON_DETAIL_INLINE static void run(const HostProduct& product, index_t row, Bounds some,
                                         const Real* sums, index_t parts) {
      using P = typename Unit::template Pack<Real>;
      const Block<Real> c = product.c.from(row, 0);
      const P scale = product.scale;
      const bool accumulate = product.accumulate;
      const index_t results = product.rows() * product.columns();
      for (index_t first = some.begin; first < some.end; first += Unit::lanes) {
        const int lanes = static_cast<int>(lesser<index_t>(some.end - first, Unit::lanes));
        P total = load_first<Unit>(sums + first, lanes);
        for (index_t part = 1; part < parts; part = unrelated(part + 1)) {
          total = total + load_first<Unit>(sums + part * results + first, lanes);
        }
        const LaneWalk to{address_of(c.at(0, first)), c.column_step * kSizeOf<Real>};
        Unit::template store<Real>(
            to, 0, lanes,
            accumulate ? multiply_add(total, scale, Unit::template load<Real>(to, 0, lanes))
                       : total * scale);
      }
    }
  };
};

enum class ProductForm { tiles, stream_rows, stream_columns };

struct FormOfProduct {
  ProductForm form;
  /// The form is for the product's transpose.
  bool is_transposed;
};

template <class Real>
FormOfProduct form_of(const HostProduct<Real>& product) {
  constexpr index_t kPack = Factor<Real>::kPadded;
  const bool is_tall = product.columns() < product.rows();
  const index_t rows = lesser(product.rows(), product.columns());
  const MatrixLayout b = is_tall ? product.a.layout.transposed() : product.b.layout;
  if (rows <= kFewRows) {
    if (b.column_stride == 1 && b.columns >= kPack) return {ProductForm::stream_rows, is_tall};
    if (b.row_stride == 1 && (rows == 1 || b.rows >= 4 * kPack)) {
      return {ProductForm::stream_columns, is_tall};
    }
  }
  return {ProductForm::tiles, product.columns() > 1 && product.c.column_step != 1};
}

template <class Real>
class SerialProducts {
 public:
  /// Of b's block, which shares L2 with the next one and with a. On Zen 3, blocks from 96 to 288 KB
  /// and depths from 256 to 384 are within 4% of each other.
  static constexpr index_t kBlockElements = (index_t{96} << 10) / kSizeOf<Real>;
  static constexpr index_t kBlockDepth = 1536 / kSizeOf<Real>;
  /// Of the sums that a streamed product keeps in L1, and of its rows of a.
  static constexpr index_t kStreamElements = (index_t{16} << 10) / kSizeOf<Real>;

  void multiply(const HostProduct<Real>& product) const {
    const auto [form, is_transposed] = form_of(product);
    multiply(is_transposed ? product.transposed() : product, form);
  }

  void multiply(const HostProduct<Real>& product, ProductForm form) const {
    if (form == ProductForm::tiles) return multiply_blocks(product);
    const index_t parts = divide_up(product.columns() * product.rows(), kStreamElements);
    for (index_t part = 0; part < parts; ++part) {
      const index_t first = share_begin(product.columns(), part, parts);
      const index_t count = share_begin(product.columns(), part + 1, parts) - first;
      stream(product.part(0, product.rows(), first, count), form == ProductForm::stream_rows);
    }
  }

 private:
  static constexpr index_t kPadded = Factor<Real>::kPadded;
  static constexpr index_t kRoomOfB = kBlockElements + 64 * kPadded;
  static constexpr index_t kRoomOfA = 516 * kBlockDepth;
  /// For lines that are converted before they are transposed.
  static constexpr index_t kRoomOfLines = 64 * kBlockDepth;

  void multiply_blocks(const HostProduct<Real>& product) const {
    const index_t depth = even_part(product.depth(), kBlockDepth);
    // A copy of a pays only if several tiles read it, and it is too large for L1.
    const bool is_small = product.rows() * depth <= kStreamElements ||
                          (product.columns() <= tile_columns<Real>() && depth <= 32);
    const bool a_stays = product.a.is_real() && (product.a.has_dense_rows() || is_small);
    const index_t most_rows = kRoomOfA / round_up(depth, kPadded) / kTileRows * kTileRows;
    const index_t rows = round_up(even_part(product.rows(), most_rows), kTileRows);
    for (index_t row = 0; row < product.rows(); row += rows) {
      const HostProduct<Real> band = product.part(row, rows, 0, product.columns());
      for (index_t k = 0; k < product.depth(); k += depth) {
        const HostProduct<Real> terms = band.terms(k, depth);
        const Factor<Real> next_b =
            band.b.part(lesser(k + depth, band.depth()), depth, 0, band.columns());
        sweep(terms, a_stays ? terms.a.in_place() : with_dense_rows(terms.a), next_b);
      }
    }
  }

  /// Takes all the columns of b past one block of a.
  void sweep(const HostProduct<Real>& product, Block<const Real> a,
             const Factor<Real>& next_b) const {
    const index_t depth = product.depth();
    const index_t width = tile_columns<Real>();
    const index_t columns = kBlockElements / greater<index_t>(depth, 64) / width * width;
    for (index_t column = 0; column < product.columns(); column += columns) {
      const Factor<Real> b = product.b.part(0, depth, column, columns);
      const Factor<Real> next = column + columns < product.columns()
                                    ? product.b.part(0, depth, column + columns, columns)
                                    : next_b.part(0, depth, 0, columns);
      Lookahead ahead;
      if (next.layout.rows > 0) {
        ahead = next.lookahead(divide_up(product.rows(), kTileRows) *
                               divide_up(b.layout.columns, width) * depth);
      }
      multiply_tiles<Real>({product.rows(), b.layout.columns, depth, a, in_panels(b),
                            product.c.from(0, column), product.scale, product.accumulate},
                           ahead);
    }
  }

  /// Each tile's columns of b in one piece of memory.
  Block<const Real> in_panels(const Factor<Real>& b) const {
    const index_t depth = b.layout.rows;
    const index_t columns = b.layout.columns;
    const index_t width = tile_columns<Real>();
    if (b.is_real() && b.has_dense_rows() && columns % kPadded == 0 &&
        depth * b.layout.row_stride <= kStreamElements && b.layout.row_stride > 0) {
      return b.in_place();
    }
    // With a spare row, the panels do not compete for the same sets of the cache.
    const Block<Real> panels{room_of_b(), width, depth + 1};
    if (b.has_dense_rows()) {
      b.loops.copy(
          {b.address, b.pitch(), depth, columns, panels.data, width, width, width * (depth + 1)});
      return panels;
    }
    for (index_t column = 0; column < columns; column += width) {
      const Factor<Real> lines = b.part(0, depth, column, width).transposed();
      const Block<Real> panel{panels.at(0, column), width};
      if (lines.layout.rows < width) std::fill_n(panel.data, depth * width, Real{0});
      transpose_block(lines.is_real() ? lines.in_place() : lines.copied(room_of_lines()),
                      lines.layout.rows, depth, panel);
    }
    return panels;
  }

  void stream(const HostProduct<Real>& product, bool by_rows) const {
    const index_t rows = product.rows();
    const index_t columns = product.columns();
    const Block<Real> sums{room_of_b(), round_up(columns, kPadded)};
    std::fill_n(sums.data, rows * sums.row_step, Real{0});
    const index_t depth = kStreamElements / rows / kPadded * kPadded;
    for (index_t k = 0; k < product.depth(); k += depth) {
      const HostProduct<Real> part = product.terms(k, depth);
      const Factor<Real>& b = part.b;
      const index_t pitch =
          (by_rows ? b.layout.row_stride : b.layout.column_stride) * b.loops.element_bytes;
      (by_rows ? b.loops.stream_rows : b.loops.stream_columns)(
          {rows, columns, part.depth(), with_dense_rows(part.a), b.address, pitch, sums});
    }
    const index_t lanes = register_bytes() / kSizeOf<Real>;
    const index_t whole = by_rows ? columns / lanes * lanes : columns;
    const index_t repeated = round_up(columns, lanes) - columns;
    for (index_t row = 0; row < rows; ++row) {
      product.store_sums(row, {0, whole}, sums.at(row, 0));
      if (whole < columns) product.store_sums(row, {whole, columns}, sums.at(row, repeated));
    }
  }

  Block<const Real> with_dense_rows(const Factor<Real>& a) const {
    if (a.has_dense_rows()) return a.is_real() ? a.in_place() : a.copied(room_of_a());
    const Block<Real> rows{room_of_a(), round_up(a.layout.columns, kPadded)};
    const index_t section = kRoomOfLines / round_up(a.layout.rows, kPadded);
    for (index_t k = 0; k < a.layout.columns; k += section) {
      const Factor<Real> lines = a.part(0, a.layout.rows, k, section).transposed();
      transpose_block(a.is_real() ? lines.in_place() : lines.copied(room_of_lines()),
                      lines.layout.rows, a.layout.rows, rows.from(0, k));
    }
    return rows;
  }

  Real* room_of_b() const { return reinterpret_cast<Real*>(room_.data()); }
  Real* room_of_a() const { return room_of_b() + kRoomOfB; }
  Real* room_of_lines() const { return room_of_a() + kRoomOfA; }

  ThreadRoom<SerialProducts> room_{(kRoomOfB + kRoomOfA + kRoomOfLines) * kSizeOf<Real>};
};

}  // namespace gnomon::detail
