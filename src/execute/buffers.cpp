#include "execute/buffers.h"

#include <bit>
#include <map>
#include <mutex>
#include <new>

namespace sprat {
namespace {

constexpr std::align_val_t kBlockAlignment{64};
constexpr size_t kSmallestPooled = 32 << 10;
constexpr size_t kMostIdleBytes = 512 << 20;

class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() {
    for (const auto& [size, block] : idle_) ::operator delete(block, kBlockAlignment);
  }

  // `size` becomes that of the block.
  void* take(size_t& size) {
    {
      const std::lock_guard lock(mutex_);
      const auto fit = idle_.lower_bound(size);
      if (fit != idle_.end() && fit->first <= 2 * size) {
        size = fit->first;
        idle_bytes_ -= size;
        return idle_.extract(fit).mapped();
      }
    }
    return ::operator new(size, kBlockAlignment);
  }

  void give_back(void* block, size_t size) {
    const std::lock_guard lock(mutex_);
    // First among its size, since the latest block is the likeliest to be in the cache.
    idle_.emplace_hint(idle_.lower_bound(size), size, block);
    idle_bytes_ += size;
    while (idle_bytes_ > kMostIdleBytes) {
      const auto largest = idle_.extract(std::prev(idle_.end()));
      idle_bytes_ -= largest.key();
      ::operator delete(largest.mapped(), kBlockAlignment);
    }
  }

 private:
  std::mutex mutex_;
  std::multimap<size_t, void*> idle_;
  size_t idle_bytes_ = 0;
};

}  // namespace

Bytes reusable_bytes(size_t size) {
  if (size < kSmallestPooled) {
    void* block = ::operator new(size, kBlockAlignment);
    return {std::shared_ptr<void>(block, [](void* used) { ::operator delete(used, kBlockAlignment); }), block, size};
  }
  static const auto shared_pool = std::make_shared<BlockPool>();
  const size_t step = std::bit_floor(size) / 8;
  size_t capacity = (size + step - 1) / step * step;
  void* block = shared_pool->take(capacity);
  const auto give_back = [pool = shared_pool, capacity](void* used) { pool->give_back(used, capacity); };
  return {std::shared_ptr<void>(block, give_back), block, size};
}

Tensor reusable_tensor(const Type& type) { return {type, reusable_bytes(type.byte_size())}; }

}  // namespace sprat
