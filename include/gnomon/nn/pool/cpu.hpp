#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/nn/pool/node.hpp>
#include <gnomon/runtime/thread_room.hpp>

// The CPU's loops for pooling. They fold a band of windows' rows into a tile, and
// then across it, in the order of the general way.
namespace gnomon::detail {

struct PooledRows {
  static constexpr int kTileBytes = 8 << 10;
  /// What whole packs may touch past a row of the tile.
  static constexpr index_t kSlack = 48;

  /// The results, and where each one's window starts: in x, and on each of three axes.
  PanelWalk to;
  PanelWalk from;
  PanelWalk starts[kMostSpatialAxes];
  index_t rows;
  index_t lanes;
  PoolWindows<kMostSpatialAxes> windows;
  index_t layer_stride;
  index_t row_stride;
  /// It reads straight from a tensor that is beyond the cache.
  bool prefetches;

  /// The positions that the windows of one row cover.
  GNOMON_DETAIL_INLINE index_t width() const {
    return (lanes - 1) * starts[2].lane_step + windows.axes[2].kernel;
  }
};

template <class T, class Op>
struct PoolRows {
  /// `room` is for the windows' sizes along a row, and then for the tile.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const PooledRows& shared, char* room) {
    using P = typename Unit::template Pack<T>;
    constexpr index_t kTile = PooledRows::kTileBytes / kSizeOf<T>;
    const PooledRows pooled = shared;
    T* const sizes = reinterpret_cast<T*>(room);
    T* const tile = sizes + kTile;
    const index_t pitch = round_up(pooled.width(), Unit::lanes);
    const index_t band = lesser(pooled.rows, kTile / pitch);
    const Bounds inside{
        greater<index_t>(-pooled.starts[2].offset, 0),
        lesser(pooled.width(), pooled.windows.axes[2].extent - pooled.starts[2].offset)};
    const P identity = Op::template identity<T>();
    if (inside.end - inside.begin < pooled.width() || pooled.lanes < Unit::lanes) {
      for (index_t i = 0; i < band * pitch + PooledRows::kSlack; i += Unit::lanes) {
        Unit::template store_block<T>(tile + i, identity);
      }
    }
    const bool averages = !std::is_same_v<Op, op::Maximum> && pooled.windows.type == PoolType::avg;
    for (index_t lane = 0; averages && lane < greater<index_t>(pooled.lanes, Unit::lanes); ++lane) {
      const index_t steps = lesser(lane, pooled.lanes - 1);
      sizes[lane] =
          size_along(pooled, 2, pooled.starts[2].offset + steps * pooled.starts[2].lane_step);
    }
    for (Bounds rows{0, 0}; rows.end < pooled.rows;) {
      rows = {rows.end, rows.end + rows_alike(pooled, rows.end, band)};
      fold_down<Unit>(pooled, rows, inside, tile, pitch);
      fold_across<Unit>(pooled, rows, tile, pitch, averages ? sizes : nullptr);
    }
  }

  /// How many rows from `row` on have windows that the image's edges cut alike.
  GNOMON_DETAIL_INLINE static index_t rows_alike(const PooledRows& pooled, index_t row,
                                                 index_t most) {
    most = lesser(most, pooled.rows - row);
    for (int axis = 0; axis < 2; ++axis) {
      const index_t step = pooled.starts[axis].row_step;
      if (step == 0) continue;
      const index_t start = start_of(pooled, axis, row);
      const index_t room =
          pooled.windows.axes[axis].extent - pooled.windows.axes[axis].kernel - start;
      if (start < 0 || room < 0) return 1;
      most = lesser(most, quick_quotient(step > 0 ? room : start, magnitude(step)) + 1);
    }
    return most;
  }

  GNOMON_DETAIL_INLINE static index_t start_of(const PooledRows& pooled, int axis, index_t row) {
    return pooled.starts[axis].offset + row * pooled.starts[axis].row_step;
  }

