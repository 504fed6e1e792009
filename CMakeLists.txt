cmake_minimum_required(VERSION 3.18)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(gpustream VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
set(GPUSTREAM_CUDA AUTO CACHE STRING "Build the cuda device: AUTO (where toolkit and driver are found), ON or OFF")
set_property(CACHE GPUSTREAM_CUDA PROPERTY STRINGS AUTO ON OFF)
set(GPUSTREAM_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(GPUSTREAM_RUST_TARGET "" CACHE STRING "Rust's name for the target, if it is not the one that cargo runs on")
option(GPUSTREAM_INSTALL "Install gpustream" ${top_level})

include(cmake/Cuda.cmake)
include(cmake/Cargo.cmake)
include(cmake/Targets.cmake)

if(SKBUILD_PROJECT_NAME STREQUAL "gpustream" AND top_level)
  include(cmake/Wheel.cmake)
  return()
endif()

gpustream_cargo_build("${PROJECT_BINARY_DIR}")
gpustream_import_targets("${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/lib" "${PROJECT_BINARY_DIR}/bin"
                         "${GPUSTREAM_STATIC_NEEDS}" GLOBAL)
add_dependencies(gpustream::gpustream gpustream_cargo)
add_dependencies(gpustream::static gpustream_cargo)

if(GPUSTREAM_INSTALL)
  include(cmake/Install.cmake)
endif()
