# How the project's own tests, examples and benchmarks are built.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  # -O3 costs a third more compile time, and the loops are vectorised by hand.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
  set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(GNOMON_WARNINGS_AS_ERRORS "Fail the project's own programs on a warning" OFF)
option(GNOMON_OPTIMISE_TESTS "Optimise all of the suite, which takes far longer to build" OFF)
option(GNOMON_QUICK_TESTS "Shorten the tests' build further, by fewer devices, types and examples" OFF)
option(GNOMON_NATIVE "Compile the project's own programs for this machine's instruction set" ON)

set(gnomon_has_cuda OFF)
set(gnomon_has_gpu OFF)
if(GNOMON_USE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(GNOMON_USE_CUDA AND CMAKE_CUDA_COMPILER)
  set(gnomon_has_cuda ON)
  enable_language(CUDA)
  # nvcc passes its own -O last, where no target could override it. It is only for the host.
  foreach(type RELEASE RELWITHDEBINFO MINSIZEREL)
    string(REGEX REPLACE "(^| )-O([0-3])" "\\1-Xcompiler=-O\\2" CMAKE_CUDA_FLAGS_${type}
      "${CMAKE_CUDA_FLAGS_${type}}")
  endforeach()
  try_run(probe_status probe_built ${PROJECT_BINARY_DIR}/gpu_probe
    SOURCES ${CMAKE_CURRENT_LIST_DIR}/gpu_probe.cu RUN_OUTPUT_VARIABLE capability)
  if(probe_built AND probe_status EQUAL 0)
    set(gnomon_has_gpu ON)
    set(gnomon_architectures ${capability}-real)
    message(STATUS "gnomon: found a GPU of compute capability ${capability}")
  else()
    set(gnomon_architectures 80-virtual)
    message(STATUS "gnomon: found nvcc but no GPU, so the tests run device code on the simulator")
  endif()
else()
  message(STATUS "gnomon: no nvcc, so everything is built for the cpu alone")
endif()

include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native GNOMON_HAS_MARCH_NATIVE)

# Sets up a target whose .cu files are for both devices where there is nvcc, and else for the cpu.
# DISPATCH leaves out -march, so that the loops choose their instruction set at run time.
# COMPILED links gnomon::compiled.
function(gnomon_program target)
  cmake_parse_arguments(PARSE_ARGV 1 option "DISPATCH;COMPILED" "" "")
  set(host_flags -Wall -Wextra -Wshadow)
  if(GNOMON_NATIVE AND GNOMON_HAS_MARCH_NATIVE AND NOT option_DISPATCH)
    list(APPEND host_flags -march=native)
  endif()
  # g++ otherwise collects its garbage from 128 MB on, which takes up to a tenth of its time.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(APPEND host_flags --param=ggc-min-heapsize=1500000)
  endif()
  set(cuda_flags --extended-lambda)
  if(GNOMON_WARNINGS_AS_ERRORS)
    list(APPEND host_flags -Werror)
    list(APPEND cuda_flags --Werror=all-warnings)
  endif()
  if(NOT gnomon_has_gpu)
    list(APPEND cuda_flags --compress-mode=none)  # The simulator reads the PTX as text.
  endif()
  list(JOIN host_flags "," through_nvcc)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host_flags};-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags};-Xcompiler=${through_nvcc}>")
  target_link_libraries(${target} PUBLIC gnomon::gnomon)
  if(option_COMPILED)
    target_link_libraries(${target} PUBLIC gnomon::compiled)
  endif()
  if(gnomon_has_cuda)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${gnomon_architectures}")
  else()
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

# PLAIN_LOOPS leaves the library's loops unoptimised too, for a program with little work for the cpu.
function(unoptimised_host target)
  if(PLAIN_LOOPS IN_LIST ARGN)
    target_compile_definitions(${target} PRIVATE GNOMON_DETAIL_PLAIN_LOOPS)
  endif()
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-O0> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)
  # Or each `std::forward` of each formula is a function.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffold-simple-inlines>
      $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-ffold-simple-inlines>)
  endif()
endfunction()

# For files whose kernels take longer to compile than to simulate: a quarter of the one, and 20 times
# the other. A real GPU gets the code that users would run.
function(quick_device_code)
  if(NOT gnomon_has_cuda OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
    return()
  endif()
  if(GNOMON_QUICK_TESTS OR NOT (GNOMON_OPTIMISE_TESTS OR gnomon_has_gpu))
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS --Ofast-compile=max)
  endif()
endfunction()
