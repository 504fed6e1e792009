# The targets, alike in a build tree and in an installed package:
#   gpustream::gpustream  the shared library, <gpustream.h>, <gpustream.hpp> and <gpustream/gpu_streaming_defines.h>
#   gpustream::static     the same, linked statically
#   gpustream::defines    makes #include "gpu_streaming_defines.h" find ours in place of the vendor's
function(gpustream_import_targets include lib bin static_needs)
  if(TARGET gpustream::gpustream)
    return()
  endif()
  add_library(gpustream::gpustream SHARED IMPORTED ${ARGN})
  add_library(gpustream::static STATIC IMPORTED ${ARGN})
  add_library(gpustream::defines INTERFACE IMPORTED ${ARGN})
  if(WIN32)
    set_target_properties(gpustream::gpustream PROPERTIES IMPORTED_LOCATION "${bin}/gpustream.dll" IMPORTED_IMPLIB "${lib}/gpustream.lib")
    set_target_properties(gpustream::static PROPERTIES IMPORTED_LOCATION "${lib}/gpustream_static.lib")
  else()
    set_target_properties(gpustream::gpustream PROPERTIES IMPORTED_LOCATION "${lib}/libgpustream.so.1" IMPORTED_SONAME libgpustream.so.1)
    set_target_properties(gpustream::static PROPERTIES IMPORTED_LOCATION "${lib}/libgpustream.a")
  endif()
  set_target_properties(gpustream::gpustream gpustream::static PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${include}")
  set_target_properties(gpustream::static PROPERTIES INTERFACE_LINK_LIBRARIES "${static_needs}")
  set_target_properties(gpustream::defines PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${include}/gpustream")
endfunction()
