# gnomon::linalg, which adds OpenBLAS, cuBLAS and cuSOLVER where they are found.

option(GNOMON_USE_CBLAS "Do linear algebra on the cpu with OpenBLAS, if it is there" ON)

gnomon_library(gnomon::linalg)
target_link_libraries(gnomon::linalg INTERFACE gnomon::gnomon)

if(GNOMON_USE_CBLAS)
  find_library(GNOMON_CBLAS_LIBRARY NAMES openblas DOC "A library with cblas_sgemm and spotrf_")
endif()
if(GNOMON_USE_CBLAS AND GNOMON_CBLAS_LIBRARY)
  target_link_libraries(gnomon::linalg INTERFACE ${GNOMON_CBLAS_LIBRARY})
else()
  message(STATUS "gnomon: no OpenBLAS, so linalg on the cpu uses the library's own loops at every size")
  target_compile_definitions(gnomon::linalg INTERFACE GNOMON_NO_CBLAS)
endif()

if(CMAKE_CUDA_COMPILER_LOADED)
  find_package(CUDAToolkit QUIET REQUIRED)
  # A program that links stand-ins for the CUDA libraries sets CUDA_RUNTIME_LIBRARY to None.
  set(wants_cuda $<NOT:$<STREQUAL:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>,None>>)
  target_link_libraries(gnomon::linalg INTERFACE $<${wants_cuda}:CUDA::cublas>)
  # Only potrf and potri refer to it, so a toolkit without it still serves the rest.
  if(TARGET CUDA::cusolver)
    target_link_libraries(gnomon::linalg INTERFACE $<${wants_cuda}:CUDA::cusolver>)
  endif()
endif()
