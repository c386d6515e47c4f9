#pragma once

#include <new>
#include <string>

#include "support/error.h"

namespace sprat {

// Runs a step of work on a file, so that its errors name the file.
template <class Step>
auto about_file(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw std::string_view(error.what()).starts_with(path + ":") ? error : error.within(path);
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::Unsupported, "there is not enough memory").within(path);
  }
}

}  // namespace sprat
