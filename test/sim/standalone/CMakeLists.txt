# Builds the simulator alone, for ../run.
cmake_minimum_required(VERSION 3.25)
project(gnomon_sim LANGUAGES CXX)

set(CUDAToolkit_INCLUDE_DIRS "" CACHE PATH "The CUDA toolkit's include directory")
find_library(OPENBLAS_LIBRARY openblas)
find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
find_path(CUSOLVER_INCLUDE_DIR cusolverDn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})

set(libraries "$<TARGET_FILE:gnomon_sim>\n")
if(OPENBLAS_LIBRARY AND CBLAS_INCLUDE_DIR AND CUSOLVER_INCLUDE_DIR)
  add_library(gnomon_blas INTERFACE)
  target_include_directories(gnomon_blas SYSTEM INTERFACE ${CBLAS_INCLUDE_DIR})
  target_link_libraries(gnomon_blas INTERFACE ${OPENBLAS_LIBRARY})
  set(libraries "$<TARGET_FILE:gnomon_sim_blas>\n${libraries}-Xlinker=${OPENBLAS_LIBRARY}\n")
endif()
add_subdirectory(.. sim)

# What a program links, one argument a line.
file(GENERATE OUTPUT libraries.txt CONTENT "${libraries}")
