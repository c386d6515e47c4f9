cmake_minimum_required(VERSION 3.22)
project(sprat VERSION 0.1.0 DESCRIPTION "A neural-network compiler for edge devices" LANGUAGES C CXX)

option(SPRAT_LIBRARY "Build the shared library, and allow installing" ON)
option(SPRAT_TESTS "Build the tests and benchmarks" OFF)
option(SPRAT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SPRAT_FUZZ "Build the libFuzzer programs; the fuzz preset sets what they need" OFF)
option(SPRAT_WARNINGS_AS_ERRORS "Stop at compiler warnings" OFF)

include(cmake/Settings.cmake)
include(cmake/Folders.cmake)

find_package(fmt REQUIRED)

# Each folder may use only those before it. tests/test_layers.py reads this list.
set(SPRAT_FOLDERS
    support ir ops compose front targets execute data passes quantize prune stream plan
    formats/pt2 formats/onnx formats/tflite formats/c report driver api cli)
foreach(folder IN LISTS SPRAT_FOLDERS)
  add_subdirectory(src/${folder})
endforeach()

if(SKBUILD)
  add_subdirectory(python)
elseif(SPRAT_LIBRARY)
  include(cmake/Install.cmake)
endif()

if(SPRAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
    add_subdirectory(bench)
  endif()
endif()
