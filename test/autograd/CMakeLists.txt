# The tests of automatic differentiation.

set(rules_files rules_test.cu composition_test.cu)
set(tapes_files training_test.cu tape_test.cu fusion_test.cu)
set(groups tapes)
set(suites training tapes backward_kernels)
# The table of rules is slow to compile and to simulate. The sanitizers' quick build has it for the cpu.
if(NOT (GNOMON_QUICK_TESTS AND gnomon_has_cuda))
  list(PREPEND groups rules)
  list(PREPEND suites gradient_rules gradient_compositions)
endif()
programs_for_both_devices(gnomon_autograd GROUPS ${groups} SUITES ${suites})
