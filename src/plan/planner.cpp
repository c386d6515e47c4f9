#include "plan/planner.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "plan/placement.h"
#include "plan/schedule.h"

namespace sprat::plan {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr int64_t kLongestStage = 24;
// With no budget, this share of the time may go for less memory.
constexpr double kFreeShare = 0.004;

// Bytes that some stages need: a buffer, a ring or scratch.
struct Piece {
  size_t block;
  int64_t offset, bytes, first_stage, last_stage;
  std::optional<BufferId> buffer;
};

// Turns a plan's stages into rules between blocks, and the solution into its offsets.
class Arrangement {
 public:
  Arrangement(const Workload& workload, const Lifetimes& lifetimes, Plan& plan) : workload_(workload), plan_(plan) {
    plan.ring_rows.assign(workload.buffers.size(), 0);
    for (int64_t index = 0; index < std::ssize(plan.stages); ++index) {
      const Stage& stage = plan.stages[index];
      stage_at_.insert(stage_at_.end(), stage.tasks.size(), index);
      for (const Ring& ring : stage.rings) plan.ring_rows[ring.buffer] = ring.rows;
      for (const Overlap& overlap : stage.overlaps) leads_[{overlap.output, overlap.input}] = overlap.lead;
    }
    add_buffers(lifetimes);
    add_scratch();
    add_rules();
  }

  void solve() {
    plan_.lower_bound = placement_.lower_bound(plan_.fullest_bytes);
    const Placement::Result result = placement_.solve(plan_.lower_bound);
    const auto offset_of = [&](size_t block) { return result.offsets[block]; };
    plan_.arena_bytes = result.bytes;
    plan_.offsets.assign(workload_.buffers.size(), 0);
    for (const Piece& piece : pieces_) {
      if (piece.buffer) plan_.offsets[*piece.buffer] = offset_of(piece.block) + piece.offset;
    }
    plan_.scratch_offsets.assign(workload_.tasks.size(), 0);
    plan_.carry_offsets.assign(workload_.tasks.size(), 0);
    for (const auto& [task, block] : scratch_blocks_) plan_.scratch_offsets[task] = offset_of(block);
    for (const auto& [task, block] : carry_blocks_) plan_.carry_offsets[task] = offset_of(block);
  }

 private:
  int64_t stage_at(int64_t place) const {
    return place < 0 ? -1 : place < std::ssize(stage_at_) ? stage_at_[place] : std::ssize(plan_.stages);
  }

  void add_buffers(const Lifetimes& lifetimes) {
    std::map<BufferId, std::vector<BufferId>> blocks;
    for (BufferId id = 0; id < workload_.buffers.size(); ++id) {
      if (lifetimes.dies[id] >= -1 && workload_.buffers[id].bytes > 0) blocks[workload_.block_of(id)].push_back(id);
    }
    for (const auto& [root, members] : blocks) {
      const auto bytes_of = [&](BufferId id) {
        const Buffer& buffer = workload_.buffers[id];
        return plan_.ring_rows[id] > 0 ? plan_.ring_rows[id] * buffer.pitch() : buffer.bytes;
      };
      int64_t alignment = 1;
      for (const BufferId id : members) alignment = std::max(alignment, workload_.buffers[id].alignment);
      const size_t block = placement_.add_block(bytes_of(root), alignment, lifetimes.born[members.front()]);
      for (const BufferId id : members) {
        pieces_.push_back({block, workload_.offset_in_block(id), bytes_of(id), stage_at(lifetimes.born[id]),
                           stage_at(lifetimes.dies[id]), id});
      }
    }
  }

  void add_scratch() {
    for (int64_t index = 0; index < std::ssize(plan_.stages); ++index) {
      const Stage& stage = plan_.stages[index];
      const auto add = [&](int64_t bytes) {
        pieces_.push_back({placement_.add_block(bytes, kScratchAlignment, -2), 0, bytes, index, index, {}});
        return pieces_.back().block;
      };
      const size_t shared = stage.scratch > 0 ? add(stage.scratch) : 0;
      for (const TaskId task : stage.tasks) {
        const int64_t carry = workload_.tasks[task].carry;
        if (stage.scratch > 0) scratch_blocks_[task] = shared;
        if (carry > 0 && !stage.steps.empty()) carry_blocks_[task] = add(carry);
      }
    }
  }

