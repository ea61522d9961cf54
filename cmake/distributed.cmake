# gnomon::distributed, which exists only where there is MPI.

option(GNOMON_USE_MPI "Define gnomon::distributed, if there is MPI" ON)
option(GNOMON_USE_NCCL "Exchange device tensors through NCCL, if it is there" ON)

if(GNOMON_USE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)  # Only the C functions are called.
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(NOT GNOMON_USE_MPI OR NOT MPI_CXX_FOUND)
  message(STATUS "gnomon: no MPI, so there is no gnomon::distributed")
  return()
endif()

gnomon_library(gnomon::distributed)
target_link_libraries(gnomon::distributed INTERFACE gnomon::gnomon MPI::MPI_CXX)

if(GNOMON_USE_NCCL AND CMAKE_CUDA_COMPILER_LOADED)
  find_package(CUDAToolkit QUIET)
  list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
  find_package(NCCL QUIET)
  list(POP_BACK CMAKE_MODULE_PATH)
endif()
if(GNOMON_USE_NCCL AND NCCL_FOUND)
  # NCCL has a CUDA runtime of its own, so it cannot serve a program that links a stand-in for that.
  set(wants_nccl $<NOT:$<STREQUAL:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>,None>>)
  target_link_libraries(gnomon::distributed INTERFACE $<${wants_nccl}:NCCL::NCCL>)
  target_compile_definitions(gnomon::distributed INTERFACE $<${wants_nccl}:GNOMON_USE_NCCL>)
elseif(CMAKE_CUDA_COMPILER_LOADED)
  message(STATUS "gnomon: no NCCL, so ranks exchange device tensors through the host")
endif()
