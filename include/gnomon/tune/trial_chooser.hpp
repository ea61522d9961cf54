#pragma once

#include <map>
#include <new>
#include <vector>

#include <gnomon/tune/launch_space.hpp>
#include <gnomon/tune/saved_tensors.hpp>

namespace gnomon::detail {

/// Gives the launches of a run a candidate's shapes, and refuses an assignment that could not be
/// undone.
class TrialChooser final : public Chooser {
 public:
  explicit TrialChooser(const SavedTensors& tensors) : tensors_(tensors) {
    sees_every_assignment = true;
  }

  LaunchChoice choose(const TunableLaunch& launch) override {
    if (launch.statement != nullptr) check_destinations(*launch.statement);
    saw_other_stream |= is_on_gpu(launch) && launch.stream != tensors_.stream();
    if (!tunes_launches) return outer_ != nullptr ? outer_->choose(launch) : LaunchChoice{};
    const auto [known, is_new] = places_.try_emplace(fingerprint_of(launch), kNowhere);
    if (is_new) known->second = place_of(tunable_of(launch));
    return known->second < choices.size() ? choices[known->second] : LaunchChoice{};
  }

  void note_allocation(const void* memory, index_t bytes) noexcept override {
    try {
      index_t& end = made_by_work_[address_of(memory)];
      end = greater(end, address_of(memory) + bytes);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): writing it is then refused
    }
  }

  /// False for a user's own space.
  bool tunes_launches = true;
  /// Launches of a new kind join `tunables`.
  bool discovers = true;
  bool saw_other_stream = false;
  std::vector<Tunable> tunables;
  /// One for each of `tunables`.
  std::vector<LaunchChoice> choices;

 private:
  static constexpr std::size_t kNowhere = SIZE_MAX;

  std::size_t place_of(Tunable tunable) {
    for (std::size_t place = 0; place < tunables.size(); ++place) {
      if (tunables[place].key == tunable.key) return place;
    }
    if (!discovers || tunable.parameters.empty()) return kNowhere;
    tunables.push_back(std::move(tunable));
    return tunables.size() - 1;
  }

  void check_destinations(const Statement& statement) const {
    for (const DestinationPlan& destination : statement.destinations) {
      const Operand& written = statement.slots[destination.slot].operand;
      if (written.low == written.high || tensors_.holds(written.low, written.high)) continue;
      const auto spans = [&](const auto& made) {
        return made.first <= written.low && written.high <= made.second;
      };
      if (std::any_of(made_by_work_.begin(), made_by_work_.end(), spans)) continue;
      statement.call.fail<Error>(
          "its destination is not among the tensors given to autotune, which could not restore it");
    }
  }

  const SavedTensors& tensors_;
  Chooser* outer_ = this_thread.chooser;
  std::map<Fingerprint, std::size_t> places_;
  std::map<index_t, index_t> made_by_work_;
};

}  // namespace gnomon::detail