  void add_rules() {
    std::ranges::stable_sort(pieces_, {}, &Piece::first_stage);
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const Piece& earlier = pieces_[i];
      for (size_t j = i + 1; j < pieces_.size() && pieces_[j].first_stage <= earlier.last_stage; ++j) {
        const Piece& later = pieces_[j];
        if (later.block == earlier.block) continue;
        int64_t lead = later.bytes;
        if (later.buffer && earlier.buffer) {
          const auto found = leads_.find({*later.buffer, *earlier.buffer});
          if (found != leads_.end()) lead = std::min(lead, found->second);
        }
        const int64_t shift = earlier.offset - later.offset;
        placement_.forbid(later.block, earlier.block, shift - lead, shift + earlier.bytes);
      }
    }
  }

  const Workload& workload_;
  Plan& plan_;
  std::vector<int64_t> stage_at_;
  std::map<std::pair<BufferId, BufferId>, int64_t> leads_;
  std::map<TaskId, size_t> scratch_blocks_, carry_blocks_;
  std::vector<Piece> pieces_;
  Placement placement_;
};

// Cuts the schedule into stages. For a limit on what any one stage needs, the cheapest cut is a shortest path.
// Placement can need more than the fullest stage does, so the limit falls until the placed plan is small enough.
class Planner {
 public:
  Planner(const Workload& workload, std::optional<int64_t> budget)
      : workload_(workload), budget_(budget), order_(schedule(workload)), lifetimes_(workload, order_) {
    for (const Task& task : workload.tasks) fastest_ += task.cost;
    count_alive_bytes();
    list_choices();
  }

  Plan search() const {
    const int64_t free_limit = least_limit(fastest_ * (1 + kFreeShare));
    const int64_t least = budget_ ? least_limit(kInfinite) : free_limit;
    constexpr int kTriesNearBudget = 8;
    int64_t limit = budget_.value_or(0);
    for (int attempt = 1; attempt <= kTriesNearBudget && limit > least; ++attempt) {
      Plan plan = placed(staged(*cheapest_cut(limit)));
      if (plan.arena_bytes <= *budget_) return plan;
      limit = plan.fullest_bytes - 1 - (plan.arena_bytes - *budget_) / 8 * attempt;
    }

    // These limits do not depend on the budget, so a size that one search reports is found again by the next.
    std::set<int64_t> limits = {highest_limit()};
    for (const int64_t lowest : {least, free_limit}) {
      for (const int64_t share : {0, 1, 2, 4, 8, 16, 32}) limits.insert(lowest + lowest * share / 64);
    }
    std::optional<Plan> best;
    std::set<std::pair<int64_t, double>> tried;
    for (const int64_t each : limits) {
      Plan plan = staged(*cheapest_cut(each));
      if (!tried.emplace(plan.fullest_bytes, plan.cost).second) continue;
      if (best && plan.fullest_bytes > std::max(best->arena_bytes, budget_.value_or(0))) continue;
      plan = placed(std::move(plan));
      // Higher limits give faster plans.
      if (!best || plan.arena_bytes <= std::max(best->arena_bytes, budget_.value_or(0))) best = std::move(plan);
    }
    return std::move(*best);
  }

 private:
  struct Choice {
    int64_t length;
    bool is_stepped;
    int64_t bytes;
    double cost;
  };
  using Cut = std::vector<Choice>;

