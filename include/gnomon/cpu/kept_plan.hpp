#pragma once

#include <gnomon/plan/cpu_plan.hpp>
#include <gnomon/runtime/byte_copy.hpp>

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

class ProgramCopy : public ByteCopy {
 public:
  ProgramCopy(const void* program, const ProgramType& type)
      : ByteCopy(program, type.bytes), destroy_(type.destroy) {
    if (type.copy != nullptr) type.copy(data(), program);
  }
  ProgramCopy(const ProgramCopy&) = delete;
  ProgramCopy& operator=(const ProgramCopy&) = delete;
  ~ProgramCopy() {
    if (destroy_ != nullptr) destroy_(data());
  }

 private:
  void (*destroy_)(void*);
};

/// A plan with its own program and tables, for a launch that outlives its statement.
class KeptPlan {
 public:
  __attribute__((cold)) explicit KeptPlan(const CpuPlan& from)
      : program_(from.program, *from.program_type),
        buffers_(from.buffers.first, bytes_of(from.buffers)),
        steps_(from.steps.first, bytes_of(from.steps)),
        operands_(from.operands.first, bytes_of(from.operands)),
        plan_(from) {
    plan_.buffers.first = static_cast<Buffer*>(buffers_.data());
    plan_.steps.first = static_cast<CpuStep*>(steps_.data());
    plan_.operands.first = static_cast<int*>(operands_.data());
    plan_.move_program_to(program_.data());
  }

  operator const CpuPlan&() const { return plan_; }

 private:
  template <class T>
  static std::size_t bytes_of(Span<T> table) {
    return static_cast<std::size_t>(table.size) * sizeof(T);
  }

  ProgramCopy program_;
  ByteCopy buffers_;
  ByteCopy steps_;
  ByteCopy operands_;
  CpuPlan plan_;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
