# The simulator's own tests. They link the simulator even where there is a GPU.

function(sim_program target architecture)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES
    CUDA_ARCHITECTURES ${architecture}-virtual CUDA_RUNTIME_LIBRARY None CXX_STANDARD 20)
  # CMake 3.25.1 does not know that nvcc has C++20.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--compress-mode=none>")
  target_link_libraries(${target} PRIVATE gnomon_sim)
endfunction()

set(acceptance ${CMAKE_CURRENT_SOURCE_DIR}/../acceptance)

function(sim_acceptance name architecture)
  set(target sim_${name}_${architecture})
  sim_program(${target} ${architecture} ${acceptance}/${name}.cu)
  add_test(NAME sim.${name}.compute_${architecture} COMMAND ${target})
  set_tests_properties(sim.${name}.compute_${architecture} PROPERTIES TIMEOUT 120 ${ARGN})
endfunction()

set(quick_programs ok_atomics ok_calls ok_counts ok_cub_block ok_divergence ok_half ok_integers
  ok_math ok_recoverable_errors ok_shared ok_sticky_error ok_streams)
foreach(name IN LISTS quick_programs)
  sim_acceptance(${name} 80)
endforeach()

# The counts worked out by hand: load requests, sectors read, conflicts, barriers and atomics.
set(expected_counts "")
macro(expect_counts kernel loads sectors conflicts barriers atomics)
  string(APPEND expected_counts
    "${kernel}[^\n]* load_requests=${loads} [^\n]* sectors_read=${sectors} sectors_written=128 "
    "[^\n]* bank_conflicts=${conflicts} [^\n]* barriers=${barriers} [^\n]*atomics=${atomics}\n.*")
endmacro()
expect_counts(coalesced 32 128 0 0 0)
expect_counts(shifted 32 160 0 0 0)
expect_counts(strided 32 1024 0 0 0)
expect_counts(broadcast 32 32 0 0 0)
expect_counts(wide 8 128 0 0 0)
expect_counts(tally 0 128 0 0 32)
expect_counts(tiled<32> 32 128 992 32 0)
expect_counts(tiled<33> 32 128 0 32 0)
add_test(NAME sim.counts COMMAND sim_ok_counts_80)
set_tests_properties(sim.counts PROPERTIES
  ENVIRONMENT GNOMON_SIM_COUNTS=1 PASS_REGULAR_EXPRESSION "${expected_counts}PASS")

function(sim_failure program name pattern)
  add_test(NAME sim.${program}.${name}
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:sim_${program}> -DARGUMENT=${name}
      -DPATTERN=${pattern} -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_failure.cmake)
  set_tests_properties(sim.${program}.${name} PROPERTIES TIMEOUT 60)
endfunction()

function(sim_kernel_fault kernel kind thread)
  sim_failure(bad_kernels ${kernel} "${kind}.*in kernel ${kernel}.*by thread .${thread}, 0, 0")
endfunction()

sim_program(sim_bad_kernels 80 ${acceptance}/bad_kernels.cu)
sim_kernel_fault(out_of_bounds "out of bounds" 100)
sim_kernel_fault(shared_out_of_bounds "out of bounds in shared memory" 31)
sim_kernel_fault(misaligned "misaligned address" 0)
sim_kernel_fault(use_after_free "use after free" 0)
sim_kernel_fault(uninitialised "never written" 99)
sim_kernel_fault(race_read_after_write "race on shared memory" 32)
sim_kernel_fault(race_write_after_read "race on shared memory" 32)
sim_kernel_fault(race_in_warp "race on shared memory" 0)
sim_kernel_fault(missed_barrier "missed barrier" 48)
sim_kernel_fault(missed_shuffle "missed shuffle" 0)
sim_kernel_fault(unknown_instruction "unknown instruction.*pmevent" 0)

sim_program(sim_bad_host 80 ${acceptance}/bad_host.cu)
foreach(name missing_event missing_event_device_sync missing_sync)
  sim_failure(bad_host ${name} "^DETECTED")
endforeach()
sim_failure(bad_host touches_device "Segmentation fault|Bus error|SEGV")

sim_program(sim_tests 80 check_test.cu instruction_test.cu runtime_test.cu memory_test.cpp)
target_link_libraries(sim_tests PRIVATE gnomon_boost_test)
unoptimised_host(sim_tests)
set(suites checks instructions runtime memory)
if(TARGET gnomon_sim_blas)
  target_sources(sim_tests PRIVATE blas_test.cpp)
  target_link_libraries(sim_tests PRIVATE gnomon_sim_blas)
  list(APPEND suites blas)
endif()
foreach(suite IN LISTS suites)
  add_test(NAME sim.${suite} COMMAND sim_tests --run_test=${suite})
  set_tests_properties(sim.${suite} PROPERTIES TIMEOUT 120)
endforeach()

if(GNOMON_FULL_TESTS)
  foreach(name ok_cub_device ok_thrust)
    sim_acceptance(${name} 80 LABELS slow)
  endforeach()
  foreach(name IN LISTS quick_programs ITEMS ok_cub_device ok_thrust)
    sim_acceptance(${name} 75 LABELS slow)
    sim_acceptance(${name} 90 LABELS slow)
  endforeach()

  add_test(NAME sim.speed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../run
    ${CMAKE_CURRENT_SOURCE_DIR}/speed.cu)
  set_tests_properties(sim.speed PROPERTIES LABELS slow TIMEOUT 900 RUN_SERIAL ON ENVIRONMENT
    "GNOMON_SIM_BUILD=${CMAKE_CURRENT_BINARY_DIR}/run;CUDACXX=${CMAKE_CUDA_COMPILER}")
endif()
