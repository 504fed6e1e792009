# Installs the library and the command into the Python package, for the wheel that pip builds from pyproject.toml.

# Installs the build in `prefix` as `name`, which is plain or cuda. The package loads whichever suits the machine.
function(gpustream_install_into_wheel prefix name)
  set(folder "gpustream/native/${name}")
  if(WIN32)
    install(PROGRAMS "${prefix}/bin/gpustream.dll" "${prefix}/bin/gpustream.exe" DESTINATION "${folder}")
  else()
    install(PROGRAMS "${prefix}/lib/libgpustream.so.1" DESTINATION "${folder}" RENAME libgpustream.so)
    install(PROGRAMS "${prefix}/bin/gpustream" DESTINATION "${folder}")
  endif()
endfunction()

if(GPUSTREAM_WHEEL_PLAIN)
  # scripts/package has made and installed the builds already.
  gpustream_install_into_wheel("${GPUSTREAM_WHEEL_PLAIN}" plain)
  if(GPUSTREAM_WHEEL_CUDA)
    gpustream_install_into_wheel("${GPUSTREAM_WHEEL_CUDA}" cuda)
  endif()
else()
  gpustream_cargo_build("${PROJECT_BINARY_DIR}")
  if("cuda" IN_LIST GPUSTREAM_STATIC_NEEDS)
    gpustream_install_into_wheel("${PROJECT_BINARY_DIR}" cuda)
  else()
    gpustream_install_into_wheel("${PROJECT_BINARY_DIR}" plain)
  endif()
endif()
