#pragma once

#include <string>
#include <vector>

#include "support/bytes.h"

namespace sprat {

// Maps the whole file. Throws Usage if it cannot be read.
Bytes map_file(const std::string& path);

// A file to write. The pieces follow each other, so weights go from the mapped input to the output without a copy.
struct OutputFile {
  std::string path;
  std::vector<Bytes> pieces;

  size_t size() const;
  Bytes joined() const;
};

// Writes all the files beside their places, then renames them, so a failure leaves existing files as they were.
void write_files(const std::vector<OutputFile>& files);
void write_file(const std::string& path, std::string content);

// Creates the folder and its parents. Throws Usage on failure.
void make_folder(const std::string& path);

// Of "models/Net.V2.ONNX": "models" ("." if there is none), "Net.V2" and ".onnx".
std::string folder_of(const std::string& path);
std::string stem_of(const std::string& path);
std::string extension_of(const std::string& path);

}  // namespace sprat
