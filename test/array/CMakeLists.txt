# The tests of <gnomon/array.hpp> and <gnomon/einsum.hpp>.

set(array_files elementwise_test.cu shapes_test.cu algorithms_test.cu)
set(array_rules_files rules_test.cu)
set(groups array)
set(suites array_elements array_shapes array_algorithms)
if(NOT GNOMON_QUICK_TESTS)
  list(APPEND groups array_rules)
  list(APPEND suites array_rules)
endif()
programs_for_both_devices(gnomon_array GROUPS ${groups} SUITES ${suites})
add_test(NAME array_table COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_table)
