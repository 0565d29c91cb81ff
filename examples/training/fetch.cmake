# Run as `cmake -DFOLDER=... -P fetch.cmake`: unpacks Debian's package of the data set under FOLDER.
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/debian.cmake)
gradgate_unpack_debian_package(dataset-fashion-mnist ${FOLDER})
if(NOT EXISTS ${FOLDER}/usr/share/datasets/fashion-mnist)
  message(FATAL_ERROR "Could not fetch Debian's dataset-fashion-mnist. Give a folder of the IDX files with --data.")
endif()
