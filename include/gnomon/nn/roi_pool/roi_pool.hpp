#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/gather.hpp>
#include <gnomon/expr/tie.hpp>
#include <gnomon/nn/regions.hpp>
#include <gnomon/nn/roi_pool/cpu.hpp>

namespace gnomon {

struct RoiPoolOptions {
  index_t height = 0;
  index_t width = 0;
  double spatial_scale = 1;
};

namespace detail {

/// A region's rows or columns, in whole pixels.
struct RegionSide {
  index_t first;
  index_t length;

  /// Bin `bin` of `bins`, cut to the image. Exact, where floats are at times a pixel off.
  GNOMON_DETAIL_INLINE Bounds pixels_of(index_t bin, index_t bins, index_t extent) const {
    return {
        clamped<index_t>(first + quick_quotient(bin * length, bins), 0, extent),
        clamped<index_t>(first + quick_quotient((bin + 1) * length + bins - 1, bins), 0, extent)};
  }
};

/// Its slots are the region, and the bin's row and column. With `kArgmax` it loads a Tuple.
/// With `kNumbered` the second counts all of a region's bins, so that their two axes can merge.
template <class Input, class Regions, bool kArgmax, bool kNumbered>
struct RoiPool : NodeOver<typename Input::Value, 3 + Regions::slots + Input::slots, 200> {
  using T = typename Input::Value;
  using Results = std::conditional_t<kArgmax, Tuple<T, index_t>, Tuple<T>>;
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  static constexpr bool checks_indices = true;
  static constexpr bool binds = true;
  static constexpr bool splits_tall_packs = Input::splits_tall_packs || Input::calls_user;
  static constexpr int lane_bytes = kArgmax ? 8 : Input::lane_bytes;
  /// Gives each GPU thread one bin.
  static constexpr int stored_bytes = 16;

  Input input;
  Regions regions;
  Shape<4> shape;
  StridesOf<Input> image_stride;
  StridesOf<Input> row_stride;
  StridesOf<Input> column_stride;
  StridesOf<Regions> field_stride;
  index_t bins_high;
  index_t bins_wide;
  Real scale;
  IndexSite batch_site;
  IndexSite box_site;

  struct Box {
    index_t image = -1;
    RegionSide rows{};
    RegionSide columns{};
  };

  template <class At>
  GNOMON_DETAIL_INLINE Box box_of(const At& at, int lane) const {
    const index_t region = at.located(0).at(lane);
    const auto fields = Probe<Regions, At>(at.after(3)).fixed_at(lane);
    const index_t image =
        image_of_region(fields.value(regions), region, shape[0], *at.faults, batch_site);
    if (image < 0) return {};
    index_t corners[4];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int i = 0; i < 4; ++i) {
      const Real scaled =
          static_cast<Real>(fields.moved(field_stride, i + 1).value(regions)) * scale;
      if (!is_usable_coordinate(scaled, region, i, *at.faults, box_site)) return {};
      corners[i] = static_cast<int>(libm::round(scaled));
    }
    return {image,
            {corners[1], greater<index_t>(corners[3] - corners[1] + 1, 1)},
            {corners[0], greater<index_t>(corners[2] - corners[0] + 1, 1)}};
  }

  struct Best {
    T value{};
    index_t position = -1;
  };

  /// Unused without `kArgmax`, and then narrow enough for any pack.
  template <class At>
  using Positions = PackOf<At, std::conditional_t<kArgmax, index_t, std::int32_t>>;

  template <class At>
  GNOMON_DETAIL_INLINE static Positions<At> as_position(index_t position) {
    return static_cast<typename Positions<At>::Value>(position);
  }

  template <class At>
  GNOMON_DETAIL_INLINE static auto results(const At& /*at*/, const PackOf<At, T>& values,
                                           [[maybe_unused]] const Positions<At>& positions) {
    if constexpr (kArgmax) {
      return tuple_of(values, positions);
    } else {
      return values;
    }
  }

  struct Bin {
    index_t image = -1;
    Bounds rows{};
    Bounds columns{};
  };

  template <class At>
  GNOMON_DETAIL_INLINE Bin bin_of(const At& at, int lane) const {
    const Box box = box_of(at, lane);
    if (box.image < 0) return {};
    const index_t number = at.located(1).at(lane);
    const index_t row = kNumbered ? quick_quotient(number, bins_wide) : number;
    const Bounds rows = box.rows.pixels_of(row, bins_high, shape[2]);
    const Bounds columns = box.columns.pixels_of(
        kNumbered ? number - row * bins_wide : at.located(2).at(lane), bins_wide, shape[3]);
    if (rows.begin == rows.end || columns.begin == columns.end) return {};
    return {box.image, rows, columns};
  }

