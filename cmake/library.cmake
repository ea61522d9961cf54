# gnomon::gnomon. The source tree and the installed package both run this file and those of the
# components, so dependencies are found on the machine that builds the program. Each first sets
# gnomon_include_dir and gnomon_is_installed.

# Imported, so that a project can export targets that link it without exporting it too.
function(gnomon_library target)
  if(gnomon_is_installed)
    add_library(${target} INTERFACE IMPORTED)
  else()
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES SYSTEM OFF)
  endif()
endfunction()

option(GNOMON_USE_OPENMP "Run large CPU assignments on several threads" ON)

gnomon_library(gnomon::gnomon)
target_include_directories(gnomon::gnomon INTERFACE ${gnomon_include_dir})
target_compile_features(gnomon::gnomon INTERFACE cxx_std_20)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # These versions do not know that nvcc has C++20.
  target_compile_options(gnomon::gnomon INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20>)
elseif(CMAKE_CUDA_COMPILER_LOADED)
  target_compile_features(gnomon::gnomon INTERFACE cuda_std_20)
endif()

find_package(Threads QUIET REQUIRED)
target_link_libraries(gnomon::gnomon INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

if(GNOMON_USE_OPENMP)
  find_package(OpenMP QUIET COMPONENTS CXX)
endif()
if(GNOMON_USE_OPENMP AND OpenMP_CXX_FOUND)
  target_link_libraries(gnomon::gnomon INTERFACE OpenMP::OpenMP_CXX)
  target_compile_options(gnomon::gnomon INTERFACE
    $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=${OpenMP_CXX_FLAGS}>)
endif()
