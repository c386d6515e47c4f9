#include "fuzz/harness.h"

#include <unistd.h>

#include <filesystem>

#include "support/error.h"
#include "support/zip.h"

namespace sprat::fuzz {

void allowing_refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
  }
}

Bytes file_from(const uint8_t* data, size_t size) {
  constexpr std::string_view kMark = "\n@@";
  Bytes input(nullptr, data, size);
  const std::string_view text = input.text();
  if (!text.starts_with(kMark)) return input;
  std::vector<OutputFile> members;
  for (size_t at = 0; at < size;) {
    const size_t name = at + kMark.size();
    at = std::min(text.find(kMark, name), size);
    const size_t line_end = text.find('\n', name);
    if (line_end >= at) continue;
    members.push_back(
        {std::string(text.substr(name, line_end - name)), {input.slice(line_end + 1, at - line_end - 1)}});
  }
  return write_zip("", members).joined();
}

ScratchFile::ScratchFile(const Bytes& content)
    : path_(std::filesystem::temp_directory_path() / fmt::format("sprat-fuzz-{}", ::getpid())) {
  write_files({{path_, {content}}});
}

ScratchFile::~ScratchFile() { ::unlink(path_.c_str()); }

}  // namespace sprat::fuzz
