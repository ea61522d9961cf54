# Tests that need a process of their own.

add_executable(no_heap no_heap.cpp)
gnomon_program(no_heap)
add_test(NAME no_heap COMMAND no_heap)

# Unoptimised, so that the linker has to choose between the two compilers' copies of everything.
add_library(lifetime_main OBJECT lifetime_main.cu)
add_library(lifetime_host OBJECT lifetime_host.cpp)
foreach(objects lifetime_main lifetime_host)
  gnomon_program(${objects} DISPATCH)
  target_compile_options(${objects} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-O0> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)
endforeach()
if(on_simulator)
  target_compile_definitions(lifetime_main PRIVATE GNOMON_TEST_ON_SIMULATOR)
endif()
function(lifetime_test first second)
  set(name lifetime_${first}_first)
  add_executable(${name} $<TARGET_OBJECTS:lifetime_${first}> $<TARGET_OBJECTS:lifetime_${second}>)
  target_link_libraries(${name} PRIVATE gnomon::gnomon)
  link_device(${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "." TIMEOUT 60)
endfunction()
lifetime_test(main host)
lifetime_test(host main)

add_library(environment_objects OBJECT environment.cu)
gnomon_program(environment_objects)
target_compile_options(environment_objects PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-O0> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)
add_executable(environment)
target_link_libraries(environment PRIVATE environment_objects)
link_device(environment)
foreach(device cpu gpu)
  if(device STREQUAL cpu OR gnomon_has_cuda)
    add_test(NAME environment.${device} COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:environment>
      -DDEVICE=${device} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_environment.cmake)
  endif()
endforeach()
if(gnomon_has_cuda)
  # With the real runtime, which finds no driver or, where there is one, no device.
  add_executable(no_driver)
  target_link_libraries(no_driver PRIVATE environment_objects)
  add_test(NAME no_driver COMMAND no_driver neither)
  set_tests_properties(no_driver PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
    PASS_REGULAR_EXPRESSION "environment.cu:[0-9]+: [^\n]*no usable CUDA device[^\n]*needs an NVIDIA GPU[^\n]*\ncpu: 6\n")
endif()

if(NOT GNOMON_BUILD_EXAMPLES)
  return()
endif()

# Sets `program` to an example that runs on the tests' device.
macro(example_on_device name)
  set(program ${name})
  if(on_simulator)
    set(program ${name}_simulated)
    add_executable(${program})
    target_link_libraries(${program} PRIVATE ${name}_objects)
    link_device(${program})
  endif()
endmacro()

function(example_test name expected_output)
  example_on_device(${name})
  add_test(NAME example.${name} COMMAND ${program})
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected_output}")
endfunction()
example_test(custom_kernel ": 20 40 0 0 40\n.*histogram: index 9 at .7. is not")
example_test(masked_attention ": 2.5 1.5 0\n")
example_test(pad_and_pool "pooled: 5 7 13 15\ngradient: 0 0 0 0 0 1 0 1 0 0 0 0 0 1 0 1\n")

example_on_device(digits)
add_test(NAME example.digits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_digits
  $<TARGET_FILE:${program}> cpu $<$<BOOL:${gnomon_has_cuda}>:gpu> COMMAND_EXPAND_LISTS)

add_executable(interrupt_digits interrupt_digits.cpp)
gnomon_program(interrupt_digits)
add_test(NAME example.digits_interrupted.cpu COMMAND interrupt_digits $<TARGET_FILE:${program}> cpu 50 100)
if(gnomon_has_cuda)
  add_test(NAME example.digits_interrupted.gpu COMMAND interrupt_digits $<TARGET_FILE:${program}> gpu 10 45)
endif()
