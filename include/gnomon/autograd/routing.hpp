#pragma once

#include <algorithm>

#include <gnomon/autograd/gradient.hpp>

// The backward kernel of a formula computes a share for each mention of a variable. Which mentions
// are of one variable, which are broadcast and which are wanted is known only at run time, so this
// decides where each share goes. None of it depends on the formula's type.
namespace gnomon::detail {

/// A part of a region: its positions from `begin` on along one axis.
struct Section {
  Region region;
  int axis = 0;
  index_t begin = 0;
  /// The kernel adds up the shares of so many neighbours along this axis, for the mentions that are
  /// broadcast along it. Then only a fraction of them goes through memory.
  int fold_axis = 0;
  index_t fold_length = 1;
};

/// What becomes of a mention's share.
struct Route {
  /// The first mention of the same elements, which stands for all of those; or -1 if not wanted.
  int leader = -1;
  bool has_followers = false;
  /// No other leader has its gradient.
  bool is_sole_view = true;
  /// The kernel's output that it is added to, or -1. The first of all is 0, and any other is that
  /// of its own mention.
  int output = -1;
  Gradient::Opened target{};
  /// Whether the target is the gradient itself.
  bool is_direct = false;
  bool is_folded = false;
  Memory scratch;
};

/// A formula's backward kernel, with room for a `Route` and a `Share` for each mention.
struct BackwardMap {
  Span<const Mention> mentions;
  Route* routes;
  Share* shares;
  /// `dy`, if it is in memory in the type of the shares; and its gradient, if that may give it
  /// away.
  const Strided* seed;
  Gradient* seed_owner;
  void (*launch)(const BackwardMap& map, const Section& section, const Call& call);
  const void* formula;
  /// The most shares that are stored only to be summed, before the region is cut into sections.
  index_t largest_section;
  /// The axes that the kernel can fold.
  Array<bool, kMaxRank> may_fold;
};

class Router {
 public:
  Router(const BackwardMap& map, std::uint64_t pass, const Call& call) : map_(map), call_(call) {
    for (int index = 0; index < map.mentions.size; ++index) {
      const Mention& mention = map.mentions[index];
      if (mention.gradient->wanted_by != pass) continue;
      Route& route = map.routes[index];
      route.leader = index;
      for (int earlier = 0; earlier < index; ++earlier) {
        if (map.routes[earlier].leader != earlier) continue;
        if (map.mentions[earlier].gradient != mention.gradient) continue;
        if (map.mentions[earlier].at == mention.at) {
          route.leader = earlier;
          map.routes[earlier].has_followers = true;
          break;
        }
        route.is_sole_view = map.routes[earlier].is_sole_view = false;
      }
    }
  }

  /// A region that is far larger than its variables, as that of pairwise distances is, goes in
  /// sections. That bounds the memory for its shares.
  void run(const Region& region) {
    const index_t size = region.size();
    if (size == 0) return;
    index_t largest = map_.largest_section;
    for_each_leader([&](const Mention& mention, Route& /*route*/) {
      largest = greater(largest, mention.at.distinct(region).size());
    });
    if (size <= largest || map_.seed_owner != nullptr) return run_section({region});
    const index_t sections = divide_up(size, largest);
    int axis = 0;
    for (int later = 1; later < region.rank && region.extents[axis] < sections; ++later) {
      if (region.extents[later] > region.extents[axis]) axis = later;
    }
    const index_t length = divide_up(region.extents[axis], sections);
    for (Section section{region, axis}; section.begin < region.extents[axis];
         section.begin += length) {
      section.region.extents[axis] = lesser(length, region.extents[axis] - section.begin);
      run_section(section);
    }
  }

 private:
  template <class Body>
  void for_each_leader(const Body& body) const {
    for (int index = 0; index < map_.mentions.size; ++index) {
      if (map_.routes[index].leader == index) body(map_.mentions[index], map_.routes[index]);
    }
  }

  static Positions positions_in(const Section& section, Positions at) {
    at.origin += section.begin * at.strides[section.axis];
    return at;
  }

