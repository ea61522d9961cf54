# The targets that users link: gnomon::gnomon and gnomon::linalg.

add_library(gnomon INTERFACE)
add_library(gnomon::gnomon ALIAS gnomon)
target_include_directories(gnomon INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(gnomon INTERFACE cxx_std_20)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # These versions do not know that nvcc has C++20.
  target_compile_options(gnomon INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20>)
elseif(CMAKE_CUDA_COMPILER_LOADED)
  target_compile_features(gnomon INTERFACE cuda_std_20)
endif()

find_package(Threads REQUIRED)
target_link_libraries(gnomon INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

if(GNOMON_USE_OPENMP)
  find_package(OpenMP QUIET COMPONENTS CXX)
endif()
if(GNOMON_USE_OPENMP AND OpenMP_CXX_FOUND)
  target_link_libraries(gnomon INTERFACE OpenMP::OpenMP_CXX)
  target_compile_options(gnomon INTERFACE
    $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=${OpenMP_CXX_FLAGS}>)
endif()

add_library(gnomon_linalg INTERFACE)
add_library(gnomon::linalg ALIAS gnomon_linalg)
target_link_libraries(gnomon_linalg INTERFACE gnomon)

option(GNOMON_USE_CBLAS "Do linear algebra on the cpu with OpenBLAS, if it is there" ON)
if(GNOMON_USE_CBLAS)
  find_library(GNOMON_CBLAS_LIBRARY NAMES openblas DOC "A library with cblas_sgemm and spotrf_")
  find_path(GNOMON_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
endif()
if(GNOMON_USE_CBLAS AND GNOMON_CBLAS_LIBRARY AND GNOMON_CBLAS_INCLUDE_DIR)
  add_library(gnomon_blas INTERFACE)
  target_include_directories(gnomon_blas SYSTEM INTERFACE ${GNOMON_CBLAS_INCLUDE_DIR})
  target_link_libraries(gnomon_blas INTERFACE ${GNOMON_CBLAS_LIBRARY})
  target_link_libraries(gnomon_linalg INTERFACE gnomon_blas)
else()
  message(STATUS "gnomon: no OpenBLAS, so linalg on the cpu uses the library's own slower loops")
  target_compile_definitions(gnomon_linalg INTERFACE GNOMON_NO_CBLAS)
endif()

if(CMAKE_CUDA_COMPILER_LOADED)
  find_package(CUDAToolkit REQUIRED)
  # A program that links stand-ins for the CUDA libraries sets CUDA_RUNTIME_LIBRARY to None.
  set(wants_cuda $<NOT:$<STREQUAL:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>,None>>)
  target_link_libraries(gnomon_linalg INTERFACE $<${wants_cuda}:CUDA::cublas>)
  # Only potrf and potri refer to it, so a toolkit without it still serves the rest.
  if(TARGET CUDA::cusolver)
    target_link_libraries(gnomon_linalg INTERFACE $<${wants_cuda}:CUDA::cusolver>)
  endif()
endif()
