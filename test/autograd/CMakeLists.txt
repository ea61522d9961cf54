# The tests of automatic differentiation.

set(rules_files rules_test.cu composition_test.cu)
set(tapes_files training_test.cu tape_test.cu fusion_test.cu)
programs_for_both_devices(gnomon_autograd GROUPS rules tapes
  SUITES gradient_rules gradient_compositions training tapes backward_kernels)
