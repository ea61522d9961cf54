#pragma once

#include <gnomon/graph/capture.hpp>

namespace gnomon::detail {

template <>
class Capture<cpu> final : public Recording {
 public:
  Capture() : Recording(false) { draws = &draws_; }

  bool keep(void* memory, const Release& release) noexcept override {
    if (release.ledger != &host_ledger) return false;
    kept_.add(memory, release);
    return true;
  }

  void end(const Call& /*call*/) {}

  void replay(const Call& call) {
    draws_.start_replay<cpu>({}, call);
    faults.claim = 0;
    repeat_each({});
    faults.report();
  }

 private:
  KeptMemory kept_;
  CapturedDraws draws_{Runtime<cpu>::allocate};
};

}  // namespace gnomon::detail
