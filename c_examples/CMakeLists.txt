# cmake -S c_examples -B build/examples -DCMAKE_PREFIX_PATH=<where gpustream is installed>
cmake_minimum_required(VERSION 3.18)
project(gpustream_examples LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
find_package(gpustream REQUIRED)
find_package(Threads REQUIRED)

function(example source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gpustream::gpustream ${ARGN})
endfunction()

example(minimal.c)
example(direct_two_channels.c gpustream::defines)
example(external.c)
example(replay.c)
example(stages.c)

find_package(OpenCL)
if(OpenCL_FOUND)
  example(live_view_opencl.cpp OpenCL::OpenCL Threads::Threads)
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 17)
  example(own_kernel.cu)
  example(live_view_cuda.cu Threads::Threads)
endif()
