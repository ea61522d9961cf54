# The tests of <gnomon/layers.hpp>.

set(layers_files cases_test.cu shapes_test.cu promise_test.cu)
set(layer_rules_files rules_test.cu)
set(groups layers)
set(suites layer_cases layer_shapes layer_promises)
if(NOT GNOMON_QUICK_TESTS)
  list(APPEND groups layer_rules)
  list(APPEND suites layer_rules)
endif()
programs_for_both_devices(gnomon_layers GROUPS ${groups} SUITES ${suites})
