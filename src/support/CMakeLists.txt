find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

sprat_library(support USES fmt::fmt PRIVATE Threads::Threads ZLIB::ZLIB)
