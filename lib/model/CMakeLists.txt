# One source, built once for each instruction set.
set(isa_baseline_flags "")
set(isa_avx2_flags -mavx2 -mfma)
set(isa_avx512_flags -mavx512f -mavx512dq -mavx512vl -mavx2 -mfma)
set(isas baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
endif()
foreach(isa ${isas})
  add_library(shoal_kernels_${isa} OBJECT kernels/kernels.cc)
  target_include_directories(shoal_kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(shoal_kernels_${isa} PRIVATE SHOAL_ISA=${isa})
  target_compile_options(shoal_kernels_${isa} PRIVATE
    ${SHOAL_WARNINGS} ${isa_${isa}_flags} -O3 -fno-math-errno)
  list(APPEND kernel_objects $<TARGET_OBJECTS:shoal_kernels_${isa}>)
endforeach()

shoal_library(model
  WITHOUT kernels/kernels.cc
  WITH ${kernel_objects}
  USES base spec data
  PRIVATE Eigen3::Eigen)
