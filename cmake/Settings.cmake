if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(SPRAT_CCACHE ccache)
if(SPRAT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the checkout, one cache serves every checkout and the Python build.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${SPRAT_CCACHE})
endif()

if(SPRAT_LIBRARY)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
endif()

add_compile_options(-Wall -Wextra -Wshadow=local -Wno-missing-field-initializers -Wno-sign-compare)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside libstdc++ once it inlines.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds -Wno-stringop-overflow
                      -Wno-stringop-overread -Wno-subobject-linkage)
else()
  # Clang 19 blames us for a deprecated call inside the stable_sort of libstdc++ 12.
  add_compile_options(-Wno-unknown-warning-option -Wno-deprecated-declarations)
endif()
if(SPRAT_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

# The same command must give the same bytes on every processor, so the compiler may not fuse multiplies and adds.
add_compile_options(-ffp-contract=off)

if(SPRAT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

# For programs only; a library leaves the choice to its host. glibc's malloc takes a third of the time on large graphs,
# and more for each node as they grow.
add_library(sprat_allocator INTERFACE)
if(NOT SPRAT_SANITIZE AND NOT SKBUILD)
  find_package(mimalloc REQUIRED)
  target_link_libraries(sprat_allocator INTERFACE mimalloc)
endif()
