add_executable(check check.cpp)
target_link_libraries(check PRIVATE core)

foreach(level IN LISTS simd_levels)
  add_test(NAME ${level} COMMAND check)
  set_tests_properties(${level} PROPERTIES ENVIRONMENT WIDEMARGIN_SIMD=${level}
                                           SKIP_REGULAR_EXPRESSION "but this processor runs")
endforeach()
