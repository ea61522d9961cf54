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
    return Baggage({std::move(owned), nullptr, {}});
  }
  static Baggage mismatch(std::string message) {
    return Baggage({nullptr, nullptr, std::move(message)});
  }
  __attribute__((noinline, cold)) static Baggage unshaped() {
    return mismatch("an operand has no shape or values yet");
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

  void add(const Baggage& other) {
    if (other.load_ != nullptr) load_ = joined(load_, *other.load_);
  }

  void check(const Call& call) const {
    if (load_ != nullptr) throw_any_mismatch(**load_, call.caller);
  }

 private:
  struct Load {
    std::shared_ptr<const void> first;
    std::shared_ptr<const void> second;
    std::string mismatch;
  };
  using Shared = std::shared_ptr<const Load>;

  __attribute__((noinline)) explicit Baggage(Load load)
      : load_(new Shared(std::make_shared<const Load>(std::move(load)))) {}

  __attribute__((noinline)) static void drop(Shared* load) noexcept { delete load; }

  __attribute__((noinline)) static Shared* joined(Shared* own, const Shared& other) {
    if (own == nullptr) return new Shared(other);
    *own = std::make_shared<const Load>(
        Load{*own, other, (*own)->mismatch.empty() ? other->mismatch : (*own)->mismatch});
    return own;
  }

  __attribute__((noinline)) static void throw_any_mismatch(const Load& load,
                                                           SourceLocation caller) {
    if (!load.mismatch.empty()) throw ShapeError(load.mismatch, caller);
  }

  Shared* load_ = nullptr;
};

}  // namespace gnomon::detail
