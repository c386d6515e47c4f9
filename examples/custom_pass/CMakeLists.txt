cmake_minimum_required(VERSION 3.22)
project(custom_pass CXX)

find_package(sprat 0.1 REQUIRED)

add_executable(custom_pass main.cpp)
target_link_libraries(custom_pass PRIVATE sprat::sprat)
