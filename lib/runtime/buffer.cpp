#include "factorloom/runtime/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "factorloom/runtime/memory_budget.hpp"

namespace factorloom {
namespace {

constexpr Index min_charged_bytes = Index{1} << 18;

// The budget that each large block was charged to. A block may outlive its solve, or be freed by another
// thread.
struct ChargeTable {
  std::mutex mutex;
  std::map<void*, std::shared_ptr<MemoryBudget>> budgets;
};

ChargeTable& get_charge_table() {
  static auto* const table =
      new ChargeTable;  // never destroyed, since static and thread-local buffers use it
  return *table;
}

void* allocate_pages(Index bytes) {
  constexpr Index cache_line = 64;
  constexpr Index huge_page = Index{2} << 20;
  const bool is_large = bytes >= huge_page / 2;
  // A huge page that is half used still costs a fifth as much to touch as the small pages would.
  if (is_large) bytes = std::max(bytes, (bytes + huge_page / 2) / huge_page * huge_page);
  void* memory = nullptr;
  if (posix_memalign(&memory, is_large ? huge_page : cache_line, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace

void* allocate_aligned(Index bytes) {
  const auto budget = bytes >= min_charged_bytes ? ResourceScope::get_current().memory : nullptr;
  if (budget) budget->charge(bytes);
  void* memory = allocate_pages(bytes);
  if (memory == nullptr) {
    if (budget) budget->release(bytes);
    throw std::bad_alloc();
  }
  if (budget) {
    const std::scoped_lock lock(get_charge_table().mutex);
    get_charge_table().budgets[memory] = budget;
  }
  return memory;
}

void free_aligned(void* memory, Index bytes) {
  if (bytes >= min_charged_bytes) {
    const std::scoped_lock lock(get_charge_table().mutex);
    if (const auto charge = get_charge_table().budgets.extract(memory)) charge.mapped()->release(bytes);
  }
  std::free(memory);
}

}  // namespace factorloom
