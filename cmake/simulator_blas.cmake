# gnomon_blas: OpenBLAS with its header, which only the simulator's cuBLAS includes.

find_path(GNOMON_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
if(GNOMON_USE_CBLAS AND GNOMON_CBLAS_LIBRARY AND GNOMON_CBLAS_INCLUDE_DIR)
  add_library(gnomon_blas INTERFACE)
  target_include_directories(gnomon_blas SYSTEM INTERFACE ${GNOMON_CBLAS_INCLUDE_DIR})
  target_link_libraries(gnomon_blas INTERFACE ${GNOMON_CBLAS_LIBRARY})
endif()
