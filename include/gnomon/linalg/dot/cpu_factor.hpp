#pragma once

#include <gnomon/linalg/dot/cpu_streams.hpp>
#include <gnomon/linalg/gemm.hpp>

// An operand of the CPU's products. Only its few loops depend on its element type.
namespace gnomon::detail {

/// Converts `lines` dense lines. Each is cut into sections of `width`, which lie `section_step`
/// apart in the copy, and is filled up with 0s to a whole pack.
template <class Real>
struct LineCopy {
  index_t from;
  index_t pitch;
  index_t lines;
  index_t length;
  Real* to;
  index_t line_step;
  index_t width;
  index_t section_step;
};

template <class Real, class T>
struct CopyLines {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const LineCopy<Real>& given) {
    constexpr index_t kLanes = Unit::lanes;
    const LineCopy<Real> copy = given;
    const index_t whole = copy.length / kLanes * kLanes;
    for (index_t line = 0; line < copy.lines; ++line) {
      const index_t from = copy.from + line * copy.pitch;
      Real* to = copy.to + line * copy.line_step;
      index_t section_end = copy.width;
      for (index_t done = 0; done < whole;) {
        keep_branches();
        store_pack<Unit>(to + done, load_as<Real, Unit, T>(from + done * kSizeOf<T>));
        done += kLanes;
        if (done != section_end) continue;
        section_end += copy.width;
        to += copy.section_step - copy.width;
      }
      if (whole == copy.length) continue;
      store_pack<Unit>(to + whole, convert<Real>(load_first<Unit>(pointer_at<const T>(from) + whole,
                                                                  copy.length - whole)));
    }
  }
};

template <class Real>
struct FactorLoops {
  using Copy = void (*)(const LineCopy<Real>&);
  using Stream = void (*)(const StreamProduct<Real>&);

  Copy copy;
  Stream stream_rows;
  Stream stream_columns;
  index_t element_bytes;

  template <class T>
  static FactorLoops of() {
    return {vectorised<Copy, CopyLines<Real, T>, kSizeOf<Real>>(),
            vectorised<Stream, StreamRows<Real, T>, kSizeOf<Real>>(),
            vectorised<Stream, StreamColumns<Real, T>, kSizeOf<Real>>(), kSizeOf<T>};
  }
};

/// A matrix whose rows or columns are dense. Its elements are `Real`, or narrower.
template <class Real>
struct Factor {
  index_t address;
  MatrixLayout layout;
  FactorLoops<Real> loops;

  template <class T>
  static Factor of(const T* data, MatrixLayout layout) {
    // An axis of extent 1 may have any stride.
    if (layout.rows == 1) layout.row_stride = layout.column_stride == 1 ? 0 : 1;
    if (layout.columns == 1) layout.column_stride = layout.row_stride == 1 ? 0 : 1;
    return {address_of(data), layout, FactorLoops<Real>::template of<T>()};
  }

  bool is_real() const { return loops.element_bytes == kSizeOf<Real>; }
  bool has_dense_rows() const { return layout.column_stride == 1; }
  /// Bytes from one dense line to the next.
  index_t pitch() const {
    return (has_dense_rows() ? layout.row_stride : layout.column_stride) * loops.element_bytes;
  }

  Factor transposed() const { return {address, layout.transposed(), loops}; }
  Factor moved(index_t elements) const {
    return {address + elements * loops.element_bytes, layout, loops};
  }

  /// At most so many rows and columns.
  Factor part(index_t row, index_t rows, index_t column, index_t columns) const {
    Factor result = moved(row * layout.row_stride + column * layout.column_stride);
    result.layout.rows = lesser(rows, layout.rows - row);
    result.layout.columns = lesser(columns, layout.columns - column);
    return result;
  }

  /// Needs `is_real()`.
  Block<const Real> in_place() const {
    return {pointer_at<const Real>(address), layout.row_stride, layout.column_stride};
  }

  /// Needs dense rows, each of which takes a multiple of `kPadded` elements of the room.
  Block<const Real> copied(Real* room) const {
    const index_t step = round_up(layout.columns, kPadded);
    loops.copy({address, pitch(), layout.rows, layout.columns, room, step, step, step});
    return {room, step};
  }

  /// Spread over so many steps of tiles.
  Lookahead lookahead(index_t steps) const {
    const MatrixLayout lines = has_dense_rows() ? layout : layout.transposed();
    // Unaligned, a run touches one more line.
    const index_t bytes = lines.columns * loops.element_bytes + 63;
    return {address, pitch(), bytes, lines.rows,
            greater<index_t>(steps / (divide_up(bytes, 64) * lines.rows), 2)};
  }

  /// The elements of the widest register.
  static constexpr index_t kPadded = 64 / kSizeOf<Real>;
};

/// Writes the transpose of a block with dense rows to one with dense rows.
template <class Real>
void transpose_block(Block<const Real> from, index_t rows, index_t columns, Block<Real> to) {
  if (lesser(rows, columns) * kSizeOf<Real> >= 16) {
    return vectorised_transposition<SignedOfSize<sizeof(Real)>>()(
        {address_of(from.data), from.row_step * kSizeOf<Real>, address_of(to.data),
         to.row_step * kSizeOf<Real>, rows, columns});
  }
  for (index_t row = 0; row < rows; ++row) {
    for (index_t column = 0; column < columns; ++column)
      *to.at(column, row) = *from.at(row, column);
  }
}

}  // namespace gnomon::detail
