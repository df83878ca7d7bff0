#include "factorloom/elimination/message_store.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "factorloom/runtime/buffer.hpp"

namespace factorloom {
namespace {

// Tables of at least this many entries are mapped separately, so that freeing them returns their pages.
constexpr Index min_mapped_entries = 1 << 15;

double* map_entries(Index size) {
  constexpr Index huge_page = Index{2} << 20;
  const Index page = sysconf(_SC_PAGESIZE);
  const Index bytes = (8 * size + page - 1) / page * page;
  const Index slack = bytes >= huge_page ? huge_page : 0;
  void* memory = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  if (slack == 0) return static_cast<double*>(memory);
  const auto skipped = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(memory) % huge_page);
  char* start = static_cast<char*>(memory) + skipped;
  if (skipped > 0) munmap(memory, skipped);
  munmap(start + bytes, slack - skipped);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return reinterpret_cast<double*>(start);
}

}  // namespace

void MessageStore::Free::operator()(double* values) const {
  size >= min_mapped_entries ? static_cast<void>(munmap(values, 8 * size)) : free_aligned(values, 8 * size);
}

MessageStore::Table MessageStore::acquire(Index size) {
  peak_entries_ = std::max(peak_entries_, used_entries_ += size);
  Table table;
  if (const auto found = std::ranges::find(free_tables_, size, &Table::size); found != free_tables_.end()) {
    table = std::move(*found);
    free_tables_.erase(found);
    free_entries_ -= size;
    return table;
  }
  while (used_entries_ + free_entries_ > peak_entries_) {
    free_entries_ -= free_tables_.front().size();
    free_tables_.erase(free_tables_.begin());
  }
  double* values =
      size >= min_mapped_entries ? map_entries(size) : static_cast<double*>(allocate_aligned(8 * size));
  table.values_ = {values, Free{size}};
  return table;
}

void MessageStore::release(Table& table) {
  constexpr std::size_t max_free_tables = 16;
  used_entries_ -= table.size();
  if (table.size() >= min_mapped_entries) {
    free_entries_ += table.size();
    free_tables_.push_back(std::move(table));
  }
  table = {};
  if (free_tables_.size() <= max_free_tables) return;
  free_entries_ -= free_tables_.front().size();
  free_tables_.erase(free_tables_.begin());
}

}  // namespace factorloom
