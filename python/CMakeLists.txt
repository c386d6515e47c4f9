find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native.cpp description.cpp trainable.cpp)
target_link_libraries(_native PRIVATE sprat_api sprat_cli)
install(TARGETS _native LIBRARY DESTINATION sprat)
