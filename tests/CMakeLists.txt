find_package(GTest REQUIRED)
include(GoogleTest)

shoal_units(units support WITHOUT support/paths.cc)
add_library(shoal_test_support STATIC ${units} support/paths.cc)
# Only this source has the checkout's paths, so that ccache serves the rest in any checkout.
set_source_files_properties(support/paths.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
  "SHOAL_BINARY=\"$<TARGET_FILE:shoal>\";SHOAL_FIXTURES=\"${CMAKE_CURRENT_SOURCE_DIR}/fixtures\"")
target_link_libraries(shoal_test_support PUBLIC shoal_sdk)
shoal_defaults(shoal_test_support)

shoal_units(units unit)
shoal_units(scripted sim/scripted)
add_executable(shoal_tests ${units} ${scripted})
add_dependencies(shoal_tests shoal)
target_link_libraries(shoal_tests PRIVATE shoal_test_support GTest::gmock_main
                      nlohmann_json::nlohmann_json PkgConfig::isal ZLIB::ZLIB PkgConfig::zstd)
target_compile_options(shoal_tests PRIVATE ${SHOAL_WARNINGS} -O0)
target_precompile_headers(shoal_tests PRIVATE <gmock/gmock.h> <absl/status/statusor.h>
  <absl/strings/str_format.h> <google/protobuf/generated_message_reflection.h>)
gtest_discover_tests(shoal_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)

shoal_units(units sim WITHOUT sim/main.cc)
list(REMOVE_ITEM units ${scripted})
add_library(shoal_simulator STATIC ${units})
target_link_libraries(shoal_simulator PUBLIC shoal_test_support)
shoal_defaults(shoal_simulator)
target_link_libraries(shoal_tests PRIVATE shoal_simulator)

add_executable(shoal_sim sim/main.cc)
target_link_libraries(shoal_sim PRIVATE shoal_simulator absl::flags absl::flags_parse)
shoal_defaults(shoal_sim)
foreach(first 0 1000)
  add_test(NAME Simulator.SeedsFrom${first} COMMAND shoal_sim --first ${first} --seeds 1000)
endforeach()

add_test(NAME Kernels.ShareNoSymbols
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/unit/lib/model/kernel_symbols.sh $<TARGET_FILE:shoal_model>)

# Without libFuzzer they are only compiled, so that they are kept up and linted.
foreach(target binary manifest parquet text)
  if(SHOAL_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${target} fuzz/${target}.cc)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${target} OBJECT fuzz/${target}.cc)
  endif()
  target_link_libraries(fuzz_${target} PRIVATE shoal_data PkgConfig::isal)
  shoal_defaults(fuzz_${target})
endforeach()

# The end-to-end tests build these against the installed package. Here they get warnings and the linter.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/cpp/*.cc)
add_library(shoal_examples OBJECT ${examples})
target_include_directories(shoal_examples PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(shoal_examples PRIVATE ${SHOAL_WARNINGS} -O0)