  /// A dense row runs along the channels of one bin, which it keeps in the cells of its slots.
  template <class At>
  GNOMON_DETAIL_INLINE void bind(const At& at, typename At::Unit::Cell* cells) const {
    static_assert(sizeof(Bin) <= 3 * sizeof(typename At::Unit::Cell));
    const Bin bin = bin_of(at, 0);
    __builtin_memcpy(static_cast<void*>(cells + at.slot), &bin, sizeof bin);
  }

  template <class At>
    requires(At::bound)
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    Bin bin;
    __builtin_memcpy(static_cast<void*>(&bin), at.cells + at.slot, sizeof bin);
    return best_of_lanes(at, bin);
  }

  /// The first NaN of a bin, or else its first largest element, for each lane of a pack.
  template <class At>
  GNOMON_DETAIL_INLINE auto best_of_lanes(const At& at, const Bin& bin) const {
    if (bin.image < 0) return results(at, T{}, -1);
    const auto image =
        Probe<Input, At>(at.after(3 + Regions::slots)).moved(image_stride, bin.image);
    PackOf<At, T> best = kBottom<T>;
    Positions<At> positions = as_position<At>(bin.rows.begin * shape[3] + bin.columns.begin);
    GNOMON_DETAIL_NO_UNROLL
    for (index_t row = bin.rows.begin; row < bin.rows.end; ++row) {
      const auto line = image.moved(row_stride, row);
      GNOMON_DETAIL_NO_UNROLL
      for (index_t column = bin.columns.begin; column < bin.columns.end; ++column) {
        const auto pixel = line.moved(column_stride, column);
        const auto values = [&]() GNOMON_DETAIL_LAMBDA {
          if constexpr (At::is_tall) {
            return pixel.load(input, at.begin, at.end);
          } else {
            return pixel.load_spread(input);
          }
        }();
        // NOLINTNEXTLINE(misc-redundant-expression)
        const auto stays = (values <= best) | (best != best);
        if constexpr (kArgmax) {
          positions = choose(stays, positions, as_position<At>(row * shape[3] + column));
        }
        best = choose(stays, best, values);
      }
    }
    return results(at, best, positions);
  }

  /// The same for one lane.
  template <class At>
  GNOMON_DETAIL_INLINE Best best_of(const At& at, int lane, const Bin& bin) const {
    if (bin.image < 0) return {};
    const auto image = Probe<Input, At>(at.after(3 + Regions::slots))
                           .fixed_at(lane)
                           .moved(image_stride, bin.image);
    const index_t first = bin.rows.begin * shape[3] + bin.columns.begin;
    // A bin lies within the limit of the coordinates, and a GPU counts faster in 32 bits.
    const int height = static_cast<int>(bin.rows.end - bin.rows.begin);
    const int width = static_cast<int>(bin.columns.end - bin.columns.begin);
    Best best{kBottom<T>, first};
    auto line = image.moved(row_stride, bin.rows.begin).moved(column_stride, bin.columns.begin);
    GNOMON_DETAIL_NO_UNROLL
    for (int row = 0; row < height; ++row) {
      auto pixel = line;
      GNOMON_DETAIL_NO_UNROLL
      for (int column = 0; column < width; ++column, pixel = pixel.moved(column_stride, 1)) {
        const T value = pixel.value(input);
        const index_t position = first + row * shape[3] + column;
        if (__builtin_expect(is_nan(value), 0)) return {value, position};
        best.position = value > best.value ? position : best.position;
        best.value = value > best.value ? value : best.value;
      }
      line = line.moved(row_stride, 1);
    }
    return best;
  }

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    PackOf<At, T> values = T{};
    Positions<At> positions = 0;
    const bool one_bin = (at.walks[0].step | at.walks[1].step | at.walks[2].step) == 0;
    if constexpr (At::is_tall) {
      if (one_bin) return best_of_lanes(at, bin_of(at, at.begin));
    }
    Bin bin;
    GNOMON_DETAIL_NO_UNROLL
    for (int lane = at.begin; lane < at.end; ++lane) {
      if (lane == at.begin || !one_bin) bin = bin_of(at, lane);
      const Best best = best_of(at, lane, bin);
      values = choose(At::Unit::iota() == lane, PackOf<At, T>(best.value), values);
      positions = choose(At::Unit::iota() == lane, as_position<At>(best.position), positions);
    }
    return results(at, values, positions);
  }

  /// A pack of a plain tensor's channels goes through all the bins of a region.
  bool fill(const CpuPanel& given) const
    requires(std::is_same_v<Input, Leaf<T>> && sizeof(T) >= 4 && kNumbered)
  {
    constexpr index_t kWidestPack = 16;
    constexpr int kOutputs = Results::size;
    const PanelWalk* const own = given.walks + kOutputs;
    const PanelWalk& source = own[RoiPool::slots - 1];
    if ((own[0].lane_step | own[1].lane_step) != 0 || given.lanes < kWidestPack ||
        shape[2] * shape[3] > kTop<std::int32_t>) {
      return false;
    }
    const auto panel = given.in_registers<serial::Unit<cpu, 1>, kOutputs + RoiPool::slots>();
    PooledBins pooled{given.lanes,
                      source.lane_step,
                      row_stride[0],
                      column_stride[0],
                      static_cast<std::int32_t>(shape[3]),
                      given.walks[0],
                      kArgmax ? given.walks[1] : PanelWalk{},
                      0,
                      {}};
    for (index_t row = 0; row < given.rows; ++row) {
      const auto walks = panel.row(row);
      const auto [image, rows, columns] = bin_of(panel.some(walks, 0, 1).after(kOutputs), 0);
      pooled.bins[pooled.count++] = {
          source.offset + row * source.row_step + image * image_stride[0] +
              rows.begin * pooled.row_stride + columns.begin * pooled.column_stride,
          rows.end - rows.begin, columns.end - columns.begin,
          static_cast<std::int32_t>(rows.begin * shape[3] + columns.begin)};
      if (pooled.count < PooledBins::kMostBins && row + 1 < given.rows) continue;
      vectorised<PoolKernel, PoolPlanes<T>, kSizeOf<T>>()(pooled);
      pooled.maxima.offset += pooled.count * pooled.maxima.row_step;
      pooled.argmax.offset += pooled.count * pooled.argmax.row_step;
      pooled.count = 0;
    }
    return true;
  }
};

