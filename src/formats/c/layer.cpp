#include "formats/c/layer.h"

#include "support/error.h"

namespace sprat::c {

Site Site::for_one_row(plan::BufferId buffer, int64_t offset) const {
  Site site = *this;
  site.in_steps_ = true;
  site.one_row_ = {buffer, offset};
  return site;
}

std::string Site::whole(plan::BufferId buffer) const { return fmt::format("arena + {}", offset(buffer)); }

std::string Site::part(plan::BufferId buffer) const {
  const int64_t ring = plan_.ring_rows[buffer];
  if (!in_steps_ || ring == 1) return whole(buffer);
  const std::string slot = ring > 0 ? fmt::format("(uint32_t)row % {}", ring) : "row";
  return fmt::format("{} + {} * {}", whole(buffer), slot, workload_.buffers[buffer].pitch());
}

std::string Site::rows(plan::BufferId buffer, int64_t pitch, int64_t start) const {
  if (one_row_ && one_row_->first == buffer) return fmt::format("{{{}, {}, 1}}", one_row_->second + start, pitch);
  return fmt::format("{{{}, {}, {}}}", offset(buffer) + start, pitch, plan_.ring_rows[buffer]);
}

std::string Site::row_range(int64_t rows) const { return in_steps_ ? "row, row + 1" : fmt::format("0, {}", rows); }

plan::BufferId Lowering::buffer(const Value* value) {
  const auto [entry, is_new] = buffers_.try_emplace(value->id());
  if (is_new) {
    const Type& type = value->type();
    const int64_t alignment = std::max<int64_t>(4, static_cast<int64_t>(size_of(type.element)));
    entry->second = workload.add_buffer({type.byte_size(), rows_of(type), alignment});
  }
  return entry->second;
}

int64_t Lowering::rows_of(const Type& type) {
  return type.rank() == 4 && type.size(0) == 1 && type.element_count() > 0 ? type.size(1) : 1;
}

std::string copy_statement(std::string_view to, std::string_view from, int64_t bytes, Source& source) {
  if (bytes == 0) return {};
  // Compilers do short copies themselves.
  constexpr int64_t kShort = 64;
  source.count({bytes <= kShort ? "short_copy" : "copy"});
  source.count_library("memcpy");
  return fmt::format("memcpy({}, {}, {});\n", to, from, bytes);
}

bool is_per_tensor(const Type& type, ElementType element) {
  return type.element == element && type.is_quantized() && type.quantization->per_tensor();
}

}  // namespace sprat::c
