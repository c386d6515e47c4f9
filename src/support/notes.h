#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sprat {

// Collects what the user should know about a job that goes on. A front shows it by overriding the hooks.
class Notes {
 public:
  struct Entry {
    bool is_warning = false;
    std::string text;
  };

  Notes() = default;
  Notes(const Notes&) = delete;
  Notes& operator=(const Notes&) = delete;
  virtual ~Notes() = default;

  // The same text is kept once.
  void note(std::string text) { add({false, std::move(text)}); }
  void warn(std::string text) { add({true, std::move(text)}); }
  const std::vector<Entry>& entries() const { return entries_; }

  // Call from the job's own thread. The stage ends when done == total.
  virtual void progress(std::string_view /*stage*/, int64_t /*done*/, int64_t /*total*/) {}

 protected:
  virtual void added(const Entry& /*entry*/) {}

 private:
  void add(Entry entry) {
    for (const Entry& earlier : entries_) {
      if (earlier.text == entry.text) return;
    }
    entries_.push_back(std::move(entry));
    added(entries_.back());
  }

  std::vector<Entry> entries_;
};

}  // namespace sprat
