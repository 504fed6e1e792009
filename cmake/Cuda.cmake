# Finds the parts of CUDA on the machine at hand, alike in a build tree and where an installed package is used.

# Sets `root` to the folder of the CUDA toolkit, or to nothing. GPUSTREAM_NVCC is then its compiler.
function(gpustream_find_cuda_toolkit root)
  set(${root} "" PARENT_SCOPE)
  find_program(GPUSTREAM_NVCC nvcc HINTS "${CUDAToolkit_ROOT}" ENV CUDAToolkit_ROOT ENV CUDA_PATH
               PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
  if(GPUSTREAM_NVCC)
    get_filename_component(toolkit "${GPUSTREAM_NVCC}" REALPATH)
    get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
    set(${root} "${toolkit}" PARENT_SCOPE)
  endif()
endfunction()

# Sets `library` to what links a program with the CUDA driver. On Windows, and on Linux without a driver, only the
# toolkit has that library, in a folder that the linker does not search.
function(gpustream_find_cuda_library library)
  gpustream_find_cuda_toolkit(toolkit)
  find_library(GPUSTREAM_CUDA_LIBRARY NAMES cuda libcuda.so.1
               PATHS ${toolkit} ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
               PATH_SUFFIXES lib/x64 lib64/stubs lib/stubs "targets/${CMAKE_SYSTEM_PROCESSOR}-linux/lib/stubs" lib
               DOC "The library that links gpustream::static with the CUDA driver")
  if(GPUSTREAM_CUDA_LIBRARY)
    set(${library} "${GPUSTREAM_CUDA_LIBRARY}" PARENT_SCOPE)
  else()
    # This is no error, since the shared library does not need it.
    message(STATUS "gpustream: the CUDA driver's library was not found; to link gpustream::static, set CUDAToolkit_ROOT")
    set(${library} cuda PARENT_SCOPE)
  endif()
endfunction()
