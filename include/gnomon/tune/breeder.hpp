#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include <gnomon/core/config.hpp>

namespace gnomon::detail {

/// A candidate, as the place of each parameter's value in its list.
using Genes = std::vector<std::size_t>;

/// Proposes candidates, each once: all of a small space, or generations of a large one.
class Breeder {
 public:
  Breeder(Genes value_counts, int generations, int generation_size)
      : counts_(std::move(value_counts)),
        generation_size_(static_cast<std::size_t>(generation_size)) {
    const index_t budget = index_t{generations} * generation_size;
    index_t size = 1;
    for (const std::size_t count : counts_) {
      if (__builtin_mul_overflow(size, count, &size)) size = INT64_MAX;
    }
    sweeps_ = size <= budget;
    total_ = lesser(size, budget);
  }

  bool sweeps() const { return sweeps_; }
  index_t total() const { return total_; }

  /// It begins with `seeds`, less any repeats.
  std::vector<Genes> first_generation(const std::vector<Genes>& seeds) {
    for (const Genes& seed : seeds) propose(seed);
    if (sweeps_) {
      Genes genes(counts_.size());
      while (advance(genes)) propose(genes);
    } else {
      fill_with([&] { return at_random(); });
    }
    return std::exchange(generation_, {});
  }

  /// `ranked` are the measured candidates, the fastest first. Up to half of the result are the
  /// neighbours of the best, and the rest are crossed from the best few and mutated.
  std::vector<Genes> next_generation(const std::vector<Genes>& ranked) {
    for (std::size_t axis = 0; !ranked.empty() && axis < counts_.size(); ++axis) {
      for (const std::size_t place : {ranked[0][axis] - 1, ranked[0][axis] + 1}) {
        if (place >= counts_[axis] || 2 * generation_.size() >= generation_size_) continue;
        Genes neighbour = ranked[0];
        neighbour[axis] = place;
        propose(neighbour);
      }
    }
    if (!ranked.empty()) fill_with([&] { return child_of(ranked); });
    fill_with([&] { return at_random(); });
    return std::exchange(generation_, {});
  }

  /// Lets a candidate that never ran be proposed again.
  void take_back(const Genes& genes) { proposed_.erase(genes); }

 private:
  void propose(const Genes& genes) {
    if (proposed_.insert(genes).second) generation_.push_back(genes);
  }

  template <class Make>
  void fill_with(const Make& make) {
    for (std::size_t tries = 0; tries < 16 * generation_size_; ++tries) {
      if (generation_.size() >= generation_size_) return;
      propose(make());
    }
  }

  bool advance(Genes& genes) const {
    for (std::size_t axis = genes.size(); axis-- > 0;) {
      if (++genes[axis] < counts_[axis]) return true;
      genes[axis] = 0;
    }
    return false;
  }

  /// Knuth's linear congruence, from a fixed seed, so that equal times give equal searches.
  std::size_t below(std::size_t count) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 33) % count;
  }

  Genes at_random() {
    Genes genes = counts_;
    for (std::size_t& gene : genes) gene = below(gene);
    return genes;
  }

  Genes child_of(const std::vector<Genes>& ranked) {
    const std::size_t parents = lesser<std::size_t>(ranked.size(), 4);
    Genes child = ranked[below(parents)];
    const Genes& other = ranked[below(parents)];
    for (std::size_t axis = 0; axis < child.size(); ++axis) {
      if (below(2) == 0) child[axis] = other[axis];
      if (below(child.size() + 1) == 0) child[axis] = below(counts_[axis]);
    }
    return child;
  }

  Genes counts_;
  std::size_t generation_size_;
  bool sweeps_;
  index_t total_;
  std::set<Genes> proposed_;
  std::vector<Genes> generation_;
  std::uint64_t state_ = 0;
};

}  // namespace gnomon::detail
