# What `cmake --install` and CPack deliver: the program, and a shared library for find_package(sprat).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(sprat_shared SHARED)
target_link_libraries(sprat_shared PRIVATE sprat_api)
target_compile_features(sprat_shared INTERFACE cxx_std_17)
set_target_properties(sprat_shared PROPERTIES OUTPUT_NAME sprat EXPORT_NAME sprat VERSION ${PROJECT_VERSION} SOVERSION 0
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sprat)
write_basic_package_version_file(spratConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS sprat)
install(TARGETS sprat_shared EXPORT sprat INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT sprat NAMESPACE sprat:: FILE spratConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/spratConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY include/sprat TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Sprat project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
