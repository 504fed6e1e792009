# Installs the library, the command, the headers, the examples, and packages for CMake and pkg-config.
# Nothing in them names the prefix, so the installed tree can be moved.

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed, within the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/gpustream")
configure_package_config_file(cmake/gpustreamConfig.cmake.in gpustreamConfig.cmake INSTALL_DESTINATION "${package}"
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_BINDIR)
# The ABI only ever grows.
write_basic_package_version_file(gpustreamConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN GPUSTREAM_STATIC_NEEDS " -l" pc_static_needs)
set(pc_static_folders "")
if("cuda" IN_LIST GPUSTREAM_STATIC_NEEDS)
  set(pc_static_folders "-L\${cuda_libdir} ")
endif()
configure_file(cmake/gpustream.pc.in gpustream.pc @ONLY)

install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/" DESTINATION "${CMAKE_INSTALL_LIBDIR}" USE_SOURCE_PERMISSIONS)
install(DIRECTORY "${PROJECT_BINARY_DIR}/bin/" DESTINATION "${CMAKE_INSTALL_BINDIR}" USE_SOURCE_PERMISSIONS)
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES "${PROJECT_BINARY_DIR}/gpustreamConfig.cmake" "${PROJECT_BINARY_DIR}/gpustreamConfigVersion.cmake"
              cmake/Cuda.cmake cmake/Targets.cmake
        DESTINATION "${package}")
install(FILES "${PROJECT_BINARY_DIR}/gpustream.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(DIRECTORY c_examples DESTINATION "${CMAKE_INSTALL_DATADIR}/gpustream")
install(DIRECTORY bindings/ DESTINATION "${CMAKE_INSTALL_DATADIR}/gpustream" PATTERN "*.mex" EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DATADIR}/gpustream")
install(FILES README.md LICENSE-APACHE LICENSE-MIT DESTINATION "${CMAKE_INSTALL_DATADIR}/gpustream")