  // Before each task, counting joined buffers' common bytes once.
  void count_alive_bytes() {
    std::vector<BufferId> alive = workload_.inputs;
    for (int64_t place = 0; place <= std::ssize(order_); ++place) {
      std::erase_if(alive, [&](BufferId id) { return lifetimes_.dies[id] < place; });
      std::ranges::sort(alive, {},
                        [&](BufferId id) { return std::pair(workload_.block_of(id), workload_.offset_in_block(id)); });
      int64_t bytes = 0;
      int64_t covered = 0;
      for (size_t i = 0; i < alive.size(); ++i) {
        if (i > 0 && workload_.block_of(alive[i]) != workload_.block_of(alive[i - 1])) covered = 0;
        const int64_t start = workload_.offset_in_block(alive[i]);
        const int64_t end = std::max(covered, start + workload_.buffers[alive[i]].bytes);
        bytes += end - std::max(covered, start);
        covered = end;
      }
      alive_.push_back(bytes);
      if (place == std::ssize(order_)) break;
      const std::vector<BufferId>& written = workload_.tasks[order_[place]].writes;
      alive.insert(alive.end(), written.begin(), written.end());
    }
  }

  Stage stage_at(int64_t place, int64_t length, bool is_stepped) const {
    return is_stepped ? stepped_stage(workload_, lifetimes_, std::span(order_).subspan(place, length), place)
                      : whole_stage(workload_, lifetimes_, order_[place], place);
  }

  void list_choices() {
    choices_.resize(order_.size());
    for (int64_t place = 0; place < std::ssize(order_); ++place) {
      const auto add = [&](int64_t length, bool is_stepped) {
        const Stage stage = stage_at(place, length, is_stepped);
        choices_[place].push_back({length, is_stepped, alive_[place] + stage.added_bytes, stage.cost});
      };
      add(1, false);
      double cost = fastest_;
      for (int64_t end = place; end < std::min(std::ssize(order_), place + kLongestStage); ++end) {
        const Task& task = workload_.tasks[order_[end]];
        cost += task.cost_in_steps - task.cost;
        if (task.steps == 0 || (!budget_ && cost > fastest_ * (1 + kFreeShare))) break;
        add(end + 1 - place, true);
      }
    }
  }

  std::optional<Cut> cheapest_cut(int64_t limit, double most_cost = kInfinite) const {
    const size_t count = order_.size();
    std::vector<double> cost(count + 1, kInfinite);
    std::vector<const Choice*> first(count + 1, nullptr);
    cost[count] = 0;
    for (size_t place = count; place-- > 0;) {
      for (const Choice& choice : choices_[place]) {
        const double total = choice.cost + cost[place + choice.length];
        if (choice.bytes > limit || total >= cost[place] * (1 - 1e-12)) continue;
        cost[place] = total;
        first[place] = &choice;
      }
    }
    if (count > 0 && (first[0] == nullptr || cost[0] > most_cost * (1 + 1e-9))) return std::nullopt;
    Cut cut;
    for (size_t place = 0; place < count; place += first[place]->length) cut.push_back(*first[place]);
    return cut;
  }

  // Under it every task can run whole.
  int64_t highest_limit() const {
    int64_t limit = 0;
    for (const std::vector<Choice>& choices : choices_) limit = std::max(limit, choices.front().bytes);
    return limit;
  }

  int64_t least_limit(double most_cost) const {
    int64_t low = 0;
    int64_t high = highest_limit();
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      if (cheapest_cut(middle, most_cost)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return high;
  }

  Plan placed(Plan plan) const {
    Arrangement(workload_, lifetimes_, plan).solve();
    return plan;
  }

  Plan staged(const Cut& cut) const {
    Plan plan;
    int64_t place = 0;
    for (const Choice& choice : cut) {
      if (choice.bytes > plan.fullest_bytes) {
        plan.fullest_bytes = choice.bytes;
        plan.fullest_stage = plan.stages.size();
      }
      plan.stages.push_back(stage_at(place, choice.length, choice.is_stepped));
      plan.cost += choice.cost;
      place += choice.length;
    }
    plan.fullest_bytes = std::max(plan.fullest_bytes, alive_.back());
    return plan;
  }

  const Workload& workload_;
  std::optional<int64_t> budget_;
  std::vector<TaskId> order_;
  Lifetimes lifetimes_;
  double fastest_ = 0;
  std::vector<int64_t> alive_;
  std::vector<std::vector<Choice>> choices_;
};

}  // namespace

Plan make_plan(const Workload& workload, std::optional<int64_t> budget) { return Planner(workload, budget).search(); }

}  // namespace sprat::plan