  bool gets_seed(const Mention& mention, const Route& route) const {
    return map_.seed != nullptr && mention.share_number == 0 && !route.has_followers;
  }

  /// A gradient that would only be a copy of `dy` takes its memory, as that of x does in `x +
  /// bias`.
  Gradient* heir_of_seed(const Region& region) const {
    const Gradient* const owner = map_.seed_owner;
    Gradient* heir = nullptr;
    if (owner == nullptr || owner->is_listed || owner->temporary == nullptr) return heir;
    for_each_leader([&](const Mention& mention, const Route& route) {
      Gradient& gradient = *mention.gradient;
      if (gets_seed(mention, route) && route.is_sole_view && gradient.total == nullptr &&
          &gradient.kernels == &owner->kernels && gradient.stream.ref == owner->stream.ref &&
          mention.at.are_whole(region, gradient.size)) {
        heir = &gradient;
      }
    });
    return heir;
  }

  /// Another mention whose output will hold just the share of this one, or null.
  const Route* twin_of(const Mention& mention, const Route& route) const {
    const Route* found = nullptr;
    for_each_leader([&](const Mention& other, const Route& its) {
      if (its.output >= 0 && other.share_number == mention.share_number && !route.has_followers &&
          !its.has_followers && !its.target.adds && (its.is_sole_view || !its.is_direct) &&
          its.is_folded == route.is_folded) {
        found = &its;
      }
    });
    return found;
  }

  /// Lets the kernel write each gradient that it can.
  void open_gradients(const Section& section, const Gradient* heir) {
    for_each_leader([](const Mention& /*mention*/, Route& route) {
      route.output = -1;
      route.is_direct = route.is_folded = false;
    });
    for_each_leader([&](const Mention& mention, Route& route) {
      Gradient& gradient = *mention.gradient;
      bool is_direct = &gradient != heir && mention.kernels == &gradient.kernels &&
                       !mention.at.repeat_in(section.region);
      // Two views of one gradient may overlap.
      for_each_leader([&](const Mention& other, const Route& its) {
        is_direct &= !its.is_direct || other.gradient != mention.gradient;
      });
      if (!is_direct) return;
      route.is_direct = true;
      route.output = route.leader;
      route.target = gradient.open(positions_in(section, mention.at), section.region.size(), call_);
    });
  }

  /// A fold pays for a row that is broadcast down a large region, if there is a kernel to run.
  void choose_fold(Section& section) {
    const Region& region = section.region;
    const int last = region.rank - 1;
    bool runs_kernel = false;
    for_each_leader([&](const Mention& mention, const Route& route) {
      runs_kernel |= route.is_direct || !gets_seed(mention, route);
    });
    if (!runs_kernel || region.size() < kFoldsFrom || region.rank == kMaxRank ||
        region.extents[last] < kShortestFoldedRow) {
      return;
    }
    const index_t longest = clamped<index_t>(kFoldedElements / region.extents[last], 4, 32);
    for (int axis = last - 1; axis >= 0 && section.fold_length == 1; --axis) {
      index_t length = longest;
      while (region.extents[axis] % length != 0) --length;
      if (length < 3 || !map_.may_fold[axis]) continue;
      for_each_leader([&](const Mention& mention, Route& route) {
        if (mention.at.strides[axis] != 0 || mention.at.strides[last] == 0) return;
        route.is_folded = true;
        section.fold_axis = axis;
        section.fold_length = length;
      });
    }
  }

  /// Where the share of a mention that is not direct will be, over `region`.
  Strided place_share(const Mention& mention, Route& route, const Section& section,
                      const Region& region) {
    const int bytes = mention.kernels->from_bytes;
    if (gets_seed(mention, route) && !route.is_folded) {
      Strided seed = *map_.seed;
      seed.data =
          static_cast<char*>(seed.data) + section.begin * seed.strides[section.axis] * bytes;
      return seed;
    }
    if (const Route* const twin = twin_of(mention, route)) return twin->target.view;
    const StreamRef stream = mention.gradient->stream.ref;
    route.scratch.reset();
    route.scratch = mention.kernels->allocate(region.size() * bytes, stream, call_);
    route.output = route.leader;
    route.target = {{route.scratch.get(), region.packed_strides(), stream}, false};
    return route.target.view;
  }

