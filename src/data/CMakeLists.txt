find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_library(SPRAT_SNDFILE sndfile REQUIRED)

sprat_library(data USES sprat_ops PRIVATE JPEG::JPEG PNG::PNG ${SPRAT_SNDFILE} HOT image.cpp picture_file.cpp)
