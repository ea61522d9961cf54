#pragma once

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
};

/// What becomes of a mention's share.
struct Route {
  /// The first mention of the same elements, which stands for all of those; or -1 if not wanted.
  int leader = -1;
  bool has_followers = false;
  /// No other leader has its gradient.
  bool is_sole_view = true;
  /// The kernel's output that it is added to, or -1.
  int output = -1;
  Gradient::Opened target{};
  /// Whether the target is the gradient itself.
  bool is_direct = false;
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

  /// An output of the kernel that will hold just the share of this mention, or null.
  const Strided* equal_share(const Mention& mention, const Route& route) const {
    const Strided* found = nullptr;
    for_each_leader([&](const Mention& other, const Route& its) {
      if (its.output >= 0 && other.share_number == mention.share_number && !route.has_followers &&
          !its.has_followers && !its.target.adds && (its.is_sole_view || !its.is_direct)) {
        found = &its.target.view;
      }
    });
    return found;
  }

  void run_section(const Section& section) {
    const Region& region = section.region;
    Gradient* const heir = heir_of_seed(region);
    int outputs = 0;
    for_each_leader([](const Mention& /*mention*/, Route& route) {
      route.output = -1;
      route.is_direct = false;
    });
    for_each_leader([&](const Mention& mention, Route& route) {
      Gradient& gradient = *mention.gradient;
      bool is_direct = &gradient != heir && mention.kernels == &gradient.kernels &&
                       !mention.at.repeat_in(region);
      // Two views of one gradient may overlap.
      for_each_leader([&](const Mention& other, const Route& its) {
        is_direct &= !its.is_direct || other.gradient != mention.gradient;
      });
      if (!is_direct) return;
      route.is_direct = true;
      route.output = outputs++;
      route.target = gradient.open(positions_in(section, mention.at), region.size(), call_);
    });

    Span<Share> shares{map_.shares, 0};
    for_each_leader([&](const Mention& mention, Route& route) {
      if (route.is_direct || mention.gradient.get() == heir) return;
      Strided values;
      if (gets_seed(mention, route)) {
        values = *map_.seed;
        values.data = static_cast<char*>(values.data) +
                      section.begin * values.strides[section.axis] * mention.kernels->from_bytes;
      } else if (const Strided* const equal = equal_share(mention, route)) {
        values = *equal;
      } else {
        const StreamRef stream = mention.gradient->stream.ref;
        route.scratch.reset();
        route.scratch =
            mention.kernels->allocate(region.size() * mention.kernels->from_bytes, stream, call_);
        values = {route.scratch.get(), region.packed_strides(), stream};
        route.output = outputs++;
        route.target = {values, false};
      }
      shares[shares.size++] = {mention.gradient.get(), positions_in(section, mention.at),
                               mention.kernels, values};
    });

    if (outputs > 0) map_.launch(map_, section, call_);
    add_shares({shares.first, shares.size}, region, call_);
    if (heir == nullptr) return;
    heir->temporary = std::move(map_.seed_owner->temporary);
    heir->total = heir->temporary.get();
    heir->has_shares = true;
  }

  const BackwardMap& map_;
  const Call& call_;
};

/// Enters the outputs in a statement whose slots are one destination for each mention, the old
/// values of each of those, and then the formula's. Those that are not used stay at 0.
inline void enter_outputs(Statement& statement, const BackwardMap& map, const Section& section) {
  const int count = map.mentions.size;
  for (SlotPlan& slot : statement.slots.part(2 * count, statement.slots.size)) {
    slot.operand.origin += section.begin * slot.stride[section.axis];
    if (section.region.extents[section.axis] == 1) slot.stride[section.axis] = 0;
  }
  for (int index = 0; index < count; ++index) {
    const Route& route = map.routes[index];
    if (route.output < 0) continue;
    const AnyView view =
        route.target.view.over(section.region, map.mentions[index].kernels->from_bytes);
    statement.enter_destination(0, route.output, view, section.region.shape());
    if (route.target.adds) enter_input(statement.slots[count + route.output], view);
  }
}

}  // namespace gnomon::detail
