# Builds the crate with cargo, always optimised.

# Sets `root` to the CUDA toolkit to build with, or to nothing.
function(gpustream_find_cuda root)
  set(${root} "" PARENT_SCOPE)
  string(TOUPPER "${GPUSTREAM_CUDA}" wanted)
  if(NOT wanted)
    return()
  endif()
  gpustream_find_cuda_toolkit(toolkit)
  find_file(GPUSTREAM_CUDA_DRIVER NAMES libcuda.so.1 nvcuda.dll HINTS ENV LD_LIBRARY_PATH
            PATHS "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}" /usr/lib64 /usr/lib /usr/lib/wsl/lib
                  /usr/local/nvidia/lib64 "$ENV{SystemRoot}/System32")
  if(NOT toolkit AND NOT wanted STREQUAL "AUTO")
    message(FATAL_ERROR "GPUSTREAM_CUDA is ON, and nvcc was not found; set CUDAToolkit_ROOT to the CUDA toolkit")
  elseif(NOT toolkit)
    message(STATUS "gpustream: building without CUDA, as no toolkit was found")
  elseif(NOT GPUSTREAM_CUDA_DRIVER AND wanted STREQUAL "AUTO")
    message(STATUS "gpustream: building without CUDA, as no NVIDIA driver was found")
  else()
    message(STATUS "gpustream: building with the CUDA toolkit in ${toolkit}")
    set(${root} "${toolkit}" PARENT_SCOPE)
  endif()
endfunction()

# Makes the target gpustream_cargo, which fills `out`/lib and `out`/bin.
# Sets GPUSTREAM_STATIC_NEEDS to the libraries that the static library must be linked with.
function(gpustream_cargo_build out)
  find_program(GPUSTREAM_CARGO cargo HINTS ENV CARGO_HOME "$ENV{HOME}/.cargo" "$ENV{USERPROFILE}/.cargo" PATH_SUFFIXES bin)
  if(NOT GPUSTREAM_CARGO)
    message(FATAL_ERROR "gpustream is written in Rust, and cargo was not found; install Rust with rustup")
  endif()
  gpustream_find_cuda(cuda)
  set(built "${GPUSTREAM_TARGET_DIR}/${GPUSTREAM_RUST_TARGET}/release")
  set(copy "${CMAKE_COMMAND}" -E copy_if_different)
  if(WIN32)
    set(needs ws2_32 userenv ntdll advapi32 bcrypt dbghelp)
    set(products "${out}/bin/gpustream.dll" "${out}/lib/gpustream.lib" "${out}/lib/gpustream_static.lib" "${out}/bin/gpustream.exe")
    set(import_library "$<IF:$<BOOL:${MSVC}>,gpustream.dll.lib,libgpustream.dll.a>")
    set(static_library "$<IF:$<BOOL:${MSVC}>,gpustream.lib,libgpustream.a>")
    set(place COMMAND ${copy} "${built}/gpustream.dll" "${built}/gpustream.exe" "${out}/bin"
              COMMAND ${copy} "${built}/${import_library}" "${out}/lib/gpustream.lib"
              COMMAND ${copy} "${built}/${static_library}" "${out}/lib/gpustream_static.lib")
  else()
    set(needs pthread dl m rt)
    set(products "${out}/lib/libgpustream.so.1" "${out}/lib/libgpustream.so" "${out}/lib/libgpustream.a" "${out}/bin/gpustream")
    set(place COMMAND ${copy} "${built}/libgpustream.so" "${out}/lib/libgpustream.so.1"
              COMMAND "${CMAKE_COMMAND}" -E create_symlink libgpustream.so.1 "${out}/lib/libgpustream.so"
              COMMAND ${copy} "${built}/libgpustream.a" "${out}/lib"
              COMMAND ${copy} "${built}/gpustream" "${out}/bin")
  endif()
  set(features "")
  set(environment "")
  if(GPUSTREAM_RUST_TARGET)
    set(features --target "${GPUSTREAM_RUST_TARGET}")
  endif()
  if(cuda)
    list(APPEND features --features cuda)
    set(environment "CUDA_LIBRARY_PATH=${cuda}" "CUDA_PATH=${cuda}" "NVCC=${GPUSTREAM_NVCC}")
    list(APPEND needs cuda)
  endif()
  # It always runs, since cargo knows best what is out of date.
  add_custom_target(gpustream_cargo ALL
    COMMAND "${CMAKE_COMMAND}" -E env ${environment}
            "${GPUSTREAM_CARGO}" build --release --locked ${features} --target-dir "${GPUSTREAM_TARGET_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${out}/lib" "${out}/bin"
    ${place}
    BYPRODUCTS ${products}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
  set(GPUSTREAM_STATIC_NEEDS "${needs}" PARENT_SCOPE)
endfunction()
