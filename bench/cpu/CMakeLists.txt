find_package(benchmark QUIET)
find_package(Eigen3 3.4 QUIET NO_MODULE)
find_package(xsimd QUIET)
find_package(xtensor QUIET)
find_package(Threads QUIET)
# Debian's package file for oneDNN is a fatal error without OpenCL's, which nothing here uses.
find_path(GNOMON_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(GNOMON_DNNL_LIBRARY dnnl)
set(libraries benchmark::benchmark Eigen3::Eigen xsimd xtensor Threads::Threads OpenMP::OpenMP_CXX)

set(missing "")
foreach(library IN LISTS libraries)
  if(NOT TARGET ${library})
    list(APPEND missing ${library})
  endif()
endforeach()
if(NOT GNOMON_DNNL_INCLUDE_DIR OR NOT GNOMON_DNNL_LIBRARY)
  list(APPEND missing oneDNN)
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(STATUS "gnomon: cpu_bench is left out, for want of ${missing}")
  return()
endif()

add_custom_target(cpu_bench)

# Further arguments are compiler flags.
function(add_cpu_bench instruction_set)
  set(target cpu_bench_${instruction_set})
  add_executable(${target}
    main.cpp cases.cpp buffers.cpp check.cpp measure.cpp tables.cpp chart.cpp
    gnomon_maps.cpp gnomon_rows.cpp gnomon_regions.cpp gnomon_windows.cpp
    copy.cpp eigen_array.cpp eigen_tensor.cpp eigen_windows.cpp loops.cpp window_loops.cpp
    onednn.cpp xtensor.cpp)
  gnomon_program(${target} DISPATCH)
  target_compile_options(${target} PRIVATE -O3 ${ARGN})
  target_include_directories(${target} SYSTEM PRIVATE ${GNOMON_DNNL_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${libraries} ${GNOMON_DNNL_LIBRARY})
  add_dependencies(cpu_bench ${target})
endfunction()

# g++ 12's optimiser warns even in system headers: xtensor's, and its own for AVX-512.
set_source_files_properties(eigen_array.cpp eigen_tensor.cpp eigen_windows.cpp xtensor.cpp PROPERTIES
  COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-maybe-uninitialized;-Wno-uninitialized>")

foreach(instruction_set IN LISTS instruction_sets)
  add_cpu_bench(${instruction_set} ${flags_of_${instruction_set}})
endforeach()