  void run_section(Section section) {
    Gradient* const heir = heir_of_seed(section.region);
    open_gradients(section, heir);
    choose_fold(section);
    Region folded = section.region;
    folded.extents[section.fold_axis] /= section.fold_length;
    const auto list_shares = [&](Share* first, bool is_folded) {
      Span<const Share> shares{first, 0};
      for_each_leader([&](const Mention& mention, Route& route) {
        if (route.is_direct || route.is_folded != is_folded || mention.gradient.get() == heir)
          return;
        first[shares.size++] = {
            mention.gradient.get(), positions_in(section, mention.at), mention.kernels,
            place_share(mention, route, section, is_folded ? folded : section.region)};
      });
      return shares;
    };
    const Span<const Share> whole_shares = list_shares(map_.shares, false);
    const Span<const Share> folded_shares = list_shares(map_.shares + whole_shares.size, true);

    Route* const end = map_.routes + map_.mentions.size;
    Route* const first =
        std::find_if(map_.routes, end, [](const Route& route) { return route.output >= 0; });
    if (first != end) {
      first->output = 0;
      map_.launch(map_, section, call_);
    }
    add_shares(whole_shares, section.region, call_);
    add_shares(folded_shares, folded, call_);
    if (heir == nullptr) return;
    heir->temporary = std::move(map_.seed_owner->temporary);
    heir->total = heir->temporary.get();
    heir->has_shares = true;
  }

  /// Smaller regions stay in L2, and shorter rows would not fill the lanes. The rows of one fold
  /// are worked on together, so they should stay there too.
  static constexpr index_t kFoldsFrom = index_t{1} << 15;
  static constexpr index_t kShortestFoldedRow = 64;
  static constexpr index_t kFoldedElements = 24576;

  const BackwardMap& map_;
  const Call& call_;
};

/// Makes two axes of one, of which the second has `length` positions.
inline void split_axis(Extents& strides, int axis, index_t length) {
  for (int later = kMaxRank - 1; later > axis; --later) strides[later] = strides[later - 1];
  strides[axis] *= length;
}

/// Enters the outputs in a statement, whose slots are those of `Gradients` and have the formula's.
inline void enter_outputs(Statement& statement, const BackwardMap& map, const Section& section) {
  const int count = map.mentions.size;
  const int axis = section.fold_axis;
  const bool folds = section.fold_length > 1;
  Region region = section.region;
  if (folds) {
    split_axis(region.extents, axis, 1);
    region.extents[axis] /= section.fold_length;
    region.extents[axis + 1] = section.fold_length;
    ++region.rank;
    statement.fold_slot = 2 * count;
    statement.slots[2 * count].stride[axis + 1] = 1;
  }
  for (SlotPlan& slot : statement.slots.part(2 * count + 1, statement.slots.size)) {
    slot.operand.origin += section.begin * slot.stride[section.axis];
    if (folds) split_axis(slot.stride, axis, section.fold_length);
    for (int own = 0; own < region.rank; ++own) {
      if (region.extents[own] == 1) slot.stride[own] = 0;
    }
  }
  for (int index = 0; index < count; ++index) {
    const Route& route = map.routes[index];
    if (route.output < 0) continue;
    Strided target = route.target.view;
    if (folds) split_axis(target.strides, axis, route.is_folded ? 1 : section.fold_length);
    if (route.is_folded) target.strides[axis + 1] = 0;
    const AnyView view = target.over(region, map.mentions[index].kernels->from_bytes);
    statement.enter_destination(0, route.output, view, region.shape());
    if (route.target.adds || route.is_folded)
      enter_input(statement.slots[count + route.output], view);
  }
}

}  // namespace gnomon::detail