template <bool kArgmax, class E, class Rois>
auto roi_pool_of(E&& source, Rois&& boxes, const RoiPoolOptions& options, const Call& call) {
  static_assert(kRankOf<E> == 4 && kRankOf<Rois> == 2,
                "gnomon: wrong rank: roi_pool needs x of (N, C, H, W) and rois of (R, 5)");
  const auto x = gatherable(std::forward<E>(source), call);
  const auto rois = gatherable(std::forward<Rois>(boxes), call);
  check_regions(x.extents, rois.extents, options.height, options.width, options.spatial_scale,
                call);
  const Shape shape{rois.extents[0], x.extents[1], options.height, options.width};
  check_extents(shape, call);

  constexpr bool kNumbered = std::is_same_v<CommonDevice<E, Rois>, cpu>;
  using Node = RoiPool<NodeOf<decltype(x)>, NodeOf<decltype(rois)>, kArgmax, kNumbered>;
  Node node{{},
            x.node,
            rois.node,
            x.extents,
            strides_along(x, 0),
            strides_along(x, 2),
            strides_along(x, 3),
            strides_along(rois, 1),
            options.height,
            options.width,
            static_cast<typename Node::Real>(options.spatial_scale),
            index_site(call, "batch index", rois.extents),
            coordinate_site(call, rois.extents)};
  return Builder<CommonDevice<E, Rois>, 4, ValueOf<E>, Node>(node, shape)
      .add_coordinate(0, 0, Role::lookup)
      .add({.role = Role::lookup}, kNumbered ? Shape{0, 0, options.width, 1} : Shape{0, 0, 1, 0})
      .add({.role = Role::lookup}, Shape{0, 0, 0, kNumbered ? 0 : 1})
      .add_child(rois, {{0, -1, -1, -1}}, Role::indirect)
      .add_child(x, {{-1, 1, -1, -1}}, Role::indirect)
      .finish();
}

}  // namespace detail

/// The maximum of each bin of each region. x is (N, C, H, W); rois is (R, 5), with rows
/// `[batch x1 y1 x2 y2]`; the result is (R, C, height, width). A negative batch marks a padding
/// row.
template <Expression E, Expression Rois>
[[nodiscard]] auto roi_pool(E&& x, Rois&& rois, RoiPoolOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  return detail::roi_pool_of<false>(std::forward<E>(x), std::forward<Rois>(rois), options,
                                    {"roi_pool", caller});
}

/// For `tie(y, argmax) =`. The argmax is `row * W + column`, or -1 for an empty bin.
template <Expression E, Expression Rois>
[[nodiscard]] auto roi_pool_with_argmax(E&& x, Rois&& rois, RoiPoolOptions options = {},
                                        SourceLocation caller = SourceLocation::current()) {
  auto both = detail::roi_pool_of<true>(std::forward<E>(x), std::forward<Rois>(rois), options,
                                        {"roi_pool_with_argmax", caller});
  return detail::Joint<decltype(both), detail::ValueOf<E>, index_t>{std::move(both)};
}

}  // namespace gnomon
