#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include <gnomon/autograd/gradient.hpp>

// The inside of a Tape: a list of entries, and the pass that goes back through it.
namespace gnomon::detail {

/// One recorded formula, reduction or operator.
class Entry {
 public:
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  virtual ~Entry() = default;

  /// Takes the result's gradient to those of the inputs that `pass` wants.
  virtual void backward(std::uint64_t pass, const Call& call) = 0;

  std::shared_ptr<Gradient> result;
  Span<const Mention> inputs;
  /// What `backward` reads.
  std::vector<std::shared_ptr<const Storage>> saved;
  SourceLocation line;
  /// Of the writes that the journal had seen when it was added.
  std::uint64_t writes_before = 0;

 protected:
  Entry() = default;
};

/// Makes a journal the one that records the thread, or none, while it lives.
class Recorded {
 public:
  explicit Recorded(WriteObserver* journal) : previous_(std::exchange(this_thread.tape, journal)) {}
  Recorded(const Recorded&) = delete;
  Recorded& operator=(const Recorded&) = delete;
  ~Recorded() { this_thread.tape = previous_; }

 private:
  WriteObserver* previous_;
};

class Journal final : public WriteObserver {
 public:
  /// It records this thread from now on.
  Journal() : outer_(current()) {
    if (ScratchCache* const cache = ScratchCache::of_this_thread()) cache->keep_everything();
    this_thread.tape = this;
  }

  /// Tapes may end in any order.
  ~Journal() {
    if (current() == this) this_thread.tape = outer_;
    for (Journal* inner = current(); inner != nullptr; inner = inner->outer_) {
      if (inner->outer_ == this) inner->outer_ = outer_;
    }
  }

  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  static Journal* current() { return static_cast<Journal*>(this_thread.tape); }

  void note_write(index_t address, SourceLocation caller) override {
    for (Journal* journal = this; journal != nullptr; journal = journal->outer_) {
      if (!journal->entries_.empty()) journal->writes_[address] = {++journal->write_count_, caller};
    }
  }

  void add(std::unique_ptr<Entry> entry) {
    entry->writes_before = write_count_;
    entries_.push_back(std::move(entry));
    entries_.back()->result->tape = number_;
  }

  void check_recorded(const Gradient& loss, const Call& call) const {
    if (loss.tape != number_) {
      call.fail<Error>(
          "this tape has not recorded the loss: compute it from variables, after the "
          "Tape is made");
    }
    if (is_spent(loss)) {
      call.fail<Error>("the backward at ", text_of_line(loss.spent_at),
                       " has freed what this loss saved: compute the loss again");
    }
  }

  /// Goes back from `root` to the listed gradients. Once all is checked, `begin()` must give the
  /// root its values, and may give each listed one a `total`. `end()` may read those.
  template <class Begin, class End>
  void run_backward(Gradient& root, Span<Gradient* const> listed, const Call& call,
                    const Begin& begin, const End& end) {
    const Recorded paused(nullptr);
    Pass pass(*this, root, listed, call);
    pass.check();
    begin();
    pass.run();
    end();
  }

 private:
  struct Write {
    std::uint64_t number = 0;
    SourceLocation caller;
  };

  static bool is_spent(const Gradient& gradient) { return gradient.spent_at.line() != 0; }

  /// Marks what a backward pass visits, and takes the marks off however it ends.
  class Pass {
   public:
    Pass(Journal& journal, Gradient& root, Span<Gradient* const> listed, const Call& call)
        : journal_(journal), entries_(journal.entries_), listed_(listed), call_(call) {
      root.is_reached = true;
      for (std::size_t left = entries_.size(); left > 0; --left) {
        const std::unique_ptr<Entry>& entry = entries_[left - 1];
        if (!entry->result->is_reached) continue;
        for (const Mention& input : entry->inputs) {
          if (input.gradient->tape == journal.number_ && !is_spent(*input.gradient)) {
            input.gradient->is_reached = true;
          }
        }
      }
      for (Gradient* const gradient : listed) {
        gradient->wanted_by = number_;
        gradient->is_listed = true;
      }
      for (const auto& entry : entries_) {
        if (is_needed(*entry)) entry->result->wanted_by = number_;
      }
    }

    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    /// Also drops the entries whose results nobody holds, the latest first.
    ~Pass() {
      for (std::size_t left = entries_.size(); left > 0; --left) {
        std::unique_ptr<Entry>& entry = entries_[left - 1];
        if (entry == nullptr) continue;
        Gradient& result = *entry->result;
        const bool is_used_up = has_begun_ && result.is_reached;
        if (is_used_up) result.spent_at = call_.caller;
        result.close();
        if (is_used_up || entry->result.use_count() == 1) entry.reset();
      }
      for (Gradient* const gradient : listed_) gradient->close();
      std::erase(entries_, nullptr);
      if (entries_.empty()) journal_.writes_.clear();
    }

    void check() const {
      for (const auto& entry : entries_) {
        if (!entry->result->is_reached) continue;
        for (const Mention& input : entry->inputs) check_not_spent(*entry, *input.gradient);
        if (journal_.write_count_ == entry->writes_before || !is_needed(*entry)) continue;
        for (const auto& saved : entry->saved) check_not_overwritten(*entry, *saved);
      }
    }

    void run() {
      has_begun_ = true;
      for (std::size_t left = entries_.size(); left > 0; --left) {
        std::unique_ptr<Entry>& entry = entries_[left - 1];
        Gradient& result = *entry->result;
        if (!result.is_reached) continue;
        if (result.has_shares && is_needed(*entry)) {
          entry->backward(number_, {"backward", entry->line});
        }
        result.spent_at = call_.caller;
        if (!result.is_listed) result.close();
        entry.reset();
      }
    }

   private:
    bool is_needed(const Entry& entry) const {
      return entry.result->is_reached &&
             std::any_of(entry.inputs.begin(), entry.inputs.end(), [&](const Mention& input) {
               return input.gradient->wanted_by == number_;
             });
    }

    void check_not_spent(const Entry& entry, const Gradient& input) const {
      if (input.tape != journal_.number_ || !is_spent(input)) return;
      call_.fail<Error>("the statement at ", text_of_line(entry.line),
                        " reads a variable whose saved values the backward at ",
                        text_of_line(input.spent_at), " has freed: compute it again, or detach it");
    }

    void check_not_overwritten(const Entry& entry, const Storage& saved) const {
      const auto end = journal_.writes_.lower_bound(saved.address() + saved.bytes);
      for (auto write = journal_.writes_.lower_bound(saved.address()); write != end; ++write) {
        if (write->second.number <= entry.writes_before) continue;
        call_.fail<Error>("a value that the statement at ", text_of_line(entry.line),
                          " saved was overwritten at ", text_of_line(write->second.caller),
                          ": assign to it after backward");
      }
    }

    Journal& journal_;
    std::vector<std::unique_ptr<Entry>>& entries_;
    Span<Gradient* const> listed_;
    const Call& call_;
    const std::uint64_t number_ = next_number();
    bool has_begun_ = false;
  };

  /// Tells tapes and passes apart, in all threads. It is never 0.
  GNOMON_DETAIL_SHARED static std::uint64_t next_number() {
    static constinit std::atomic<std::uint64_t> count{0};
    return ++count;
  }

  Journal* outer_;
  const std::uint64_t number_ = next_number();
  std::vector<std::unique_ptr<Entry>> entries_;
  /// The latest write that began at each address.
  std::map<index_t, Write> writes_;
  std::uint64_t write_count_ = 0;
};

}  // namespace gnomon::detail
