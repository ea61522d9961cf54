#pragma once

#include <memory>
#include <string>
#include <utility>

#include <gnomon/core/error.hpp>

namespace gnomon::detail {

/// What few expressions carry: things that they own, and a mismatch that is yet to be thrown.
/// Every node of every formula copies and destroys one, so only a test for null is inline.
class Baggage {
 public:
  static Baggage owning(std::shared_ptr<const void> owned) {
    return Baggage(new Load{.owned = std::move(owned)});
  }
  __attribute__((noinline, cold)) static Baggage mismatch(const TextPart* parts, int count) {
    return Baggage(new Load{.mismatch = joined_text(parts, count)});
  }
  __attribute__((noinline, cold)) static Baggage unshaped() {
    const TextPart message = "an operand has no shape or values yet";
    return mismatch(&message, 1);
  }

  Baggage() = default;
  Baggage(const Baggage& other) { add(other); }
  Baggage(Baggage&& other) noexcept : load_(std::exchange(other.load_, nullptr)) {}
  Baggage& operator=(Baggage other) noexcept {
    std::swap(load_, other.load_);
    return *this;
  }
  ~Baggage() {
    if (load_ != nullptr) drop(load_);
  }

  bool is_empty() const { return load_ == nullptr; }

  void add(const Baggage& other) {
    if (other.load_ != nullptr) load_ = joined(load_, other.load_);
  }

  void check(const Call& call) const {
    if (load_ != nullptr) throw_any_mismatch(load_, call.caller);
  }

 private:
  /// Shared by copies, which may be in several threads. It holds one thing, or two other loads.
  struct Load {
    int holders = 1;
    Load* first = nullptr;
    Load* second = nullptr;
    std::shared_ptr<const void> owned{};
    std::string mismatch{};
  };

  explicit Baggage(Load* load) : load_(load) {}

  __attribute__((noinline, cold)) static void drop(Load* load) noexcept {
    if (load == nullptr || __atomic_sub_fetch(&load->holders, 1, __ATOMIC_ACQ_REL) > 0) return;
    drop(load->first);
    drop(load->second);
    delete load;
  }

  __attribute__((noinline, cold)) static Load* joined(Load* own, Load* other) {
    Load* const both = own == nullptr ? other : new Load{.first = own, .second = other};
    __atomic_add_fetch(&other->holders, 1, __ATOMIC_RELAXED);
    return both;
  }

  __attribute__((noinline, cold)) static void throw_any_mismatch(const Load* load,
                                                                 SourceLocation caller) {
    if (load == nullptr) return;
    if (!load->mismatch.empty()) throw ShapeError(load->mismatch, caller);
    throw_any_mismatch(load->first, caller);
    throw_any_mismatch(load->second, caller);
  }

  Load* load_ = nullptr;
};

}  // namespace gnomon::detail
