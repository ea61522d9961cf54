# The objects are a target of their own, so that the tests can link them to the simulator too.
function(gnomon_example name source library)
  add_library(${name}_objects OBJECT ${source})
  gnomon_program(${name}_objects)
  target_link_libraries(${name}_objects PUBLIC ${library})
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}_objects)
endfunction()

gnomon_example(digits digits/digits.cu gnomon::linalg)
gnomon_example(custom_kernel custom_kernel.cu gnomon::gnomon)
gnomon_example(masked_attention masked_attention.cu gnomon::linalg)
gnomon_example(pad_and_pool pad_and_pool.cu gnomon::gnomon)
