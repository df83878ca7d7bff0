find_package(pugixml 1.11 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
factorloom_library(io PUBLIC factorloom::core PRIVATE factorloom::factors factorloom::toolkit ZLIB::ZLIB
                   pugixml::pugixml PkgConfig::Utf8proc ${CMAKE_DL_LIBS})

factorloom_optimize_for_build_time(factorloom_io)
# These files hold the inner loops of the readers.
set_source_files_properties(npy.cpp scanner.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")

# HDF5 is not linked, but loaded on first use, by the file name that includes its ABI version.
option(FACTORLOOM_HDF5 "Read and write OpenGM's files, if HDF5 is installed" ON)
if(FACTORLOOM_HDF5)
  pkg_check_modules(hdf5 QUIET hdf5>=1.10)
endif()
if(FACTORLOOM_HDF5 AND hdf5_FOUND)
  list(GET hdf5_LINK_LIBRARIES 0 library)
  file(REAL_PATH ${library} library)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" library ${library})
  target_compile_definitions(factorloom_io PRIVATE FACTORLOOM_HDF5_LIBRARY="${library}")
  target_include_directories(factorloom_io SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
endif()
