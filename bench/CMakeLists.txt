find_package(benchmark REQUIRED)

# Eigen is the yardstick for the matrix products, so it gets this machine's best flags.
add_library(shoal_bench_eigen OBJECT EXCLUDE_FROM_ALL native/eigen_product.cc)
target_link_libraries(shoal_bench_eigen PRIVATE Eigen3::Eigen)
target_include_directories(shoal_bench_eigen PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(shoal_bench_eigen PRIVATE -O3 -march=native -ffp-contract=fast)

add_executable(shoal_bench EXCLUDE_FROM_ALL native/hot_loops.cc native/reading.cc native/variables.cc
               $<TARGET_OBJECTS:shoal_bench_eigen>)
target_link_libraries(shoal_bench PRIVATE shoal_sdk benchmark::benchmark)
shoal_defaults(shoal_bench)

add_executable(shoal_stand_ins EXCLUDE_FROM_ALL native/stand_ins.cc)
target_link_libraries(shoal_stand_ins PRIVATE shoal_sdk absl::flags absl::flags_parse)
shoal_defaults(shoal_stand_ins)

add_executable(shoal_paced_worker EXCLUDE_FROM_ALL native/paced_worker.cc)
target_link_libraries(shoal_paced_worker PRIVATE shoal_sdk absl::flags absl::flags_parse)
shoal_defaults(shoal_paced_worker)
