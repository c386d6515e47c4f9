#include "plan/workload.h"

#include <algorithm>

namespace sprat::plan {

BufferId Workload::add_buffer(Buffer buffer) {
  const BufferId id = buffers.size();
  buffers.push_back(buffer);
  places_.push_back({id, 0});
  members_.push_back({id});
  return id;
}

bool Workload::join(BufferId part, BufferId whole, int64_t offset) {
  const BufferId from = block_of(part);
  const BufferId to = block_of(whole);
  if (from == to || buffers[from].bytes != buffers[part].bytes) return false;

  offset += offset_in_block(whole);
  const auto is_aligned = [&](BufferId member) {
    return (offset + offset_in_block(member)) % buffers[member].alignment == 0;
  };
  if (!std::ranges::all_of(members_[from], is_aligned)) return false;

  for (const BufferId member : members_[from]) {
    places_[member] = {to, offset + offset_in_block(member)};
    members_[to].push_back(member);
  }
  members_[from].clear();
  return true;
}

Lifetimes::Lifetimes(const Workload& workload, const std::vector<TaskId>& order)
    : born(workload.buffers.size(), -1), dies(workload.buffers.size(), -2) {
  // The caller writes every input before the run, read or not.
  for (const BufferId input : workload.inputs) dies[input] = -1;
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    const Task& task = workload.tasks[order[place]];
    for (const Read& read : task.reads) dies[read.buffer] = place;
    for (const BufferId written : task.writes) born[written] = dies[written] = place;
  }
  for (const BufferId output : workload.outputs) dies[output] = std::ssize(order);
}

}  // namespace sprat::plan
