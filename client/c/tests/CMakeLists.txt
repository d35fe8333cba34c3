option(AMBIT_FUZZ "Build the fuzzers, which need Clang and -fsanitize=fuzzer-no-link in CMAKE_C_FLAGS" OFF)

pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
cmake_path(SET repository NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(prepared ${CMAKE_CURRENT_BINARY_DIR}/prepared)
execute_process(COMMAND go run ./client/c/tests/prepare ${prepared} WORKING_DIRECTORY ${repository} COMMAND_ERROR_IS_FATAL ANY)

add_library(fake STATIC fake.c)
target_include_directories(fake PUBLIC . ${prepared})
target_compile_definitions(fake PUBLIC CONFORMANCE="${repository}/client/conformance" PREPARED="${prepared}")
target_link_libraries(fake PUBLIC ambit)

add_library(play STATIC play.c awkward.c)
target_link_libraries(play PUBLIC fake lines)
add_executable(player player.c)
target_link_libraries(player PRIVATE play)
add_executable(typed typed.c)
target_link_libraries(typed PRIVATE fake ambit_net)

foreach(name client link memory values)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE play ambit_net PkgConfig::cmocka)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()

if(AMBIT_FUZZ)
  # Tracing each comparison in protobuf's loops would take most of a fuzzer's time, and those loops hide no magic numbers.
  set_source_files_properties(../src/proto.c ../src/base.c TARGET_DIRECTORY ambit PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
  foreach(name link session values)
    add_executable(fuzz_${name} ../fuzz/${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fake -fsanitize=fuzzer)
  endforeach()
endif()
