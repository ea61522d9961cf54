# Runs PROGRAM, which must print the lines of each `expect` in the file OUTPUTS, in order.

execute_process(COMMAND ${PROGRAM} OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
set(rest "\n${printed}")

function(expect lines)
  string(FIND "${rest}" "\n${lines}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "The manual shows\n${lines}but from there on its code prints${rest}")
  endif()
  string(LENGTH "${lines}" length)
  math(EXPR last_newline "${at} + ${length}")
  string(SUBSTRING "${rest}" ${last_newline} -1 rest)
  set(rest "${rest}" PARENT_SCOPE)
endfunction()

include(${OUTPUTS})
