# The tests of automatic differentiation.

set(groups rules tapes)
set(rules_files rules_test.cu composition_test.cu)
set(tapes_files training_test.cu tape_test.cu fusion_test.cu)
set(suites gradient_rules gradient_compositions training tapes backward_kernels)

function(autograd_program target extension)
  set(sources "")
  foreach(group IN LISTS groups)
    join_sources(joined ${group}_tests.${extension} ${${group}_files})
    if(extension STREQUAL cu)
      quick_device_code(${joined})
    endif()
    list(APPEND sources ${joined})
  endforeach()
  gnomon_test(${target} COMPILED SOURCES ${sources} SUITES ${suites} ${ARGN})
  target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:GNOMON_TEST_DEVICES=gpu>)
  if(GNOMON_QUICK_TESTS OR NOT GNOMON_OPTIMISE_TESTS)
    unoptimised_host(${target} PLAIN_LOOPS)
  endif()
endfunction()

# As for the suite, a quick build with nvcc leaves the cpu's cases to the sanitizers.
if(gnomon_has_cuda AND NOT GNOMON_QUICK_TESTS)
  autograd_program(gnomon_autograd_cpu cpp SUFFIX .cpu)
endif()
autograd_program(gnomon_autograd cu)