  GNOMON_DETAIL_INLINE static T size_along(const PooledRows& pooled, int axis, index_t start) {
    return static_cast<T>(pooled.windows.axes[axis].size(start, pooled.windows.counts_pad));
  }

  /// Calls `body(i)` for packs that cover [begin, end). The last may overlap the one before, and an
  /// only one may pass the end.
  template <class Unit, class Body>
  GNOMON_DETAIL_INLINE static void cover(index_t begin, index_t end, const Body& body) {
    const index_t last = end - Unit::lanes;
    for (index_t i = begin; i < last; i += Unit::lanes) {
      keep_branches();
      body(i);
    }
    body(greater(last, begin));
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void fold_down(const PooledRows& pooled, Bounds rows, Bounds inside,
                                             T* totals, index_t pitch) {
    const Bounds layers = pooled.windows.axes[0].inside(start_of(pooled, 0, rows.begin));
    const Bounds lines = pooled.windows.axes[1].inside(start_of(pooled, 1, rows.begin));
    index_t top = pooled.from.offset + rows.begin * pooled.from.row_step +
                  layers.begin * pooled.layer_stride + lines.begin * pooled.row_stride;
    const index_t deep = layers.end - layers.begin;
    const index_t high = lines.end - lines.begin;
    const auto fold = [&](index_t height, const auto& read) GNOMON_DETAIL_LAMBDA {
      auto total = read(top);
      for (index_t line = 1; line < height; ++line) {
        total = Op{}(total, read(top + line * pooled.row_stride));
      }
      for (index_t layer = 1; __builtin_expect(layer < deep, 0); ++layer) {
        for (index_t line = 0; line < height; ++line) {
          total = Op{}(total, read(top + layer * pooled.layer_stride + line * pooled.row_stride));
        }
      }
      return total;
    };
    // Memory would otherwise stand idle during `fold_across`.
    const index_t fetched =
        pooled.prefetches && pooled.from.row_step <= kFetchDistance ? pooled.from.row_step : 0;
    const auto for_each_row = [&](const auto& body) GNOMON_DETAIL_LAMBDA {
      index_t left = rows.end - rows.begin;
      do {
        keep_branches();
        for (index_t byte = 0; __builtin_expect(byte < fetched, 0); byte += 64) {
          prefetch_lines<1, true>(top + byte + kFetchDistance);
        }
        body();
        top += pooled.from.row_step;
        totals += pitch;
      } while (--left > 0);
    };
    if (inside.end - inside.begin < Unit::lanes) {
      const auto count = static_cast<int>(inside.end - inside.begin);
      return for_each_row([&]() GNOMON_DETAIL_LAMBDA {
        const auto total = fold(high, [&](index_t place) GNOMON_DETAIL_LAMBDA {
          return Unit::template load<T>({place + inside.begin * kSizeOf<T>, kSizeOf<T>}, 0, count);
        });
        Unit::template store_block<T>(
            totals + inside.begin,
            choose(Unit::between(0, count), total, decltype(total)(Op::template identity<T>())));
      });
    }
    with_short_count(high, [&](index_t height) GNOMON_DETAIL_LAMBDA {
      for_each_row([&]() GNOMON_DETAIL_LAMBDA {
        cover<Unit>(inside.begin, inside.end, [&](index_t i) GNOMON_DETAIL_LAMBDA {
          Unit::template store_block<T>(totals + i,
                                        fold(height, [&](index_t place) GNOMON_DETAIL_LAMBDA {
                                          return Unit::template load_dense<T>({place, 0}, i);
                                        }));
        });
      });
    });
  }

  /// A loop of two or three turns costs more than its body, unless the compiler knows the count.
  template <class Body>
  GNOMON_DETAIL_INLINE static void with_short_count(index_t count, const Body& body) {
    if (count == 2) return body(2);
    if (count == 3) return body(3);
    body(count);
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void fold_across(const PooledRows& pooled, Bounds rows,
                                               const T* totals, index_t pitch, const T* sizes) {
    using P = typename Unit::template Pack<T>;
    const index_t stride = pooled.starts[2].lane_step;
    const P area = sizes == nullptr ? T{1}
                                    : size_along(pooled, 0, start_of(pooled, 0, rows.begin)) *
                                          size_along(pooled, 1, start_of(pooled, 1, rows.begin));
    // A short row may spill into the next ones, which are written later.
    const bool adjacent = pooled.to.row_step == pooled.lanes * kSizeOf<T>;
    const index_t roomy_rows =
        pooled.lanes >= Unit::lanes
            ? pooled.rows
            : (adjacent ? pooled.rows - quick_quotient(Unit::lanes - 1, pooled.lanes) : 0);
    const auto block = [](const T* from)
                           GNOMON_DETAIL_LAMBDA { return Unit::template load_block<T>(from); };
    const auto for_each_pack = [&](const auto& total_at) GNOMON_DETAIL_LAMBDA {
      index_t row = rows.begin;
      do {
        keep_branches();
        T* const results = pointer_at<T>(pooled.to.offset + row * pooled.to.row_step);
        cover<Unit>(0, pooled.lanes, [&](index_t lane) GNOMON_DETAIL_LAMBDA {
          P total = total_at(totals + lane * stride);
          if (sizes != nullptr) total = total / (area * block(sizes + lane));
          if (__builtin_expect(row < roomy_rows, 1))
            return Unit::template store_block<T>(results + lane, total);
          Unit::template store<T>({address_of(results), kSizeOf<T>}, 0,
                                  static_cast<int>(pooled.lanes), total);
        });
        totals += pitch;
      } while (++row < rows.end);
    };
    const auto with_width = [&](index_t width) GNOMON_DETAIL_LAMBDA {
      if (stride == 2) {
        return for_each_pack([&](const T* from) GNOMON_DETAIL_LAMBDA {
          P total = every_other(block(from), block(from + Unit::lanes), Constant<0>{});
          for (index_t j = 1; j < width; ++j) {
            const T* const odd = from + j - 1;
            total = Op{}(total, every_other(block(odd), block(odd + Unit::lanes), Constant<1>{}));
          }
          return total;
        });
      }
      for_each_pack([&](const T* from) GNOMON_DETAIL_LAMBDA {
        const auto column = [&](index_t j) GNOMON_DETAIL_LAMBDA {
          return stride == 1
                     ? block(from + j)
                     : Unit::template load_spread<T>({address_of(from + j), stride * kSizeOf<T>});
        };
        P total = column(0);
        for (index_t j = 1; j < width; ++j) total = Op{}(total, column(j));
        return total;
      });
    };
    with_short_count(pooled.windows.axes[2].kernel, with_width);
  }
};

template <class Child, int K>
  requires(sizeof(typename Child::Value) >= 4)
struct PoolPanel<Pool<Child, K, false>> {
  using T = typename Child::Value;
  using Node = Pool<Child, K, false>;
  static constexpr int kSource = 1 + K;

  /// The loops want long lanes along the last axis, and adjacent results. So any spatial axis may
  /// play the last one, and the results may go through a tile.
  static bool try_to_run(const Node& given, const CpuPanel& whole) {
    // A small image of a formula does not pay for its tile.
    if (Child::kind != NodeKind::leaf && whole.rows * whole.lanes < 100 && whole.lanes > 3)
      return false;
    PanelWalk walks[1 + Node::slots];
    CpuPanel panel = whole.part(walks, {0, whole.rows}, {0, whole.lanes}, 1 + Node::slots);
    const auto axis_along = [&](index_t PanelWalk::* step) {
      int axis = K - 1;
      while (axis >= 0 && walks[1 + axis].*step == 0) --axis;
      return axis;
    };
    const bool is_short =
        panel.lanes * (axis_along(&PanelWalk::lane_step) < 0 ? 2 : 1) < kShortLanes;
    if (is_short && panel.rows > 2 * panel.lanes && axis_along(&PanelWalk::row_step) >= 0) {
      std::swap(panel.rows, panel.lanes);
      for (PanelWalk& walk : walks) std::swap(walk.lane_step, walk.row_step);
    }
    const int axis = axis_along(&PanelWalk::lane_step);
    if (axis < 0) return false;
    Node node = given;
    std::swap(node.windows.axes[axis], node.windows.axes[K - 1]);
    std::swap(node.strides[axis], node.strides[K - 1]);
    std::swap(walks[1 + axis], walks[K]);
    return walks[0].lane_step == kSizeOf<T> ? run_along_last_axis(node, panel)
                                            : run_through_tile(node, panel);
  }

 private:
  static constexpr index_t kShortLanes = 12;

  static bool run_through_tile(const Node& node, const CpuPanel& panel) {
    constexpr index_t kElements = kTileBytes / kSizeOf<T>;
    const ThreadRoom<PoolWindows<1>> room(kTileBytes);
    const index_t width = lesser(panel.lanes, kElements / lesser<index_t>(panel.rows, 16));
    const index_t height = kElements / width;
    for (index_t row = 0; row < panel.rows; row += height) {
      for (index_t lane = 0; lane < panel.lanes; lane += width) {
        PanelWalk walks[1 + Node::slots];
        const CpuPanel part =
            panel.part(walks, {row, row + height}, {lane, lane + width}, 1 + Node::slots);
        const PanelWalk to = std::exchange(
            walks[0], {address_of(room.data()), kSizeOf<T>, part.lanes * kSizeOf<T>, 0});
        if (!run_along_last_axis(node, part)) return false;
        copy_panel<kSizeOf<T>>(walks[0], to, part.rows, part.lanes);
      }
    }
    return true;
  }

  __attribute__((noinline)) static bool run_along_last_axis(const Node& node,
                                                            const CpuPanel& panel) {
    PooledRows pooled{panel.walks[0],
                      {},
                      {},
                      panel.rows,
                      panel.lanes,
                      {{}, node.windows.type, node.windows.counts_pad},
                      0,
                      0,
                      panel.access.prefetches && Child::kind == NodeKind::leaf};
    for (int k = 0; k < K; ++k) {
      pooled.starts[kMostSpatialAxes - K + k] = panel.walks[1 + k];
      pooled.windows.axes[kMostSpatialAxes - K + k] = node.windows.axes[k];
    }
    PanelWalk& across = pooled.starts[2];
    bool follows_last_axis =
        (pooled.starts[0].lane_step | pooled.starts[1].lane_step | across.row_step) == 0 &&
        across.lane_step >= 1;
    for (int slot = 0; slot < Child::slots; ++slot) {
      follows_last_axis &=
          panel.walks[kSource + slot].lane_step == across.lane_step * node.strides[K - 1][slot];
    }
    if (!follows_last_axis) return false;
    // A long row goes in even parts that fit the tile.
    const index_t room = PooledRows::kTileBytes / kSizeOf<T> - pooled.windows.axes[2].kernel;
    const index_t most = room / across.lane_step;
    if (most < 64 || (across.lane_step > 2 && panel.lanes < 16)) return false;
    const index_t parts = panel.lanes <= most ? 1 : divide_up(panel.lanes, most);
    for (index_t part = 0; part < parts; ++part) {
      pooled.lanes = parts == 1 ? panel.lanes
                                : share_begin(panel.lanes, part + 1, parts) -
                                      share_begin(panel.lanes, part, parts);
      const index_t first_lane = parts == 1 ? 0 : share_begin(panel.lanes, part, parts);
      if (!run_on_tensor(node, panel, pooled, first_lane))
        run_on_bands(node, panel, pooled, first_lane);
      for (PanelWalk* line : {&pooled.to, &across}) line->offset += pooled.lanes * line->lane_step;
    }
    return true;
  }

  static void run(const PooledRows& pooled) {
    using Loop = void (*)(const PooledRows&, char*);
    const Loop loop = pooled.windows.type == PoolType::max
                          ? vectorised<Loop, PoolRows<T, op::Maximum>, kSizeOf<T>>()
                          : vectorised<Loop, PoolRows<T, Plus>, kSizeOf<T>>();
    const ThreadRoom<PooledRows> room(2 * PooledRows::kTileBytes + PooledRows::kSlack * kSizeOf<T>);
    loop(pooled, room.data());
  }

  static bool run_on_tensor([[maybe_unused]] const Node& node,
                            [[maybe_unused]] const CpuPanel& panel,
                            [[maybe_unused]] PooledRows& pooled,
                            [[maybe_unused]] index_t first_lane) {
    if constexpr (std::is_same_v<Child, Leaf<T>>) {
      if (node.strides[K - 1][0] != kSizeOf<T>) return false;
      pooled.from = panel.walks[kSource];
      pooled.from.offset += first_lane * pooled.from.lane_step;
      pooled.layer_stride = K > 2 ? node.strides[0][0] : 0;
      pooled.row_stride = K > 1 ? node.strides[greater(K - 2, 0)][0] : 0;
      run(pooled);
    }
    return std::is_same_v<Child, Leaf<T>>;
  }

  /// Computes what a band of rows reads, once, into a tile that then stands for the tensor.
  static void run_on_bands(const Node& node, const CpuPanel& panel, const PooledRows& whole,
                           index_t first_lane) {
    const Filler<Child, T> filler(node.child);
    const auto& axes = whole.windows.axes;
    const index_t down = whole.starts[1].row_step;
    // The panel's rows share lines if they only move down the image.
    bool shares_lines =
        K > 1 && down > 0 && down <= axes[1].kernel && whole.starts[0].row_step == 0;
    for (int slot = 0; slot < Child::slots; ++slot) {
      shares_lines &=
          panel.walks[kSource + slot].row_step == down * node.strides[greater(K - 2, 0)][slot];
    }
    const index_t pitch = whole.width() * kSizeOf<T>;
    const index_t spare_lines = kTileBytes / (pitch * axes[0].kernel) - axes[1].kernel;
    const index_t band =
        shares_lines ? clamped<index_t>(spare_lines / down + 1, 4, whole.rows + 4) : 1;
    const index_t layer = ((band - 1) * down + axes[1].kernel) * pitch;
    const ThreadRoom<PooledRows> room(layer * axes[0].kernel);
    const Bounds columns{greater<index_t>(-whole.starts[2].offset, 0),
                         lesser(whole.width(), axes[2].extent - whole.starts[2].offset)};
    for (index_t row = 0; row < whole.rows; row += band) {
      PooledRows pooled = whole;
      pooled.rows = lesser(band, whole.rows - row);
      for (PanelWalk* line : {&pooled.to, &pooled.starts[0], &pooled.starts[1]})
        line->offset += row * line->row_step;
      pooled.from = {address_of(room.data()), whole.starts[2].lane_step * kSizeOf<T>, down * pitch,
                     0};
      pooled.layer_stride = layer;
      pooled.row_stride = pitch;
      const Bounds layers = axes[0].inside(pooled.starts[0].offset);
      const index_t above = (pooled.rows - 1) * down;
      const Bounds lines{axes[1].inside(pooled.starts[1].offset).begin,
                         above + axes[1].inside(pooled.starts[1].offset + above).end};
      for (index_t depth = layers.begin; depth < layers.end; ++depth) {
        PanelWalk own[1 + Child::slots] = {
            {pooled.from.offset + depth * layer, kSizeOf<T>, pitch, 0}};
        for (int slot = 0; slot < Child::slots; ++slot) {
          const PanelWalk& walk = panel.walks[kSource + slot];
          own[1 + slot] = {walk.offset + row * walk.row_step + first_lane * walk.lane_step +
                               depth * node.strides[0][slot],
                           node.strides[K - 1][slot], node.strides[greater(K - 2, 0)][slot], 0};
        }
        filler({own, 0, 0, panel.faults}, 1, lines, columns);
      }
      run(pooled);
    }
  }
};

}  // namespace gnomon::detail
