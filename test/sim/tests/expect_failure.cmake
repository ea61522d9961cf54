# Passes if `PROGRAM ARGUMENT` ends with a status other than 0 and its output matches PATTERN.
execute_process(COMMAND ${PROGRAM} ${ARGUMENT}
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status STREQUAL "0" OR NOT "${output}${status}" MATCHES "${PATTERN}")
  message(FATAL_ERROR "Expected a failure that matches '${PATTERN}'. Status ${status}:\n${output}")
endif()
