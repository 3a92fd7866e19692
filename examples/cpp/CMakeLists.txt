# A project of its own, as yours would be:
#   cmake -S examples/cpp -B examples/cpp/build -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build examples/cpp/build
cmake_minimum_required(VERSION 3.25)
project(shoal_examples CXX)

find_package(shoal 0.1 REQUIRED)

foreach(example dot_product in_process model_server own_reader)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE shoal::shoal)
endforeach()
